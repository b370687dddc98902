#include <algorithm>

#include <lockstep/strategies/stream_schedule.hpp>

namespace lockstep {

std::vector<StreamSlot> schedule_streams(const Edges& edges, int streams) {
  std::vector<StreamSlot> slots(1);
  std::vector<int> last(streams, -1);  // the newest slot of each stream
  last[0] = 0;
  // seen[a][b] is the newest slot of stream b that stream a has waited for.
  std::vector<std::vector<int>> seen(streams, std::vector<int>(streams, -1));

  const auto place = [&](int op, int stream, const std::vector<int>& after) {
    StreamSlot slot{op, stream};
    for (const int earlier : std::vector(after.rbegin(), after.rend())) {
      const int other = slots[earlier].stream;
      if (other == stream || seen[stream][other] >= earlier) continue;
      seen[stream][other] = earlier;
      slots[earlier].records = true;
      slot.waits.push_back(earlier);
    }
    last[stream] = static_cast<int>(slots.size());
    slots.push_back(std::move(slot));
  };

  int turn = 0;
  for (std::size_t op = 0; op < edges.size(); ++op) {
    std::vector<int> after;
    for (const int earlier : edges[op]) after.push_back(earlier + 1);
    if (after.empty()) after.push_back(0);
    const auto tail =
        std::find_if(after.begin(), after.end(), [&](int slot) { return last[slots[slot].stream] == slot; });
    place(static_cast<int>(op), tail != after.end() ? slots[*tail].stream : ++turn % streams, after);
  }
  std::vector<int> tails = last;
  std::erase(tails, -1);
  place(StreamSlot::none, 0, tails);
  return slots;
}

}  // namespace lockstep

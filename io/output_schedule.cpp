#include <fmt/format.h>

#include <lockstep/io/output_schedule.hpp>

namespace lockstep {

OutputSchedule read_schedule(const CaseTable& table, std::vector<std::string> other_keys) {
  constexpr std::int64_t most_steps = 1'000'000'000'000;
  other_keys.insert(other_keys.end(), {"snapshot_every", "checkpoint_every"});
  table.allow(other_keys);
  return {table.whole("snapshot_every", 0, most_steps, 0), table.whole("checkpoint_every", 0, most_steps, 0)};
}

std::string to_toml(const OutputSchedule& schedule) {
  std::string keys;
  if (schedule.snapshot_every != 0) keys += fmt::format("snapshot_every = {}\n", schedule.snapshot_every);
  if (schedule.checkpoint_every != 0)
    keys += fmt::format("checkpoint_every = {}\n", schedule.checkpoint_every);
  return keys.empty() ? "" : "\n[output]\n" + keys;
}

}  // namespace lockstep

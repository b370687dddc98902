#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/bench/report/advice.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {
namespace {

std::string choice(const Row& own, const Row& best) {
  constexpr double least_gain = 1.02;
  const double gain = own.time.median / best.time.median;
  if (gain < least_gain || !is_faster(best.time, own.time))
    return "keep your own loop (stream). No strategy is clearly faster.\n";

  // A capture runs the step's host code once more.
  const double start = std::max(best.startup_seconds - own.startup_seconds, 0.0) + own.submit_seconds;
  const auto steps = static_cast<std::int64_t>(std::ceil(start / (own.time.median - best.time.median)));
  return fmt::format(
      "use {}. It is {} times as fast as your own loop (stream), {}, and pays for its {} us of set-up "
      "after {}.\n",
      best.strategy, figure(gain),
      best.state_hash == hash_within_tolerance ? "agrees within your tolerance" : "gives the same bits",
      figure(1e6 * start), counted(std::max<std::int64_t>(steps, 1), "step"));
}

/// Launches and memory traffic between such kernels are most of their time, and only fusion removes both.
bool has_many_short_kernels(const Row& own, const Row& best) {
  constexpr double fewest = 3, longest_seconds = 5e-6;
  return own.launches >= fewest && best.time.median <= longest_seconds * own.launches;
}

}  // namespace

std::string format_advice(const Results& results, const std::string& group) {
  const GroupedRows rows(results);
  const Row* own = rows.find(group, "stream");
  if (own == nullptr) return "";
  const std::string heading = "Advice for " + group + ": ";
  const std::string label = own->point.empty() ? own->case_name : own->case_name + "/" + own->point;
  // A strategy that agrees on a faulty solver may do so by luck.
  if (std::any_of(results.checks.begin(), results.checks.end(), [&](const Check& check) {
        return check.status == Check::Status::failed && (check.subject == group || check.subject == label);
      }))
    return heading + "fix what has failed first.\n";
  const std::vector<const Row*> ranked = rows.ranked(group);
  if (ranked.size() == 1) return heading + "only your own loop (stream) was timed.\n";

  std::string advice = heading + choice(*own, *ranked.front());
  const bool is_captured = rows.find(group, "stream-replay") != nullptr;
  if (is_captured && has_many_short_kernels(*own, *ranked.front()))
    advice += fmt::format(
        "Its step is {} short launches. Fusion can gain more, for kernels that you can write as functors: "
        "see docs/fusion.md.\n",
        figure(own->launches));
  return advice;
}

std::string graphs_needed(const capture::Recording& recording) {
  if (recording.steps.size() == 0 || recording.not_captured || recording.origin < Origin::adopted) return "";
  const std::int64_t forms = std::ssize(recording.steps.forms());
  const std::string updated = fmt::format("{}, with an update before each launch", counted(forms, "graph"));
  if (recording.varies()) return fmt::format("In plain CUDA it needs {}.\n", updated);
  const std::int64_t graphs = recording.different_steps();
  return fmt::format("In plain CUDA it needs {}{}.\n", counted(graphs, "graph"),
                     graphs > forms ? "; or " + updated : "");
}

}  // namespace lockstep

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/bench/report/advice.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {

std::string format_advice(const Results& results, const std::string& group) {
  constexpr double least_gain = 1.02;
  const GroupedRows rows(results);
  const Row* own = rows.find(group, "stream");
  if (own == nullptr) return "";
  const std::string heading = "Advice for " + group + ": ";
  const std::string label = own->point.empty() ? own->case_name : own->case_name + "/" + own->point;
  // A strategy that agrees on a faulty solver may do so by luck.
  if (std::any_of(results.checks.begin(), results.checks.end(), [&](const Check& check) {
        return check.status == Check::Status::failed && (check.subject == group || check.subject == label);
      }))
    return heading + "mend what has failed first.\n";
  const std::vector<const Row*> ranked = rows.ranked(group);
  if (ranked.size() == 1) return heading + "only your own loop (stream) was timed.\n";

  const Row& best = *ranked.front();
  const double gain = own->time.median / best.time.median;
  if (gain < least_gain ||
      best.time.median * (1 + best.time.half_width()) >= own->time.median * (1 - own->time.half_width()))
    return heading + "keep your own loop (stream). No strategy is clearly faster.\n";

  // A capture runs the step's host code once more.
  const double start = std::max(best.startup_seconds - own->startup_seconds, 0.0) + own->submit_seconds;
  const auto steps = static_cast<std::int64_t>(std::ceil(start / (own->time.median - best.time.median)));
  return fmt::format(
      "{}use {}. It is {} times as fast as your own loop (stream), {}, and pays for its {} us of set-up "
      "after "
      "{}.\n",
      heading, best.strategy, figure(gain),
      best.state_hash == hash_within_tolerance ? "agrees within your tolerance" : "gives the same bits",
      figure(1e6 * start), counted(std::max<std::int64_t>(steps, 1), "step"));
}

}  // namespace lockstep

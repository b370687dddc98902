#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/locate.hpp>

namespace lockstep {
namespace {

/// What one range held after its segment had run.
struct Written {
  std::string writers;
  std::size_t hash = 0;
};

/// Where several operations of a segment write a range in turn, any of them may be at fault.
std::string writers_of(const Segment& segment, const Range& range) {
  std::vector<std::string> names;
  for (const Op& op : segment.ops()) {
    if (std::ranges::none_of(op.writes, [&](const Range& other) { return range.overlaps(other); })) continue;
    names.push_back("'" + op.name + "'");
    const auto* call = std::get_if<Call>(&op.what);
    if (call != nullptr && call->body->contents && !call->body->contents->kernels.empty())
      names.back() += fmt::format(" (which launches {})", fmt::join(call->body->contents->kernels, ", "));
  }
  return fmt::format("{}", fmt::join(names, " or "));
}

/// Hashes all that each segment writes in the set-up, whose results the first step uses, and in the steps
/// from `first` to `last`. It leaves segments whole: cut into operations, a fault of a graph or its edges
/// would vanish.
std::vector<Written> trace_steps(const Workload& workload, const StrategyKind& kind, std::int64_t first,
                                 std::int64_t last) {
  std::vector<Written> trace;
  bool tracing = true;
  Interceptor tracer(kind, [&](const Plan& plan, Strategy& inner) {
    for (const Segment& segment : plan) {
      inner.submit({segment});
      if (!tracing) continue;
      for (const Op& op : segment.ops()) {
        for (const Range& range : op.writes)
          trace.push_back({fmt::format("{} of segment {} ({})", writers_of(segment, range),
                                       &segment - plan.data() + 1, segment.name()),
                           capture::content_hash(inner.read<std::byte>(range))});
      }
    }
  });
  const auto run = workload.start(tracer);
  tracing = false;
  run->advance(first - 1);
  tracing = true;
  run->advance(last - first + 1);
  return trace;
}

/// An adopted step declares no ranges, so all that can be told is which of its kernels write the array.
std::optional<std::string> adopted_writers(const Workload& workload, StrategyKind reference,
                                           const Divergence& found) {
  if (found.difference.count == 0) return std::nullopt;  // the state is too large to read
  reference.target.user_code = UserCode::split;
  std::function<std::vector<std::byte>()> read_field;
  std::set<std::string> writers;
  Interceptor finder(reference, [&](const Plan& plan, Strategy& inner) {
    if (!read_field) return inner.submit(plan);
    const Segment all = merge({&plan, 1});
    for (const Op& op : all.ops()) {
      const std::vector<std::byte> before = read_field();
      inner.submit({Segment(op.name, {op})});
      if (read_field() != before) writers.insert("'" + op.name + "'");
    }
  });
  const auto run = workload.start(finder);
  run->advance(found.step - 1);
  read_field = [&] {
    const Fields state = run->state();
    const auto field = std::ranges::find(state, found.difference.field, &Field::name);
    return field != state.end() ? field->array() : std::vector<std::byte>();
  };
  run->advance(std::min<std::int64_t>(found.step, 1));
  if (writers.empty()) return std::nullopt;
  return fmt::format("{} or an earlier one", fmt::join(writers, ", "));
}

std::optional<std::string> first_operation(const Workload& workload, const StrategyKind& reference,
                                           const StrategyKind& suspect, std::int64_t step) {
  if (reference.target.grain != suspect.target.grain || suspect.options.team_index || step == 0 ||
      suspect.target.user_code == UserCode::relaunched || workload.describe().has_tolerance)
    return std::nullopt;
  // A slope that went wrong at the end of one step shows in the state only after the next.
  const std::int64_t first = std::max<std::int64_t>(step - 1, 1);
  const std::vector<Written> expected = trace_steps(workload, reference, first, step);
  const std::vector<Written> actual = trace_steps(workload, suspect, first, step);
  for (std::size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    if (expected[i].hash != actual[i].hash) return expected[i].writers;
  }
  return std::nullopt;
}

}  // namespace

std::string Divergence::describe() const {
  return fmt::format("first differs after step {}{}, at {}", step,
                     operation ? ", from operation " + *operation : "", difference.describe());
}

Divergence locate(const Workload& workload, const StrategyKind& reference, const StrategyKind& suspect,
                  std::int64_t steps, const Difference& seen) {
  // Bisection on fresh runs, not a walk: a kernel that takes several steps must get them at once.
  Divergence found{steps, std::nullopt, seen};
  for (std::int64_t agrees = -1; found.step - agrees > 1;) {
    const std::int64_t middle = (agrees + found.step) / 2;
    if (auto difference = first_difference(Outcome::after(middle, workload, reference),
                                           Outcome::after(middle, workload, suspect))) {
      found = {middle, std::nullopt, std::move(*difference)};
    } else {
      agrees = middle;
    }
  }
  found.operation = workload.describe().is_adopted()
                        ? adopted_writers(workload, reference, found)
                        : first_operation(workload, reference, suspect, found.step);
  return found;
}

}  // namespace lockstep

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/footprint_search.hpp>

namespace lockstep::audit {
namespace {

/// Of a kernel, and of a plan. Each index costs some tens of nanoseconds for each element that it touches.
constexpr std::int64_t most_indices = 1 << 16, most_indices_of_a_plan = 1 << 19;
/// The next `verify` goes on with the operations that still lack a footprint.
constexpr std::size_t most_searches = 12;

/// An array that the step never writes needs none.
bool lacks_a_footprint(const Op& op, const std::vector<Range>& written) {
  const auto lacks = [&](const Range& one) {
    return !one.footprint &&
           std::ranges::any_of(written, [&](const Range& other) { return one.overlaps(other); });
  };
  return std::ranges::any_of(op.reads, lacks) || std::ranges::any_of(op.writes, lacks);
}

class FootprintCheck final : public Stepper {
 public:
  explicit FootprintCheck(const Subject& subject)
      : Stepper(subject), wants_suggestions_(subject.wants_suggestions) {}

  Report report;
  std::int64_t checked = 0;

 private:
  void run_plan(const Segment& plan) override {
    std::vector<Range> written;
    for (const Op& op : plan.ops()) written.insert(written.end(), op.writes.begin(), op.writes.end());
    const std::int64_t most = std::min(most_indices, most_indices_of_a_plan / (std::ssize(plan.ops()) + 1));
    for (const Op& op : plan.ops()) {
      const auto* kernel = std::get_if<Kernel>(&op.what);
      const bool is_declared =
          std::ranges::all_of(op.writes, [](const Range& one) { return one.footprint != nullptr; });
      if (kernel == nullptr || kernel->point_form.host == nullptr || kernel->point_form.domain.points < 1 ||
          op.writes.empty() || !report.findings.empty()) {
        run_op(op);
        continue;
      }
      const bool suggests = wants_suggestions_ && plans() == 0 && kernel->point_form.domain.points > 1 &&
                            lacks_a_footprint(op, written) && searched_.size() < most_searches &&
                            searched_.emplace(kernel->host, op.name).second;
      if (!is_declared && !suggests) {
        run_op(op);
        continue;
      }
      Isolation isolation(op);
      if (is_declared) check(op, isolation, most);
      if (suggests && report.findings.empty()) suggest(op, search_footprints(op, isolation, written));
    }
  }

  [[nodiscard]] const Region& block_of(const Buffer* array) const {
    return *memory().between(reinterpret_cast<std::uintptr_t>(array->data()), UINTPTR_MAX).at(0);
  }
  [[nodiscard]] std::string name_of(const Buffer* array) const { return block_of(array).describe(); }

  void check(const Op& op, Isolation& isolation, std::int64_t most) {
    checked += plans() == 0 ? 1 : 0;
    const Poison how = plans() % 2 == 0 ? Poison::mild : Poison::harsh;
    const std::optional<Trespass> found = isolation.attempt(op, isolation.arrays(), how, most);
    if (found)
      report.findings.push_back(
          {Finding::Harm::if_reordered, Verdict::wrong_footprint, explain(op, isolation, *found, how, most)});
  }

  std::string explain(const Op& op, Isolation& isolation, const Trespass& found, Poison how,
                      std::int64_t most) const {
    if (found.kind == Trespass::Kind::stray_write)
      return fmt::format(
          "operation '{}' writes element {} of {} from an index that does not declare it; mend the footprint "
          "of that range",
          op.name, found.element, name_of(found.array));
    if (isolation.attempt(op, {}, how, most))
      return fmt::format(
          "index {} of operation '{}' does not write element {} of {} by itself; mend the footprint of that "
          "range, or remove it",
          found.index, op.name, found.element, name_of(found.array));
    for (const Buffer* array : isolation.arrays()) {
      const std::optional<Trespass> alone = isolation.attempt(op, {array}, how, most);
      if (!alone) continue;
      Op cautious = op;
      for (Range& range : cautious.writes) {
        Footprint footprint = *range.footprint;
        footprint.is_overwritten = false;
        range.footprint = std::make_shared<const Footprint>(std::move(footprint));
      }
      return isolation.attempt(cautious, {array}, how, most)
                 ? fmt::format(
                       "index {} of operation '{}' reads an element of {} that it does not declare; widen "
                       "the footprint of that range, or remove it",
                       alone->index, op.name, name_of(array))
                 : fmt::format(
                       "index {} of operation '{}' reads its element of {}, or leaves it as it is; declare "
                       "that range with own() or rows(), and not as overwritten()",
                       alone->index, op.name, name_of(array));
    }
    return fmt::format(
        "index {} of operation '{}' reads elements that it does not declare; widen the footprints of its "
        "ranges",
        found.index, op.name);
  }

  void suggest(const Op& op, const std::vector<Suggestion>& found) {
    std::vector<std::string> calls;
    calls.reserve(found.size());
    for (const Suggestion& one : found) {
      const std::vector<Range>& ranges = one.is_written ? op.writes : op.reads;
      const bool has_name = !block_of(one.range.buffer.get()).name.empty();
      calls.push_back(fmt::format(
          "{} to its {} {}", one.call, one.is_written ? "write" : "read",
          has_name ? "of " + block_of(one.range.buffer.get()).describe()
                   : fmt::format("number {}", std::ranges::find(ranges, one.range) - ranges.begin() + 1)));
    }
    if (!calls.empty())
      report.suggestions.push_back(
          fmt::format("operation '{}' can be fused if you add {}, provided that this holds in every step",
                      op.name, fmt::join(calls, ", and ")));
  }

  bool wants_suggestions_;
  std::set<std::pair<Kernel::HostEntry, std::string>> searched_;
};

}  // namespace

Report footprints(const Subject& subject) {
  FootprintCheck check(subject);
  check.run_steps();
  if (check.checked > 0) check.report.summary = counted(check.checked, "operation");
  return std::move(check.report);
}

}  // namespace lockstep::audit

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/isolation.hpp>

namespace lockstep::audit {
namespace {

/// Of a kernel, and of a plan. Each index costs some tens of nanoseconds for each element that it touches.
constexpr std::int64_t most_indices = 1 << 16, most_indices_of_a_plan = 1 << 19;

class FootprintCheck final : public Stepper {
 public:
  using Stepper::Stepper;

  Report report;
  std::int64_t checked = 0;

 private:
  void run_plan(const Segment& plan) override {
    const std::int64_t most = std::min(most_indices, most_indices_of_a_plan / (std::ssize(plan.ops()) + 1));
    for (const Op& op : plan.ops()) {
      const auto* kernel = std::get_if<Kernel>(&op.what);
      const bool is_declared =
          std::ranges::all_of(op.writes, [](const Range& one) { return one.footprint != nullptr; });
      if (kernel == nullptr || kernel->point_form.host == nullptr || kernel->point_form.domain.points < 1 ||
          op.writes.empty() || !is_declared || !report.findings.empty()) {
        run_op(op);
        continue;
      }
      Isolation isolation(op);
      check(op, isolation, most);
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
          "operation '{}' writes element {} of {} from an index that does not declare it; correct the "
          "footprint "
          "of that range",
          op.name, found.element, name_of(found.array));
    if (isolation.attempt(op, {}, how, most))
      return fmt::format(
          "index {} of operation '{}' does not write element {} of {} by itself; correct the footprint of "
          "that "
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
};

}  // namespace

Report footprints(const Subject& subject) {
  FootprintCheck check(subject);
  check.run_steps();
  if (check.checked > 0) check.report.summary = counted(check.checked, "operation");
  return std::move(check.report);
}

}  // namespace lockstep::audit

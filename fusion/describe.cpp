#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/describe.hpp>

namespace lockstep::fusion {
namespace {

std::string summary_of(const Stage& stage) {
  const std::string operations = counted(std::ssize(stage.operations), "operation");
  if (stage.kind == Stage::Kind::plain) return operations + ", not fused";
  if (stage.kind == Stage::Kind::side_by_side) return operations + " side by side";
  std::int64_t rows = 0;
  std::int64_t loaded = 0;
  std::int64_t stored = 0;
  int halo = 0;
  for (const Part& part : stage.parts) {
    rows += std::ssize(part.channels);
    loaded += std::ranges::count_if(part.channels, &Channel::is_loaded);
    stored += std::ranges::count_if(part.channels, &Channel::is_stored);
    halo = std::max(halo, part.halo());
  }
  return fmt::format(
      "{} fused in {}{}{}\nof {} written, it loads {} and stores {}", operations,
      counted(std::ssize(stage.parts), "part"), halo > 0 ? fmt::format(", with a halo of {}", halo) : "",
      stage.repeats ? ", for several steps in each launch" : "", counted(rows, "row"), loaded, stored);
}

std::string reason_of(const Stage& stage) {
  const Operation& first = stage.operations.front();
  return first.why_not_fusable.empty()
             ? ""
             : fmt::format("'{}' is not fused: {}", first.op.name, first.why_not_fusable);
}

}  // namespace

Plan describe(const Schedule& stages) {
  Plan plan;
  for (const Stage& stage : stages) {
    std::string label = summary_of(stage);
    const std::string reason = reason_of(stage);
    if (!reason.empty()) label += "\n" + reason;
    if (!stage.boundary.empty() && stage.boundary != reason)
      label += "\nit ends here because " + stage.boundary;
    plan.emplace_back(label, stage.unfused().ops(),
                      stage.kind == Stage::Kind::plain ? Segment::Launch::plain : Segment::Launch::graphed);
  }
  return plan;
}

std::optional<std::string> why_nothing_is_fused(const Schedule& stages) {
  if (std::ranges::any_of(stages, [](const Stage& stage) { return stage.kind != Stage::Kind::plain; }))
    return std::nullopt;
  for (const Stage& stage : stages) {
    const std::string reason = reason_of(stage).empty() ? stage.boundary : reason_of(stage);
    if (!reason.empty()) return "there is nothing to fuse: " + reason;
  }
  return "there is nothing to fuse";
}

}  // namespace lockstep::fusion

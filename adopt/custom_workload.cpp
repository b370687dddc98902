#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/adopt/custom_workload.hpp>
#include <lockstep/core/batch_size.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/output_schedule.hpp>

namespace lockstep::adopt {
namespace {

Origin origin_of(const Definition& definition) {
  if (definition.adopted) return definition.adopted->framework ? Origin::framework : Origin::adopted;
  return definition.device_only ? Origin::gpu_plan : Origin::plan;
}

}  // namespace

CustomWorkload::CustomWorkload(const Definition& definition, const CaseFile& file, FloatFlags flags)
    : definition_(definition), settings_(read_settings(definition, file)), flags_(flags) {
  if (has_output_table()) schedule_ = read_schedule(CaseTable(file).table("output"));
}

Description CustomWorkload::describe() const {
  const std::int64_t steps = settings_.whole("steps");
  return {.size = size(),
          .steps = steps,
          // An adopted loop may have nothing to do beyond its end.
          .verify_steps =
              definition_.adopted ? std::min(definition_.verify_steps, steps) : definition_.verify_steps,
          .not_portable = not_portable(),
          .origin = origin_of(definition_),
          .may_be_calls = definition_.device_only && !definition_.adopted,
          .has_tolerance = definition_.has_tolerance(),
          .promises_period = definition_.period > 0,
          .resolved_case = fmt::format("workload = \"{0}\"\n\n[{0}]\n{1}{2}", definition_.name,
                                       settings_.to_toml(), to_toml(schedule_)),
          .steps_key = definition_.name + ".steps",
          .free_keys = has_output_table() ? Description().free_keys : std::vector<std::string>(),
          .schedule = schedule_,
          .dataset_for_each_field = true,
          .allows_infinities = true};
}

std::optional<std::string> CustomWorkload::refusal(const Target& target) const {
  if (definition_.device_only && target.place == Place::host) return "the workload runs only on a GPU";
  return Workload::refusal(target);
}

std::vector<AccuracyCheck> CustomWorkload::accuracy_checks() const {
  const Description description = describe();
  std::vector<AccuracyCheck> checks;
  for (const Accuracy& one : definition_.accuracy) {
    const std::int64_t steps = one.steps == 0 ? description.steps : std::min(one.steps, description.steps);
    const auto check = [this, &one, steps](const StrategyKind& kind) {
      const auto strategy = kind.make();
      const auto run = start(*strategy);
      advance_with_progress(*run, *strategy, steps, "checking the accuracy");
      const double error = one.error({settings_.at(kind.target.place), run->step(), run->state()});
      return AccuracyCheck::Outcome{
          std::abs(error) <= one.limit,
          fmt::format("error {:.3g} after {}, limit {:.3g}", error, counted(run->step(), "step"), one.limit)};
    };
    checks.push_back({one.name, check, steps > description.verify_steps});
  }
  return checks;
}

std::string CustomWorkload::summarize(const Checkpoint& last) const {
  const auto stopped = last.scalars.find("stopped");
  std::string steps = counted(last.step, "step");
  if (stopped == last.scalars.end()) return steps;
  if (last.is_stopped_by_nan()) throw CheckError("the value of the stop condition is NaN after " + steps);
  if (stopped->second == 0)
    throw CheckError(fmt::format("{} ended without meeting its stop condition after {}; raise {}.steps",
                                 definition_.name, steps, definition_.name));
  return "stopped by itself after " + steps;
}

std::string CustomWorkload::size() const {
  std::vector<std::string> sizes;
  for (const Parameter& one : definition_.parameters) {
    if (one.is_whole) sizes.push_back(fmt::format("{} = {}", one.name, settings_.whole(one.name)));
  }
  return sizes.empty() ? "fixed size" : fmt::format("{}", fmt::join(sizes, ", "));
}

std::optional<std::string> CustomWorkload::not_portable() const {
  if (definition_.has_tolerance()) return "the solver has a tolerance, so its bits are not fixed";
  if (definition_.device_only) return "the bits of GPU-only code depend on the toolkit and the GPU";
  if (flags_ == FloatFlags::lockstep) return std::nullopt;
  return "under lockstep::harness the bits depend on your own floating-point flags; link lockstep::lockstep "
         "to get the same bits on every processor";
}

Catalog with_definitions(Catalog others, const std::vector<Definition>& definitions, FloatFlags flags) {
  Catalog catalog{.hashes = others.hashes};
  for (const Definition& definition : definitions) {
    check_definition(definition);
    catalog.workloads.push_back(definition.adopted ? adopted_kind(definition)
                                                   : defined_kind(definition, flags));
    catalog.cases.push_back({definition.name, default_case(definition)});
  }
  catalog.workloads.insert(catalog.workloads.end(), others.workloads.begin(), others.workloads.end());
  for (BuiltInCase& one : others.cases) {
    if (!definitions.empty()) one.use = BuiltInCase::Use::by_name;
    catalog.cases.push_back(std::move(one));
  }
  return catalog;
}

}  // namespace lockstep::adopt

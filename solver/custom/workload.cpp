#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/io/output_schedule.hpp>
#include <lockstep/solver/custom/run.hpp>
#include <lockstep/solver/custom/workload.hpp>

namespace lockstep::custom {
namespace {

class Custom final : public Workload {
 public:
  Custom(const Definition& definition, const CaseFile& file, FloatFlags flags)
      : definition_(definition), values_(read_values(definition, file)), flags_(flags) {
    if (has_output_table()) schedule_ = read_schedule(CaseTable(file).table("output"));
  }

  [[nodiscard]] Description describe() const override {
    return {.size = size(),
            .steps = static_cast<std::int64_t>(values_.at("steps")),
            .verify_steps = definition_.verify_steps,
            .not_portable = not_portable(),
            .needs_audit = true,
            .may_be_calls = definition_.device_only,
            .resolved_case = resolved_case(),
            .steps_key = definition_.name + ".steps",
            .free_keys = has_output_table() ? Description().free_keys : std::vector<std::string>(),
            .schedule = schedule_,
            .dataset_for_each_field = true,
            .allows_infinities = true};
  }

  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (definition_.device_only && target.place == Place::host) return "the workload runs only on a GPU";
    return refuse_fused_grains(target);
  }

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return start_run(build(definition_, {strategy.target().place, values_}), strategy);
  }

 private:
  /// A solver called "output" has that table for its own parameters.
  [[nodiscard]] bool has_output_table() const { return definition_.name != "output"; }

  [[nodiscard]] std::string size() const {
    std::vector<std::string> sizes;
    for (const Parameter& one : definition_.parameters) {
      if (one.is_whole) sizes.push_back(fmt::format("{} = {:.0f}", one.name, values_.at(one.name)));
    }
    return sizes.empty() ? "fixed size" : fmt::format("{}", fmt::join(sizes, ", "));
  }

  [[nodiscard]] std::optional<std::string> not_portable() const {
    if (definition_.device_only) return "the bits of GPU-only code depend on the toolkit and the GPU";
    if (flags_ == FloatFlags::lockstep) return std::nullopt;
    return "under lockstep::harness the bits depend on your own floating-point flags; link "
           "lockstep::lockstep to "
           "get the same bits on every processor";
  }

  [[nodiscard]] std::string resolved_case() const {
    std::string text = fmt::format("workload = \"{0}\"\n\n[{0}]\n", definition_.name);
    for (const auto& [key, value] : values_) text += fmt::format("{} = {}\n", key, value);
    return text + to_toml(schedule_);
  }

  Definition definition_;
  std::map<std::string, double> values_;
  FloatFlags flags_;
  OutputSchedule schedule_;
};

}  // namespace

Catalog with_definitions(Catalog others, const std::vector<Definition>& definitions, FloatFlags flags) {
  Catalog catalog{.hashes = others.hashes};
  for (const Definition& definition : definitions) {
    check_definition(definition);
    catalog.workloads.push_back(
        {definition.name, [definition, flags](const CaseFile& file, const Ranks& /*ranks*/) {
           return std::make_unique<Custom>(definition, file, flags);
         }});
    catalog.cases.push_back({definition.name, default_case(definition)});
  }
  catalog.workloads.insert(catalog.workloads.end(), others.workloads.begin(), others.workloads.end());
  for (BuiltInCase& one : others.cases) {
    if (!definitions.empty()) one.use = BuiltInCase::Use::by_name;
    catalog.cases.push_back(std::move(one));
  }
  return catalog;
}

}  // namespace lockstep::custom

#include <fmt/format.h>

#include <lockstep/solver/custom/workload.hpp>
#include <lockstep/solver/short_workload.hpp>

namespace lockstep::custom {
namespace {

class CustomRun final : public Run {
 public:
  CustomRun(Solver solver, Strategy& strategy) : solver_(std::move(solver)), strategy_(strategy) {
    for (const StateArray& array : solver_.state) start_.push_back(strategy_.read<std::byte>(array.range));
    restart();  // which shows an audit the arrays that no operation names
  }

  void advance(std::int64_t steps) override { strategy_.repeat({{solver_.step}, steps}); }
  void restart() override {
    for (std::size_t i = 0; i < start_.size(); ++i) strategy_.write(start_[i], solver_.state[i].range);
  }
  Fields state() override { return read_state(solver_, strategy_); }

 private:
  Solver solver_;
  Strategy& strategy_;
  std::vector<std::vector<std::byte>> start_;
};

class Custom final : public ShortWorkload {
 public:
  Custom(const Definition& definition, const CaseFile& file)
      : definition_(definition), values_(read_values(definition, file)) {}

  [[nodiscard]] std::string size() const override {
    std::vector<std::string> sizes;
    for (const Parameter& one : definition_.parameters) {
      if (one.is_whole) sizes.push_back(fmt::format("{} = {:.0f}", one.name, values_.at(one.name)));
    }
    return sizes.empty() ? "fixed size" : fmt::format("{}", fmt::join(sizes, ", "));
  }
  [[nodiscard]] std::int64_t steps() const override { return static_cast<std::int64_t>(values_.at("steps")); }
  [[nodiscard]] std::int64_t verify_steps() const override { return definition_.verify_steps; }
  [[nodiscard]] bool portable() const override { return !definition_.device_only; }
  [[nodiscard]] bool may_be_calls() const override { return definition_.device_only; }
  [[nodiscard]] bool needs_audit() const override { return true; }
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (definition_.device_only && target.place == Place::host) return "the workload runs only on a GPU";
    return ShortWorkload::refusal(target);
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<CustomRun>(build(definition_, {strategy.target().place, values_}), strategy);
  }
  [[nodiscard]] std::vector<AccuracyCheck> gates() const override { return {}; }

 private:
  [[nodiscard]] std::string resolved_case() const override {
    std::string text = fmt::format("workload = \"{0}\"\n\n[{0}]\n", definition_.name);
    for (const auto& [key, value] : values_) text += fmt::format("{} = {}\n", key, value);
    return text;
  }
  [[nodiscard]] std::string dataset_of(const Field& field) const override { return "/state/" + field.name; }

  Definition definition_;
  std::map<std::string, double> values_;
};

}  // namespace

Fields read_state(const Solver& solver, Strategy& strategy) {
  Fields fields;
  for (const StateArray& array : solver.state) {
    std::vector<double> values = array.widen(strategy.read<std::byte>(array.range));
    fields.push_back({array.name, values.size(), false, {{"", std::move(values)}}, "index"});
  }
  return fields;
}

std::unique_ptr<Workload> make_workload(const Definition& definition, const CaseFile& file) {
  return std::make_unique<Custom>(definition, file);
}

}  // namespace lockstep::custom

#include <lockstep/core/footprint.hpp>
#include <lockstep/core/support/seeded.hpp>
#include <lockstep/solver/replay.hpp>

namespace lockstep {

Replay::Replay(Strategy& strategy, Plan plan, Array<double> values, Field start)
    : strategy_(strategy), plan_(std::move(plan)), values_(std::move(values)), start_(std::move(start)) {
  mark_temporaries(plan_, {values_.range()});
  restart();
}

void Replay::advance(std::int64_t steps) {
  strategy_.repeat({{plan_}, steps});
  step_ += steps;
}

void Replay::load(const Field& field, std::int64_t step) {
  for (std::size_t i = 0; i < field.rows.size(); ++i)
    strategy_.write(std::as_bytes(std::span(field.rows[i].values)), row(i));
  step_ = step;
}

Fields Replay::state() {
  Field field = start_;
  for (std::size_t i = 0; i < field.rows.size(); ++i) field.rows[i].values = strategy_.read<double>(row(i));
  return {field};
}

Field seeded_field(const std::string& name, const std::vector<std::string>& labels, std::size_t row_values,
                   std::uint64_t seed) {
  Field field{name, row_values, false, {}, "index"};
  std::uint64_t index = 0;
  for (const std::string& label : labels) {
    field.rows.push_back({label, std::vector<double>(row_values)});
    for (double& value : field.rows.back().values) value = seeded_value(seed, index++);
  }
  return field;
}

}  // namespace lockstep

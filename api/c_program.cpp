#include <algorithm>
#include <complex>
#include <cstring>
#include <limits>
#include <map>

#include <fmt/format.h>

#include <lockstep/api/c_program.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {
namespace {

ElementType type_of(const lockstep_array& array) {
  const std::map<std::pair<int, int>, ElementType> known{
      {{LOCKSTEP_INT, 1}, ElementType::of<std::int8_t>()},
      {{LOCKSTEP_INT, 2}, ElementType::of<std::int16_t>()},
      {{LOCKSTEP_INT, 4}, ElementType::of<std::int32_t>()},
      {{LOCKSTEP_INT, 8}, ElementType::of<std::int64_t>()},
      {{LOCKSTEP_UINT, 1}, ElementType::of<std::uint8_t>()},
      {{LOCKSTEP_UINT, 2}, ElementType::of<std::uint16_t>()},
      {{LOCKSTEP_UINT, 4}, ElementType::of<std::uint32_t>()},
      {{LOCKSTEP_UINT, 8}, ElementType::of<std::uint64_t>()},
      {{LOCKSTEP_BOOL, 1}, ElementType::of<bool>()},
      {{LOCKSTEP_FLOAT, 2}, {Scalar::f16, 1, false, false}},
      {{LOCKSTEP_FLOAT, 4}, ElementType::of<float>()},
      {{LOCKSTEP_FLOAT, 8}, ElementType::of<double>()},
      {{LOCKSTEP_BFLOAT, 2}, {Scalar::bf16, 1, false, false}},
      {{LOCKSTEP_COMPLEX, 4}, {Scalar::f16, 2, true, false}},
      {{LOCKSTEP_COMPLEX, 8}, ElementType::of<std::complex<float>>()},
      {{LOCKSTEP_COMPLEX, 16}, ElementType::of<std::complex<double>>()}};
  const auto found = known.find({array.kind, array.element_bytes});
  return found != known.end()
             ? found->second
             : ElementType{Scalar::opaque, static_cast<std::size_t>(array.element_bytes), false, false};
}

StateArray borrowed(const lockstep_array& array) {
  if (array.name == nullptr) throw InputError("an array of the state has no name");
  if (array.element_bytes < 1 || array.count < 0 ||
      array.count > std::numeric_limits<std::int64_t>::max() / array.element_bytes)
    throw InputError(fmt::format("'{}' cannot have {} elements of {} bytes", array.name, array.count,
                                 array.element_bytes));
  StateArray state =
      borrow(array.name, static_cast<std::byte*>(array.data), array.count * array.element_bytes);
  state.type = state.range.buffer->type = type_of(array);
  return state;
}

std::optional<Tolerance> tolerance_of(const lockstep_tolerance& given) {
  if (given.relative == 0 && given.absolute == 0) return std::nullopt;
  return Tolerance{given.relative, given.absolute};
}

std::optional<StopCondition> condition_of(const lockstep_stop_condition& stop) {
  if (stop.value == nullptr) return std::nullopt;
  const bool is_flag = stop.when == LOCKSTEP_WHEN_SET || stop.when == LOCKSTEP_WHEN_CLEAR;
  if ((!is_flag && stop.when != LOCKSTEP_WHEN_BELOW) ||
      !(stop.bytes == 4 || stop.bytes == 8 || (is_flag && (stop.bytes == 1 || stop.bytes == 2))))
    throw InputError(
        "a stop condition needs a lockstep_when, and the size of an integer or, to be below a limit, of a "
        "float or a double");
  const auto bytes = static_cast<std::size_t>(stop.bytes);
  return StopCondition{borrow("", static_cast<std::byte*>(stop.value), bytes).range,
                       {static_cast<StopCondition::Test::When>(stop.when), bytes, stop.limit}};
}

}  // namespace

lockstep_program whole_program(const lockstep_program* program) {
  // The struct of release 0.1.0 ends before `period`.
  if (program == nullptr ||
      (program->size != sizeof *program && program->size != offsetof(lockstep_program, period)))
    throw InputError("it needs a program whose size is sizeof(struct lockstep_program)");
  lockstep_program whole{};
  std::memcpy(&whole, program, program->size);
  return whole;
}

Adopted adopted_of(const lockstep_program& program, bool has_per_thread_stream) {
  if (program.name == nullptr || program.step == nullptr)
    throw InputError("a lockstep_program needs a name and a step");
  if (program.state == nullptr && program.state_count > 0)
    throw InputError("the state of the lockstep_program is null");
  Adopted adopted{.name = program.name,
                  .varies = program.varies != 0,
                  .stop = condition_of(program.stop),
                  .tolerance = tolerance_of({program.relative_tolerance, program.absolute_tolerance}),
                  .period = program.period,
                  .has_per_thread_stream = has_per_thread_stream};
  std::vector<CUstream_st*> writers;
  for (std::size_t i = 0; i < program.state_count; ++i) {
    StateArray& array = adopted.state.emplace_back(borrowed(program.state[i]));
    array.may_be_not_finite = program.allow_not_finite != 0;
    if (program.tolerances != nullptr) array.tolerance = tolerance_of(program.tolerances[i]);
    if (program.state[i].stream != nullptr)
      writers.push_back(static_cast<CUstream_st*>(program.state[i].stream));
  }
  adopted.setup = [writers](const Settings& /*settings*/, Adopted& /*program*/) {
    std::ranges::for_each(writers, synchronize);
  };
  if (program.steps != 0) adopted.steps = program.steps;
  if (program.verify_steps != 0) adopted.verify_steps = program.verify_steps;
  return adopted;
}

}  // namespace lockstep

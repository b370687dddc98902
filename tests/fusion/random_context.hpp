// What the kernels of a random program share: its dice, its arrays and their bounds.
#pragma once

#include <cmath>
#include <cstring>
#include <optional>
#include <random>

#include <fmt/format.h>

#include <lockstep/tests/fusion/random_programs.hpp>

namespace lockstep::test::generator {

using fmt::format;

inline constexpr double state_bound = 2, scratch_bound = 4, expression_bound = 16;
inline constexpr int most_kernels = 6, weight_count = 8;
/// A state starts within 1, and stays within its bound if each launch adds no more than this.
inline constexpr double largest_increment =
    (state_bound - 1) / (RandomProgram::step_count * (most_kernels + 1));

inline constexpr std::array coordinates{"i", "j", "k"}, extent_names{"nx", "ny", "nz"};
inline constexpr std::array axis_names{"x", "y", "z"};

/// The standard's distributions differ between libraries, and a seed must give one program everywhere. For
/// the same reason, no call has two arguments that both draw numbers.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool percent(int chance) { return between(1, 100) <= chance; }
  double real(double low, double high) { return low + (high - low) * std::ldexp(engine_(), -32); }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[engine_() % choices.size()];
  }

 private:
  std::mt19937 engine_;
};

struct Expression {
  std::string text;
  double bound;
};

inline std::string literal(double value) { return format("real({:.4g})", value); }

inline Expression within(double bound, const Expression& value) {
  if (value.bound <= bound) return value;
  return {format("({} * {})", literal(0.99 * bound / value.bound), value.text), bound};
}

inline unsigned blocks_for(int threads, unsigned block) { return (threads + block - 1) / block; }

struct Variable {
  enum class Role { state, next_state, scratch, coefficient, table, partial_sums, total };

  Role role;
  int members = 1;  ///< more than one makes it an array of structs

  [[nodiscard]] double bound() const {
    return role == Role::state || role == Role::next_state ? state_bound : scratch_bound;
  }
  [[nodiscard]] const char* type() const { return std::array{"real", "Pair", "Triple"}.at(members - 1); }
  [[nodiscard]] std::string member(int index) const {
    return members == 1 ? "" : format(".{}", axis_names.at(index));
  }
};
using Role = Variable::Role;

/// What the kernels of one program have in common.
struct Context {
  explicit Context(unsigned seed) : dice(seed) {}

  Dice dice;
  RandomProgram program{};
  std::vector<Variable> variables{};  ///< one for each of the program's arrays
  std::vector<std::size_t> fields{};  ///< those with an element for each cell that any kernel may read
  std::optional<std::size_t> table{}, total{};
  std::size_t last_written = 0;
  int rank = 1;
  std::array<int, 3> extents{1, 1, 1};
  bool has_fixed_extents = false, has_time = false, has_functions = false, has_branches = false,
       has_staging = false;

  [[nodiscard]] int cells() const { return extents[0] * extents[1] * extents[2]; }
  [[nodiscard]] const std::string& name(std::size_t array) const { return program.arrays[array].name; }
  [[nodiscard]] unsigned real_bytes() const { return program.is_double ? sizeof(double) : sizeof(float); }
  [[nodiscard]] RandomProgram::Argument as_real(double value) const {
    if (program.is_double) return value;
    return static_cast<float>(value);
  }

  std::vector<std::byte> noise(int count) {
    std::vector<std::byte> bytes(count * real_bytes());
    for (std::size_t offset = 0; offset < bytes.size(); offset += real_bytes()) {
      const double wide = std::sin(dice.real(-1.5, 1.5));
      const auto narrow = static_cast<float>(wide);
      std::memcpy(&bytes[offset], program.is_double ? static_cast<const void*>(&wide) : &narrow,
                  real_bytes());
    }
    return bytes;
  }

  std::size_t allocate(const char* stem, Variable variable, int elements) {
    variables.push_back(variable);
    program.arrays.push_back(
        {format("{}{}", stem, program.arrays.size()), noise(elements * variable.members)});
    return program.arrays.size() - 1;
  }
};

}  // namespace lockstep::test::generator

// One change in one step of a long case, drawn from a seed.
#pragma once

#include <cmath>
#include <random>
#include <string>

namespace lockstep::test {

struct PlantedChange {
  enum class Kind { argument, member_of_struct, grid, extra_kernel, host_memory };

  /// Of the first so many kinds.
  PlantedChange(int seed, int kinds) : kind(static_cast<Kind>(seed % kinds)) {
    constexpr int longest = 20'000, first_late_step = 24;
    std::mt19937_64 random(seed);
    const double share = seed < kinds ? 0 : std::uniform_real_distribution()(random);
    steps = static_cast<int>(longest * std::pow(0.002, std::sqrt(share)));
    step = std::uniform_int_distribution(first_late_step, steps - 1)(random);
    period = std::uniform_int_distribution(1, 3)(random);
    has_padding = random() % 2 == 0;
  }

  [[nodiscard]] bool is(Kind wanted, int done) const { return is_planted && kind == wanted && done == step; }
  /// As a message names it.
  [[nodiscard]] std::string step_named() const { return "step " + std::to_string(step + 1); }

  Kind kind;
  int steps, step;
  int period;        ///< of the intact steps
  bool has_padding;  ///< that changes in every step
  bool is_planted = true;
};

}  // namespace lockstep::test

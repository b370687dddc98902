// A hyperboloidal case, checked. docs/teukolsky/equations.md describes each key.
#pragma once

#include <lockstep/solver/teukolsky/physics/case.hpp>

namespace lockstep::hyperboloidal {

using teukolsky::Equation;
using teukolsky::Mode;
using teukolsky::Source;

/// There, rounding already outweighs the truncation error.
inline constexpr int most_points = 1'000'000;

struct Grid {
  int points = 0;    ///< the first is null infinity, and the last is the horizon
  double scale = 0;  ///< L; 0 for the minimal gauge
};

/// A Gaussian in r* on the slice tau = 0.
struct Gaussian {
  Mode mode;
  double center = 0;
  double width = 0;
  double amplitude = 0;
  bool is_in_pi = true;
};

struct Case {
  Equation equation;
  bool is_double_double = false;
  Grid grid;
  double dt = 0;
  std::int64_t steps = 0;
  std::vector<Gaussian> initial;
  std::optional<std::filesystem::path> initial_state;
  std::optional<std::int64_t> seed;
  std::vector<Source> sources;  ///< pulses
  teukolsky::Output output;
};

/// Throws `InputError` for the first rule that the file breaks.
Case read_case(const CaseFile& file);

/// The case as TOML, with every default written out. It reads back as the same case.
std::string to_toml(const Case& spec);

}  // namespace lockstep::hyperboloidal

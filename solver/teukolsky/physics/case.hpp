// A Teukolsky case, checked. docs/teukolsky/equations.md describes each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/io/case_file.hpp>

namespace lockstep::teukolsky {

struct Mode {
  int l = 0;
  int m = 0;

  [[nodiscard]] int index() const { return l * l + l + m; }
  /// 0 if a scalar harmonic is even under reflection in the equator, 1 if it is odd.
  [[nodiscard]] int parity() const { return (l + m) % 2; }
  [[nodiscard]] std::string label() const;
  static Mode at(int index);
};

struct Equation {
  int spin_weight = 0;
  int l_max = 0;
  double mass = 0;
  double a = 0;
  double lambda = 0;
  double ko_epsilon = 0;
  bool all_modes = false;

  [[nodiscard]] int mode_count() const { return (l_max + 1) * (l_max + 1); }
  [[nodiscard]] bool cubic() const { return lambda != 0; }
  /// Whether a mode drives others, so that `l_max` cuts something off.
  [[nodiscard]] bool couples_modes() const { return a != 0 || cubic(); }
};

struct Grid {
  double r_star_min = 0;
  double r_star_max = 0;
  int points = 0;

  [[nodiscard]] double spacing() const { return (r_star_max - r_star_min) / (points - 1); }
  [[nodiscard]] double r_star(int i) const {
    return r_star_min + i * (r_star_max - r_star_min) / (points - 1);
  }
  [[nodiscard]] int nearest(double position) const;
};

struct Gaussian {
  enum class Direction { ingoing, outgoing, at_rest };

  Mode mode;
  double center = 0;
  double width = 0;
  double amplitude = 0;
  Direction direction = Direction::ingoing;
};

struct Source {
  enum class Kind { power_law, pulse };

  Kind kind = Kind::power_law;
  Mode mode;
  double amplitude = 0;
  double width = 0;
  double beta = 0, delay = 0, r_star_from = 0;  ///< of a power law
  double t_center = 0, r_center = 0;            ///< of a pulse
};

struct Output {
  std::vector<double> probes{};
  std::int64_t probe_every = 1;
  std::int64_t snapshot_every = 0;
  std::int64_t checkpoint_every = 0;
};

struct Case {
  Equation equation;
  Grid grid;
  double dt = 0;  ///< with a tolerance, of the first attempt
  std::int64_t steps = 0;
  std::optional<double> tolerance;
  std::optional<double> t_end;  ///< of an adaptive run, for which `steps` is then only a cap
  std::vector<Gaussian> initial;
  std::optional<std::filesystem::path> initial_state;
  std::optional<std::int64_t> seed;
  std::vector<Source> sources;
  Output output;
};

inline constexpr int largest_l_max = 32;

/// Throws `InputError` for the first rule that the file breaks.
Case read_case(const CaseFile& file);

/// The case as TOML, with every default written out. It reads back as the same case.
std::string to_toml(const Case& spec);

}  // namespace lockstep::teukolsky

// What the kernels know of a problem. docs/teukolsky/equations.md has the equations.
#pragma once

#include <cstdint>

#include <lockstep/core/portable.hpp>

namespace lockstep::teukolsky {

/// A stored mode. Slots are numbered group by group.
struct Slot {
  double angular;  ///< (l - s)(l + s + 1)
  int group;
  int mode_index;
};

/// Modes that the linear terms couple.
struct Group {
  int first_slot, size;
  int m, parity;
  int w_row, x_row;  ///< the first rows of its symmetric matrices; see `packed`
  int first_source, sources;
};

/// S = profile exp(rate (t - arrival)^2), where the profile is row `row` and the arrival time is the
/// row that follows it.
struct SourceTerm {
  double rate;
  int slot;
  int row;
};

/// The rows of functions of r that every problem has. With sigma = 12 h^2 / w^2 they are those of sigma F,
/// in which the second difference has the factor 1.
struct RadialRow {
  enum : int {
    drift,      ///< -h B / w^2
    v_angular,  ///< -sigma V = v_angular (l - s)(l + s + 1) + v_rest + v_m2 m^2 + i v_m m
    v_rest,
    v_m2,
    v_m,
    t_rest,  ///< -sigma T = t_rest + i t_m m
    t_m,
    cubic_outer,  ///< lambda / r
    cubic_inner,  ///< -2 M r w sigma
    count
  };
};

/// u^2 is formed on latitudes: each m is summed over l at the Gauss-Legendre nodes, the sums are convolved
/// over m, and the result is projected back. Nodes come in mirror pairs, north and south.
struct Latitudes {
  /// Each slot has a row of `pitch` values in both. They are zero beyond `pairs`.
  const double* harmonics;
  const double* projections;
  const int* groups;  ///< for each order from `lowest`, its even and its odd group, or -1
  int pairs, pitch;
  /// The order of a mode is `sign` m. Either orders run from 1 to `highest`, or from -`highest` to `highest`.
  int lowest, highest, sign;
  int symmetric;  ///< no mode is odd, so the south repeats the north

  [[nodiscard]] LOCKSTEP_HD int orders() const { return highest - lowest + 1; }
  [[nodiscard]] LOCKSTEP_HD int sides() const { return symmetric != 0 ? 1 : 2; }
  [[nodiscard]] LOCKSTEP_HD int order_index(int m) const { return sign * m - lowest; }
};

struct Tables {
  const double* rows;  ///< functions of r, `pitch` apart
  const Slot* slots;
  const Group* groups;
  const SourceTerm* sources;
  Latitudes latitudes;
  std::int64_t pitch;  ///< of these rows and of a state's
  double damping;      ///< -ko_epsilon / 16
  int points, slot_count, group_count;
  int spin;  ///< s is not 0

  [[nodiscard]] LOCKSTEP_HD const double* row(int index) const { return rows + index * pitch; }
  [[nodiscard]] LOCKSTEP_HD bool damped() const { return damping != 0; }
  [[nodiscard]] LOCKSTEP_HD bool cubic() const { return latitudes.pairs != 0; }

  /// A state is rows of real and imaginary parts in turn: u of every slot, then Pi of every slot.
  [[nodiscard]] LOCKSTEP_HD std::int64_t u(int slot) const { return 2 * pitch * slot; }
  [[nodiscard]] LOCKSTEP_HD std::int64_t pi(int slot) const { return u(slot_count + slot); }
};

/// Where entry (i, j) of a symmetric matrix is, with the lower triangle stored row by row.
LOCKSTEP_HD constexpr int packed(int i, int j) { return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i; }
LOCKSTEP_HD constexpr int packed_size(int size) { return size * (size + 1) / 2; }

/// Reads the step number from device memory, so that a replayed kernel sees the time move.
struct Clock {
  const std::int64_t* step;
  double dt;

  /// The time `offset` into the step that is `ahead` steps on.
  [[nodiscard]] LOCKSTEP_HD double time(std::int64_t ahead, double offset) const {
    return static_cast<double>(*step + ahead) * dt + offset;
  }
  /// The first slope of a step is the last of the step before, so it was taken at (n - 1) dt + dt. That can
  /// differ from n dt in the last bit. At n = 0 it is exactly 0.
  [[nodiscard]] LOCKSTEP_HD double first_slope_time(std::int64_t ahead) const { return time(ahead - 1, dt); }
};

/// Where probes gather: a ring of samples, each holding every row of the state at every probed point.
struct ProbeRing {
  const int* points;  ///< rising, without repeats, and closed by INT_MAX
  double* samples;
  std::int64_t every;
  int count;
  int capacity;  ///< samples; a power of two

  /// The values of probe `probe` after step `step`, or null if that step is not sampled.
  [[nodiscard]] LOCKSTEP_HD double* sample(std::int64_t step, int probe, int state_rows) const {
    if (every != 1) {
      if (step % every != 0) return nullptr;
      step /= every;
    }
    return samples + ((step & (capacity - 1)) * count + probe) * state_rows;
  }

  /// Copies value `i` of the sample after step `step`, which counts the rows of each probe in turn.
  LOCKSTEP_HD void take(std::int64_t i, std::int64_t step, const double* state, std::int64_t pitch,
                        std::int64_t state_rows) const {
    const auto probe = static_cast<int>(i / state_rows);
    double* values = sample(step, probe, static_cast<int>(state_rows));
    if (values != nullptr) values[i % state_rows] = state[i % state_rows * pitch + points[probe]];
  }
};

}  // namespace lockstep::teukolsky

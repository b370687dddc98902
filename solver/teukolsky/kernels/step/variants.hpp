// The step kernel is compiled several times. A kernel holds the registers of its largest group, so the
// common sizes get kernels of their own, with the features that they do not use compiled out. The general
// kernels take any size.
#pragma once

#include <array>

#include <lockstep/solver/teukolsky/kernels/step/args.hpp>

namespace lockstep::teukolsky {

/// What one thread holds. Groups are cut into tiles with halos; trios and modes into chains of linked blocks.
enum class Holds { group, trio, mode };

struct StepTraits {
  Holds holds = Holds::group;
  bool spin = false;
  bool cubic = false;
  bool adaptive = false;   ///< a launch is one attempt, and measures its error
  bool symmetric = false;  ///< of trios: for modes that are all even, and for no others
  bool one_sign = false;   ///< only for m of one sign
  bool damping = true;     ///< whether it can dissipate
  bool sources = true;     ///< whether it can add them
  bool on_vectors = false;
  int largest = 0;        ///< modes in a group, unless it holds a mode
  int highest_order = 0;  ///< |m| with the cubic term, likewise
  int threads = 0;        ///< that fit on a multiprocessor, which sets the registers of each
  bool unrolled = false;  ///< the stages
  /// Points that a thread holds of a group of one, of two, and of more modes. With two or more, half of
  /// the stencil comes from its own registers.
  std::array<int, 3> points{1, 1, 1};
  int columns = 0;  ///< of a tile; 0 for as many as fit

  [[nodiscard]] LOCKSTEP_HD constexpr int lanes(int size) const {
    return size == 1 ? points[0] : size == 2 ? points[1] : points[2];
  }
  /// Whether its threads keep the scales of their errors in shared memory.
  [[nodiscard]] LOCKSTEP_HD constexpr bool has_shelves() const { return adaptive && unrolled; }
};

struct SmallScalar {
  static constexpr StepTraits traits{
      .damping = false, .largest = 3, .threads = 384, .unrolled = true, .points{2, 2, 1}, .columns = 128};
};

/// The code of a source stands in every unrolled stage, and crowds the instruction cache even if it never
/// runs.
struct UnsourcedScalar {
  static constexpr StepTraits traits = [] {
    StepTraits unsourced = SmallScalar::traits;
    unsourced.sources = false;
    return unsourced;
  }();
};

struct AnyScalar {
  static constexpr StepTraits traits{.largest = 5, .threads = 256, .points{2, 1, 1}};
};

struct SmallSpin {
  static constexpr StepTraits traits{
      .spin = true, .largest = 4, .threads = 256, .unrolled = true, .points{2, 1, 1}};
};

constexpr StepTraits trio_traits(bool symmetric, bool one_sign) {
  return {.holds = Holds::trio,
          .cubic = true,
          .symmetric = symmetric,
          .one_sign = one_sign,
          .damping = false,
          .sources = false,
          .largest = 3,
          .highest_order = 5,
          .threads = 384,
          .unrolled = one_sign || !symmetric};  // a tenth faster, and too slow to compile for all
}

struct SparseCubic {
  static constexpr StepTraits traits = trio_traits(true, true);
};

struct SymmetricCubic {
  static constexpr StepTraits traits = trio_traits(true, false);
};

struct SmallCubic {
  static constexpr StepTraits traits = trio_traits(false, false);
};

constexpr StepTraits general_traits(bool spin, bool cubic, int threads) {
  return {.holds = Holds::mode, .spin = spin, .cubic = cubic, .threads = threads, .points{2, 2, 2}};
}

struct GeneralScalar {
  static constexpr StepTraits traits = general_traits(false, false, 512);
};

struct GeneralSpin {
  static constexpr StepTraits traits = general_traits(true, false, 512);
};

struct GeneralCubic {
  static constexpr StepTraits traits = general_traits(false, true, 512);
};

/// For the 289 modes of l_max = 16, at the price of registers.
struct GeneralCubicWide {
  static constexpr StepTraits traits = general_traits(false, true, 640);
};

/// A thread of a group also holds errors, so it takes fewer points.
template <class Variant>
struct Adaptive {
  static constexpr StepTraits traits = [] {
    StepTraits adaptive = Variant::traits;
    adaptive.adaptive = true;
    if (adaptive.holds == Holds::group) adaptive.points = {2, 1, 1};
    adaptive.unrolled = adaptive.unrolled && !adaptive.spin;
    return adaptive;
  }();
};

// Only for CPUs, which need not keep a thread in registers.

struct AnySpin {
  static constexpr StepTraits traits{.spin = true, .largest = largest_step_group};
};

struct AnyCubic {
  static constexpr StepTraits traits{.cubic = true, .largest = 5, .highest_order = 8};
};

/// A "thread" is one vector of `Width` points.
template <class Variant, int Width>
struct OnVectors {
  static constexpr StepTraits traits = [] {
    StepTraits vectors = Variant::traits;
    vectors.on_vectors = true;
    vectors.threads = 1 << 20;
    vectors.unrolled = false;
    vectors.points = {Width, Width, Width};
    return vectors;
  }();
};

}  // namespace lockstep::teukolsky

// The step kernel is compiled several times. A kernel holds the registers of its largest group, so the
// common sizes get kernels of their own, with the features that they do not use compiled out.
#pragma once

#include <array>

#include <lockstep/solver/teukolsky/kernels/step/args.hpp>

namespace lockstep::teukolsky {

struct StepTraits {
  bool spin = false;
  bool cubic = false;
  bool trios = false;      ///< a thread holds a `Trio` instead of a group, and there is no source
  bool symmetric = false;  ///< of trios: for modes that are all even, and for no others
  bool one_sign = false;   ///< only for m of one sign
  bool damping = true;     ///< whether it can dissipate
  int largest = 0;         ///< modes in a group
  int highest_order = 0;   ///< |m|, with the cubic term
  int threads = 0;         ///< that fit on a multiprocessor, which sets the registers of each
  bool unrolled = false;   ///< the six stages
  /// Points that a thread holds of a group of one, of two, and of more modes. With two or more, half of
  /// the stencil comes from its own registers.
  std::array<int, 3> points{1, 1, 1};
  /// Of a block; 0 for as many as fit. Trios take no other number, so that their addresses are constants.
  int columns = 0;

  [[nodiscard]] LOCKSTEP_HD constexpr int lanes(int size) const {
    return size == 1 ? points[0] : size == 2 ? points[1] : points[2];
  }
};

// For GPUs.

struct SmallScalar {
  static constexpr StepTraits traits{
      .damping = false, .largest = 3, .threads = 384, .unrolled = true, .points{2, 2, 1}, .columns = 128};
};

struct AnyScalar {
  static constexpr StepTraits traits{.largest = 5, .threads = 256, .points{2, 1, 1}};
};

struct SmallSpin {
  static constexpr StepTraits traits{
      .spin = true, .largest = 4, .threads = 256, .unrolled = true, .points{2, 1, 1}};
};

struct AnySpin {
  static constexpr StepTraits traits{
      .spin = true, .largest = largest_step_group, .threads = 256, .points{2, 1, 1}};
};

constexpr StepTraits trio_traits(bool symmetric, bool one_sign, int columns) {
  return {.cubic = true,
          .trios = true,
          .symmetric = symmetric,
          .one_sign = one_sign,
          .damping = false,
          .largest = 3,
          .highest_order = 5,
          .threads = 384,
          .unrolled = one_sign || !symmetric,  // a tenth faster, and too slow to compile for all
          .columns = columns};
}

struct SparseCubic {
  static constexpr StepTraits traits = trio_traits(true, true, 128);
};

struct SymmetricCubic {
  static constexpr StepTraits traits = trio_traits(true, false, 32);
};

struct SmallCubic {
  static constexpr StepTraits traits = trio_traits(false, false, 32);
};

struct AnyCubic {
  static constexpr StepTraits traits{.cubic = true, .largest = 5, .highest_order = 8, .threads = 544};
};

/// For CPUs: a "thread" is one vector of `Width` points.
template <class Variant, int Width>
struct OnVectors {
  static constexpr StepTraits traits = [] {
    StepTraits vectors = Variant::traits;
    vectors.threads = 1 << 20;
    vectors.unrolled = false;
    vectors.points = {Width, Width, Width};
    return vectors;
  }();
};

}  // namespace lockstep::teukolsky

#include <lockstep/fusion/noise.hpp>
#include <lockstep/fusion/rehearsal_kernels.hpp>

namespace lockstep::fusion {
namespace {

/// Calls `use` with a pointer to the range's numbers and their count, if they are floats or doubles.
template <class Use>
void with_reals(const Range& range, Use use) {
  const auto as = [&]<class Real>(Real /*number*/) {
    use(reinterpret_cast<Real*>(range.data()), static_cast<std::int64_t>(range.bytes / sizeof(Real)));
  };
  if (range.buffer->type.scalar == Scalar::f64) as(0.0);
  if (range.buffer->type.scalar == Scalar::f32) as(0.0F);
}

void update(Strategy& plain, const Range& range, Kernel kernel) {
  plain.submit({Segment("check", {{"check", std::move(kernel), {}, {range}}})});
}

}  // namespace

void roughen(Strategy& plain, const Range& range, std::uint64_t seed) {
  with_reals(range, [&]<class Real>(Real* values, std::int64_t count) {
    const std::int64_t runs = (count - 1) / FindSpans<Real>::length + 1;
    const Array<Real> ends(range.buffer->place(), 2 * runs);
    update(plain, ends.range(), point_kernel(FindSpans<Real>{values, count, ends.data()}, runs));
    Roughen<Real> kernel{values, HUGE_VALF, -HUGE_VALF, seed};
    const std::vector<Real> found = plain.read<Real>(ends.range());
    for (std::int64_t run = 0; run < runs; ++run) {
      kernel.low = std::min(kernel.low, found[2 * run]);
      kernel.high = std::max(kernel.high, found[2 * run + 1]);
    }
    update(plain, range, point_kernel(kernel, count));
  });
}

void unify_nans(Strategy& plain, const Range& range) {
  with_reals(range, [&]<class Real>(Real* values, std::int64_t count) {
    update(plain, range, point_kernel(UnifyNans<Real>{values}, count));
  });
}

}  // namespace lockstep::fusion

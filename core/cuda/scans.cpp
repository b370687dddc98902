#include <algorithm>

#include <boost/math/special_functions/prime.hpp>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/scan_kernels.hpp>
#include <lockstep/core/cuda/scans.hpp>

namespace lockstep::device_memory {
namespace {

/// Runs `kernel`, and reads what it has left at `results`.
template <class T>
std::vector<T> results_of(const Kernel& kernel, const std::byte* results, std::size_t count) {
  Counters uncounted;
  cuda::launch({"scan", kernel}, cudaStreamPerThread, uncounted);
  std::vector<T> values(count);
  download(results, std::as_writable_bytes(std::span(values)));
  return values;
}

template <class Score>
Scored highest(const Score& score, std::size_t count) {
  using Find = FindHighest<Score>;
  constexpr std::size_t threads = std::size_t{Find::blocks} * Find::max_threads;
  const std::shared_ptr<std::byte> found(allocate(threads * sizeof(Scored)), release);
  const Find find{score, count, reinterpret_cast<Scored*>(found.get())};
  return std::ranges::min(
      results_of<Scored>(tile_kernel(find, {Find::blocks, Find::max_threads}), found.get(), threads), {},
      [](const Scored& one) { return std::pair(-one.score, one.index); });
}

}  // namespace

bool are_equal(const std::byte* a, const std::byte* b, std::size_t bytes, std::byte* scratch) {
  const auto kernel_of = [&]<class T>(T /*element*/) {
    return point_kernel(
        FindDifference<T>{reinterpret_cast<const T*>(a), reinterpret_cast<const T*>(b), scratch},
        static_cast<std::int64_t>(bytes / sizeof(T)));
  };
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b) | bytes) % 8 == 0;
  fill(scratch, 0, 1);
  return results_of<std::byte>(is_aligned ? kernel_of(std::uint64_t{}) : kernel_of(std::byte{}), scratch,
                               1)[0] == std::byte{};
}

std::optional<std::size_t> first_not_finite(const std::byte* values, std::size_t count, Scalar scalar) {
  const auto search = [&]<class Bits>(Bits exponent) {
    return highest(IsNotFinite<Bits>{reinterpret_cast<const Bits*>(values), exponent}, count);
  };
  const Scored found = scalar == Scalar::f64   ? search(std::uint64_t{0x7ff} << 52U)
                       : scalar == Scalar::f32 ? search(std::uint32_t{0x7f80'0000})
                       : scalar == Scalar::f16 ? search(std::uint16_t{0x7c00})
                                               : search(std::uint16_t{0x7f80});
  return found.score > 0 ? std::optional(found.index) : std::nullopt;
}

std::size_t worst_deviation(const std::byte* expected, const std::byte* actual, std::size_t count,
                            Scalar scalar, const Tolerance& tolerance) {
  const auto search = [&]<class Real>(Real /*element*/) {
    return highest(ShareOfTolerance<Real>{reinterpret_cast<const Real*>(expected),
                                          reinterpret_cast<const Real*>(actual), tolerance},
                   count);
  };
  return (scalar == Scalar::f64 ? search(0.0) : search(0.0F)).index;
}

std::vector<Digest> digests_of(const std::byte* data, std::size_t bytes) {
  const std::size_t pieces = (bytes + digested_bytes - 1) / digested_bytes;
  if (pieces == 0) return {};
  const std::shared_ptr<std::byte> digests(allocate(pieces * sizeof(Digest)), release);
  DigestPieces digest{reinterpret_cast<const std::uint8_t*>(data), bytes, digested_bytes,
                      reinterpret_cast<Digest*>(digests.get()),    {},    {}};
  const auto fraction = [](double root) {
    return static_cast<std::uint32_t>(0x1p32 * (root - std::floor(root)));
  };
  for (unsigned k = 0; k < digest.start.size(); ++k)
    digest.start.at(k) = fraction(std::sqrt(boost::math::prime(k)));
  for (unsigned k = 0; k < digest.round_constants.size(); ++k)
    digest.round_constants.at(k) = fraction(std::cbrt(boost::math::prime(k)));
  const auto blocks = static_cast<std::uint32_t>((pieces - 1) / DigestPieces::max_threads + 1);
  return results_of<Digest>(tile_kernel(digest, {blocks, DigestPieces::max_threads}), digests.get(), pieces);
}

}  // namespace lockstep::device_memory

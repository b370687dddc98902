// Questions about device memory that the GPU answers. Each call is complete when it returns.
#pragma once

#include <array>
#include <cstdint>

#include <lockstep/core/field.hpp>

namespace lockstep::device_memory {

/// `scratch` is one byte of device memory.
bool are_equal(const std::byte* a, const std::byte* b, std::size_t bytes, std::byte* scratch);

/// The index of the first NaN or infinity among `count` floating-point numbers.
std::optional<std::size_t> first_not_finite(const std::byte* values, std::size_t count, Scalar scalar);

/// Among `count` floats or doubles, the index of the one that takes the largest share of its tolerance.
std::size_t worst_deviation(const std::byte* expected, const std::byte* actual, std::size_t count,
                            Scalar scalar, const Tolerance& tolerance);

using Digest = std::array<std::uint32_t, 8>;
inline constexpr std::size_t digested_bytes = std::size_t{1} << 18U;
/// The SHA-256 of each piece of `digested_bytes`.
std::vector<Digest> digests_of(const std::byte* data, std::size_t bytes);

}  // namespace lockstep::device_memory

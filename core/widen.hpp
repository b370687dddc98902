// The scalars of an array as doubles, and back.
#pragma once

#include <span>
#include <vector>

#include <lockstep/core/element_type.hpp>

namespace lockstep {

/// Exact, with the bits of a NaN too, except for 64-bit integers. Opaque bytes give nothing.
std::vector<double> widen(Scalar scalar, std::span<const std::byte> bytes);
/// The inverse, for the scalars that are stored as doubles.
std::vector<std::byte> narrow(Scalar scalar, std::span<const double> values);

}  // namespace lockstep

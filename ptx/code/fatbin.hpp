// Where compilers keep PTX. Any bytes may be given: those that are damaged have none.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::ptx {

/// PTX or a cubin within a fatbin, which may be compressed.
struct Packed {
  enum class Compression { none, lz4, zstd };

  std::string_view bytes;
  Compression compression = Compression::none;
  std::size_t unpacked_bytes = 0;

  /// Throws `NotSupported` if it is damaged, or the system lacks the library that it was compressed with.
  [[nodiscard]] std::string unpacked() const;
};

struct PackedPtx {
  Packed ptx;
  Packed cubin{};  ///< that was made from it; empty if the driver will compile it

  [[nodiscard]] std::string text() const;
};

/// For each of the consecutive fatbins in `bytes`, the PTX of the code that a GPU of this compute capability
/// runs: 90 for 9.0, or 0 for the newest. PTX for an older architecture than the cubin's is left out, since
/// `__CUDA_ARCH__` may have given it other code.
std::vector<PackedPtx> ptx_in_fatbins(std::string_view bytes, int capability);

/// Of a 64-bit ELF file, such as a program or a cubin; empty if it has none of that name.
std::string_view elf_section(std::string_view file, std::string_view name);

/// How many sums, products and FMAs of floats and of doubles a kernel of a cubin has. Two compilations that
/// contract differently differ in them. Nothing if the cubin lacks the kernel.
using ArithmeticCounts = std::array<int, 6>;
std::optional<ArithmeticCounts> arithmetic_in(std::string_view cubin, const std::string& kernel);

/// The PTX that a module was loaded from, given its image, which is a fatbin or PTX, and its cubin. Triton
/// and -lineinfo leave a copy in the cubin. Empty if there is none.
std::string ptx_of_module(std::string_view image, std::string_view cubin, int capability);

}  // namespace lockstep::ptx

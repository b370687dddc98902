// From the source of a fused kernel to its code, through the caches.
#pragma once

#include <lockstep/fusion/ptx_facts.hpp>
#include <lockstep/fusion/source.hpp>

namespace lockstep::fusion {

struct Compiled {
  /// Code with more local memory has certainly kept a window there, and is not assembled.
  static constexpr std::size_t most_local_bytes = 4096;

  PtxFacts ptx{};
  std::string failure{};  ///< the first line of the error, if it did not compile
  std::string cubin{};
};

/// Of the code, the architecture and the toolkit. An architecture of 0 stands for that of the IR.
std::string key_of(const Source& source, int architecture);

std::string ptx_of(const Source& source, int architecture);

/// From memory, from the disk, or else compiled, several at a time. The results last as long as the process.
std::vector<const Compiled*> compile(const std::vector<Source>& sources, int architecture);

/// The kernel as the CUDA runtime launches it.
const void* load(const Compiled& compiled);

}  // namespace lockstep::fusion

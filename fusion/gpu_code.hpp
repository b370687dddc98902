#pragma once

#include <lockstep/fusion/source.hpp>
#include <lockstep/fusion/stage_code.hpp>

namespace lockstep::fusion {

struct Gpu {
  int architecture = 0;  ///< 90 for sm_90; 0 if there is no GPU, for that of the IR
  std::size_t shared_bytes = std::size_t{64} * 1024;
  std::string name{};
};

/// Why a kernel has no IR, if it has none.
std::optional<std::string> lacks_ir(const Op& op);

/// It compiles. An operation whose code turns out not to suit fusion is left as it is.
Program program_for_gpu(const Segment& step, const Gpu& gpu);

/// The kernels of a stage.
std::vector<Source> sources_of(const Stage& stage, const Tiling& tiling);

}  // namespace lockstep::fusion

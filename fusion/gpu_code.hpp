#pragma once

#include <lockstep/fusion/source.hpp>
#include <lockstep/fusion/stage_code.hpp>

namespace lockstep::fusion {

struct Gpu {
  int architecture = 0;  ///< 90 for sm_90; 0 if there is no GPU, which does for a schedule
  std::size_t shared_bytes = std::size_t{64} * 1024;
  std::string name{};
};

/// An operation whose code does not suit fusion is left as it is.
Schedule schedule_for_gpu(const Segment& step, const Gpu& gpu);

/// It compiles that schedule.
Program program_for_gpu(const Segment& step, const Gpu& gpu);

/// The kernels of a stage.
std::vector<Source> sources_of(const Stage& stage, const Tiling& tiling, const Gpu& gpu);

}  // namespace lockstep::fusion

#pragma once

#include <lockstep/fusion/stage_code.hpp>

namespace lockstep::fusion {

/// It runs the tiles of each fused stage on `threads` threads, through the host entries of the functors.
Program program_for_cpu(const Segment& step, int threads);

}  // namespace lockstep::fusion

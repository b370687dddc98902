#include <nvtx3/nvToolsExt.h>

#include <lockstep/core/cuda/nvtx.hpp>

namespace lockstep {

void NvtxRange::push(const char* name) { nvtxRangePushA(name); }
void NvtxRange::pop() { nvtxRangePop(); }

}  // namespace lockstep

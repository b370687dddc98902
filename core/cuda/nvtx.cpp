#include <nvtx3/nvToolsExt.h>

#include <lockstep/core/nvtx.hpp>

namespace lockstep {

void NvtxRange::push(const char* name) { nvtxRangePushA(name); }
void NvtxRange::pop() { nvtxRangePop(); }

}  // namespace lockstep

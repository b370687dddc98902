// A step that depends on host variables: two pointers that swap, and the time. Its loop was:
//
//   for (int step = 0; step < 1000; ++step) stencil.step(stream);
//
// With `varies`, each graph is updated with the time before its launch. `seek` lets a run be resumed.
#include <lockstep/api/adopt.hpp>

#include "stencil.cuh"

using namespace lockstep;
using namespace plate;

int main(int argc, char** argv) {
  Stencil stencil;
  if (has_gpu()) stencil.set_up();  // `list` and `--help` need none
  return run_main(argc, argv,
                  Adopted{.name = "stencil",
                          .step = [&](cudaStream_t stream) { stencil.step(stream); },
                          .state = {borrow("even", stencil.even, n), borrow("odd", stencil.odd, n)},
                          .seek = [&](std::int64_t steps_done) { stencil.seek(steps_done); },
                          .varies = true});
}

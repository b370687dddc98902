// A step with float atomics, whose last bits differ from run to run, so it has a tolerance. Its loop was:
//
//   for (int step = 0; step < 1000; ++step) histogram.step(stream);
#include <lockstep/api/adopt.hpp>

#include "histogram.cuh"

using namespace lockstep;
using namespace sampling;

int main(int argc, char** argv) {
  Histogram histogram;
  if (has_gpu()) histogram.set_up();  // `list` and `--help` need none
  return run_main(
      argc, argv,
      Adopted{.name = "histogram",
              .step = [&](cudaStream_t stream) { histogram.step(stream); },
              .state = {borrow("totals", histogram.totals, bins), borrow("batches", histogram.batches, 1)},
              .tolerance = Tolerance{.relative = rounding}});
}

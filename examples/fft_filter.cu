// The shortest adoption: a step, here on cuFFT, and its state. Its loop was:
//
//   for (int step = 0; step < 1000; ++step) filter.step(stream);
#include <lockstep/api/adopt.hpp>

#include "fft_filter.cuh"

using namespace lockstep;
using namespace low_pass;

int main(int argc, char** argv) {
  Filter filter;
  if (has_gpu()) filter.set_up();  // `list` and `--help` need none
  return run_main(argc, argv,
                  Adopted{.name = "fft",
                          .step = [&](cudaStream_t stream) { filter.step(stream); },
                          .state = {borrow("signal", filter.signal, n)}});
}

#include "conjugate_gradient.cuh"
#include "fft_filter.cuh"
#include "plain.cuh"

namespace {

/// cuBLAS and cuSPARSE, and cuFFT.
void libraries() {
  poisson::ConjugateGradient solver;
  low_pass::Filter filter;
  solver.set_up();
  filter.set_up();
  for (long step = 0; step < option("steps", 100); ++step) {
    solver.step(nullptr);
    filter.step(nullptr);
  }
}

const bool is_added = add_programs({{"libraries", libraries}});

}  // namespace

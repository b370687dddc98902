// A solver on cuBLAS and cuSPARSE that stops by itself, checked against the known solution. Its loop was:
//
//   do {
//     cg.step(stream);
//     cudaMemcpyAsync(&rr, cg.rr, sizeof rr, cudaMemcpyDeviceToHost, stream);
//     cudaStreamSynchronize(stream);
//   } while (rr >= converged);
#include <lockstep/api/adopt.hpp>

#include "conjugate_gradient.cuh"

using namespace lockstep;
using namespace poisson;

/// At most the norm of the residual, 1e-10, over the matrix's smallest eigenvalue, 1.2e-3.
double error_norm(const FinalState& end) {
  const std::vector<double> x = end.array<double>("x");
  double sum = 0;
  for (int point = 0; point < n; ++point) sum += std::pow(x[point] - solution(point), 2);
  return std::sqrt(sum);
}

int main(int argc, char** argv) {
  ConjugateGradient cg;
  if (has_gpu()) cg.set_up();  // `list` and `--help` need none
  return run_main(argc, argv,
                  Adopted{.name = "cg",
                          .step = [&](cudaStream_t stream) { cg.step(stream); },
                          .state = {borrow("x", cg.x, n), borrow("r", cg.r, n), borrow("p", cg.p, n),
                                    borrow("rr", cg.rr, 1)},
                          .stop = stop_when_below(cg.rr, converged),
                          .accuracy = {{"known solution", error_norm, 1e-7}},
                          .verify_steps = 1000});
}

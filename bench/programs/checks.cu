// What `verify` costs an adopted step. It runs its command line, and then prints the seconds and the peak of
// host memory on a last line of their own.
#include <iomanip>
#include <iostream>

#include <sys/resource.h>

#include <lockstep/api/adopt.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace {

using namespace lockstep;

constexpr int threads = 256;

__global__ void relax(float* x) {
  const std::size_t i = std::size_t{blockIdx.x} * threads + threadIdx.x;
  x[i] = 0.9999F * x[i] + 0.001F * static_cast<float>(i % 97);
}

void set_up(const Settings& settings, Adopted& program) {
  const std::size_t count = (settings.whole("megabytes") << 20U) / sizeof(float);
  const Array<float> x(Place::device, count);
  cudaMemset(x.data(), 0, count * sizeof(float));
  program.state = {borrow("x", x.data(), count)};
  program.step = [=, kernels = settings.whole("kernels")](cudaStream_t stream) {
    for (std::int64_t k = 0; k < kernels; ++k) relax<<<count / threads, threads, 0, stream>>>(x.data());
  };
  program.reset = [] {};
}

}  // namespace

int main(int argc, char** argv) {
  const Stopwatch clock;
  const int status = run_main(argc, argv,
                              Adopted{.name = "relax",
                                      .parameters = {Parameter::whole("megabytes", 1, 1, 1 << 20),
                                                     Parameter::whole("kernels", 1, 1, 10'000)},
                                      .setup = set_up});
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << std::fixed << std::setprecision(1) << clock.seconds() << " | " << usage.ru_maxrss / 1024
            << '\n';
  return status;
}

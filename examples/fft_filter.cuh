// A low-pass filter on cuFFT, applied again and again to a periodic signal. It is plain CUDA, and
// fft_filter.cu adopts it.
#pragma once

#include <cufft.h>

#include "cuda_helpers.cuh"

namespace low_pass {

constexpr int n = 4096;
constexpr float cutoff = n / 8;  ///< the frequency whose amplitude is halved
constexpr float delay = 0.37F;   ///< in samples; it keeps the signal moving

/// It also divides by n, since cuFFT's transforms are not normalised.
__global__ void apply_gain(cufftComplex* spectrum) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x;
  const auto frequency = static_cast<float>(k < n / 2 ? k : k - n);
  const float gain = 1 / (n * (1 + powf(fabsf(frequency) / cutoff, 8)));
  const float half_turns = -2 * frequency * delay / n;
  spectrum[k] = cuCmulf(spectrum[k], {gain * cospif(half_turns), gain * sinpif(half_turns)});
}

/// Its memory and plan last as long as the process.
class Filter {
 public:
  void set_up() {
    check(cufftPlan1d(&plan_, n, CUFFT_C2C, 1));
    std::vector<cufftComplex> start(n);  // a square wave and a sawtooth
    for (int i = 0; i < n; ++i) start[i] = {i < n / 2 ? 1.0F : -1.0F, static_cast<float>(i % 512) / 512};
    signal = to_device(start);
  }

  void step(cudaStream_t stream) {
    check(cufftSetStream(plan_, stream));
    check(cufftExecC2C(plan_, signal, signal, CUFFT_FORWARD));
    apply_gain<<<n / 256, 256, 0, stream>>>(signal);
    check(cudaGetLastError());
    check(cufftExecC2C(plan_, signal, signal, CUFFT_INVERSE));
  }

  cufftComplex* signal = nullptr;

 private:
  cufftHandle plan_ = 0;
};

}  // namespace low_pass

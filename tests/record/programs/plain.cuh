// The programs that the tests record. They know nothing of Lockstep. Usage: plain NAME [KEY=NUMBER]...
#pragma once

#include <functional>
#include <map>

#include "cuda_helpers.cuh"

inline constexpr int points = 4096, threads = 256, blocks = points / threads;

/// The number that the command line gives for `key`.
long option(const std::string& key, long fallback = 0);
inline long steps() { return option("steps", 300); }

/// Each file has a module of its own, so that what one uses is not suspected in another.
using Programs = std::map<std::string, std::function<void()>>;
Programs& programs();
inline bool add_programs(Programs more) {
  programs().merge(more);
  return true;
}

inline std::vector<float> ramp() {
  std::vector<float> values(points);
  for (int i = 0; i < points; ++i) values[i] = 1 + static_cast<float>(i % 17) / 16;
  return values;
}

/// It never comes to rest, and any change spreads and stays.
static __global__ void stir(const float* from, float* to, float source) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float mixed = 1.5F * from[i] + 0.75F * from[(i + 1) % points] + source;
  to[i] = 1 + mixed - floorf(mixed);
}

/// Two arrays that swap.
struct Pair {
  void step(float source = 0.1F, cudaStream_t stream = nullptr) {
    stir<<<blocks, threads, 0, stream>>>(from, to, source);
    std::swap(from, to);
  }

  float* from = to_device(ramp());
  float* to = device_zeros<float>(points);
};

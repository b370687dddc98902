// What the solvers share. They stand for a user's programs, so they include nothing of Lockstep.
#pragma once

#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda_runtime.h>

namespace solvers {

/// Each solver takes `steps` steps of a problem of size `n`, and returns a checksum of its final state.
double rk4(int n, int steps);
double maxwell(int n, int steps);
double burgers(int n, int steps);
double atmosphere(int n, int steps);
double spinodal(int n, int steps);
double hydro(int n, int steps);
double cg(int n, int steps);

constexpr double pi = 3.14159265358979323846;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

/// The number of blocks that cover `count` threads.
inline unsigned blocks_for(int count, unsigned block) { return (count + block - 1) / block; }

/// An array on the device. It converts to a pointer, so that it can be passed to a kernel.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t count) : count_(count) {
    check(cudaMalloc(&data_, bytes()));
    clear();
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator T*() const { return data_; }

  void clear() { check(cudaMemsetAsync(data_, 0, bytes())); }

  /// The sum of the squares of the elements. Throws if an earlier launch has failed.
  double checksum() const {
    check(cudaGetLastError());
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  }

 private:
  std::size_t bytes() const { return count_ * sizeof(T); }

  T* data_ = nullptr;
  std::size_t count_;
};

}  // namespace solvers

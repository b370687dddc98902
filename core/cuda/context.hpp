#pragma once

struct CUctx_st;

namespace lockstep::cuda {

/// A context of CUDA's. Its successor after cudaDeviceReset has the same handle, but is another one.
class Context {
 public:
  /// The one that this thread's runtime calls use.
  static Context current();

  /// Once it is not, its streams, events, graphs and memory are gone too, and must not even be destroyed.
  [[nodiscard]] bool is_alive() const;
  [[nodiscard]] unsigned long long id() const { return id_; }

 private:
  CUctx_st* handle_ = nullptr;
  unsigned long long id_ = 0;
};

}  // namespace lockstep::cuda

#pragma once

#include <lockstep/capture/injected/checksummer.hpp>

namespace lockstep::record {

/// Sums all that the program copies to the host, since a result may be gone from the GPU a step later.
class DownloadSums {
 public:
  explicit DownloadSums(Checksummer& checksummer) : checksummer_(checksummer) {}

  /// Fetches the GPU's sums, and prepares for more in the current context, which must be idle.
  void collect();
  [[nodiscard]] bool is_ready_for(CUcontext context) const { return context == context_; }
  [[nodiscard]] bool has_sums_on_gpu() const { return has_sums_on_gpu_; }
  void forget(CUcontext context) {
    if (context == context_) context_ = nullptr;
  }

  /// For a copy that is complete.
  void add_on_host(const Transfer& copy);
  /// Queues the sum of one end of a copy that `stream` has. False if kernels cannot read that end.
  bool add_on_gpu(const Transfer& copy, const Transfer::End& end, CUstream stream);
  /// Likewise for page-locked memory that a kernel may have written.
  void add_after_kernel(std::uint64_t address, std::uint64_t bytes, CUstream stream);

  /// As of the last `collect`.
  [[nodiscard]] const std::vector<Downloads>& all() const { return all_; }

 private:
  std::size_t index_for(std::uint64_t size);
  bool queue_sum(std::uint64_t size, Rows rows, CUstream stream);

  Checksummer& checksummer_;
  CUcontext context_ = nullptr;
  CUdeviceptr workspace_ = 0;  ///< the sums for each entry of `all_`, and then `mappings_`
  bool has_sums_on_gpu_ = false;
  std::vector<AddressRange> mappings_;
  std::vector<Downloads> all_;
  std::map<std::uint64_t, std::size_t> indices_;  ///< by size
};

}  // namespace lockstep::record

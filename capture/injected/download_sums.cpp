#include <span>

#include <lockstep/capture/injected/download_sums.hpp>

namespace lockstep::record {
namespace {

constexpr std::size_t most_sizes = 4096, room_for_sums = (most_sizes + 1) * sizeof(Checksums::Sums);

Rows rows_of(const Transfer& copy, const Transfer::End& end) {
  return {pointer_at<const unsigned char>(end.address),
          copy.bytes(),
          copy.width,
          end.pitch,
          copy.height,
          end.slice_rows * end.pitch};
}

}  // namespace

void DownloadSums::collect() {
  if (context_ != cuda::current_context()) {
    checksummer_.load();
    LOCKSTEP_RECORDER_CALL(cuMemAlloc, &workspace_, allocator_block_bytes);
    context_ = cuda::current_context();
  } else if (has_sums_on_gpu_) {
    std::vector<Checksums::Sums> sums(all_.size());
    LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(sums.data()), workspace_, std::span(sums).size_bytes());
    for (std::size_t i = 0; i < sums.size(); ++i)
      std::ranges::transform(all_[i].sums, sums[i], all_[i].sums.begin(), std::plus());
  }
  has_sums_on_gpu_ = false;
  mappings_.clear();
  add_mappings(mappings_);
  mappings_.resize(
      std::min(mappings_.size(), (allocator_block_bytes - room_for_sums) / sizeof(AddressRange)));
  LOCKSTEP_RECORDER_CALL(cuMemsetD8, workspace_, 0, room_for_sums);
  LOCKSTEP_RECORDER_CALL(cuMemcpy, workspace_ + room_for_sums, address_of(mappings_.data()),
                         std::span(mappings_).size_bytes());
  LOCKSTEP_RECORDER_CALL(cuCtxSynchronize);
}

std::size_t DownloadSums::index_for(std::uint64_t size) {
  const std::uint64_t bytes = all_.size() < most_sizes || indices_.contains(size) ? size : 0;
  const auto [entry, is_new] = indices_.try_emplace(bytes, all_.size());
  if (is_new) all_.push_back({bytes});
  return entry->second;
}

void DownloadSums::add_on_host(const Transfer& copy) {
  Downloads& same_size = all_[index_for(copy.bytes())];
  ++same_size.count;
  ChecksumTask{rows_of(copy, copy.to), mappings_.data(), 0, mappings_.size()}.add_to(same_size.sums.data());
}

bool DownloadSums::add_on_gpu(const Transfer& copy, const Transfer::End& end, CUstream stream) {
  return end.memory != Transfer::Memory::pageable && queue_sum(copy.bytes(), rows_of(copy, end), stream);
}

void DownloadSums::add_after_kernel(std::uint64_t address, std::uint64_t bytes, CUstream stream) {
  constexpr std::uint64_t most_bytes = 4096;  // they cross the bus after every such kernel
  queue_sum(Downloads::by_kernels, {pointer_at<const unsigned char>(address), std::min(bytes, most_bytes)},
            stream);
}

bool DownloadSums::queue_sum(std::uint64_t size, Rows rows, CUstream stream) {
  CUdeviceptr address = 0;
  if (context_ != cuda::current_context() ||
      cuda::driver().cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                           address_of(rows.data)) != CUDA_SUCCESS)
    return false;
  rows.data = pointer_at<const unsigned char>(address);
  const std::size_t index = index_for(size);
  const ChecksumTask task{rows, pointer_at<const AddressRange>(workspace_ + room_for_sums), 0,
                          mappings_.size()};
  if (checksummer_.launch(task, workspace_ + index * sizeof(Checksums::Sums), stream) != CUDA_SUCCESS)
    return false;
  ++all_[index].count;
  return has_sums_on_gpu_ = true;
}

}  // namespace lockstep::record

#include <fstream>
#include <span>

#include <lockstep/capture/injected/checksummer.hpp>
#include <lockstep/core/support/embed.hpp>

LOCKSTEP_EMBED(checksum_fatbin, LOCKSTEP_CHECKSUM_FATBIN)

namespace lockstep::record {

void add_mappings(std::vector<AddressRange>& ranges) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* dash = nullptr;
    const std::uint64_t first = std::strtoull(line.c_str(), &dash, 16);
    ranges.push_back({first, std::strtoull(dash + 1, nullptr, 16)});
  }
}

void Checksummer::load() {
  if (context_ == cuda::current_context()) return;
  *this = {};
  CUmodule module = nullptr;
  LOCKSTEP_RECORDER_CALL(cuModuleLoadData, &module, checksum_fatbin().data());
  LOCKSTEP_RECORDER_CALL(cuModuleGetFunction, &kernel_, module, "checksum");
  context_ = cuda::current_context();
}

CUresult Checksummer::launch(ChecksumTask task, CUdeviceptr sums, CUstream stream) const {
  constexpr std::uint64_t threads = 256, most_blocks = 2048;
  std::array<void*, 2> arguments{&task, &sums};
  const auto blocks = static_cast<unsigned>(std::min(task.rows.bytes / 8 / threads + 1, most_blocks));
  return recorder_driver().cuLaunchKernel(kernel_, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.data(),
                                          nullptr);
}

std::vector<Checksums::Array> Checksummer::of(const Memory& memory, const Region* only) {
  std::vector<const Region*> regions = memory.readable();
  std::erase_if(regions, [&](const Region* region) {
    return (only != nullptr && region != only) ||
           (region->kind == Region::Kind::pinned && !memory.is_shared(region->address));
  });
  if (regions.empty()) return {};
  std::vector<AddressRange> ranges;
  for (const auto& [address, allocation] : memory.all())
    ranges.push_back({address, address + allocation.region.bytes});
  add_mappings(ranges);
  std::vector<Checksums::Sums> sums(regions.size());
  const std::size_t range_bytes = std::span(ranges).size_bytes(), sum_bytes = std::span(sums).size_bytes();
  load();
  if (range_bytes + sum_bytes > workspace_bytes_) {  // one that is outgrown is left
    workspace_bytes_ = std::max(2 * (range_bytes + sum_bytes), allocator_block_bytes);
    LOCKSTEP_RECORDER_CALL(cuMemAlloc, &workspace_, workspace_bytes_);
  }
  const auto task_for = [&](const Region& region, const AddressRange* table) {
    return ChecksumTask{{pointer_at<unsigned char>(region.address), region.bytes},
                        table,
                        memory.all().size(),
                        ranges.size() - memory.all().size()};
  };
  LOCKSTEP_RECORDER_CALL(cuMemcpy, workspace_, address_of(ranges.data()), range_bytes);
  LOCKSTEP_RECORDER_CALL(cuMemsetD8, workspace_ + range_bytes, 0, sum_bytes);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (regions[i]->kind == Region::Kind::pinned) continue;
    cuda::check_driver(launch(task_for(*regions[i], pointer_at<AddressRange>(workspace_)),
                              workspace_ + range_bytes + i * sizeof sums[i], nullptr),
                       "the checksum kernel");
  }
  LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(sums.data()), workspace_ + range_bytes, sum_bytes);
  std::vector<Checksums::Array> arrays;
  arrays.reserve(regions.size());
  // A table of pointers may outlive what they point to, and they are then no longer known as such.
  for (const Region* region : regions) {
    Checksums::Sums& now = sums[arrays.size()];
    if (region->kind == Region::Kind::pinned) task_for(*region, ranges.data()).add_to(now.data());
    const auto before = latest_.find(region->number);
    arrays.push_back({region->number, region->bytes,
                      before != latest_.end() && before->second[0] == now[0] ? before->second : now});
  }
  if (only != nullptr) return arrays;
  latest_.clear();
  for (const Checksums::Array& array : arrays) latest_[array.number] = array.sums;
  return arrays;
}

}  // namespace lockstep::record

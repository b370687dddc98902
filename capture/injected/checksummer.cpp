#include <fstream>
#include <span>

#include <lockstep/capture/injected/checksum.hpp>
#include <lockstep/capture/injected/checksummer.hpp>
#include <lockstep/core/support/embed.hpp>

LOCKSTEP_EMBED(checksum_fatbin, LOCKSTEP_CHECKSUM_FATBIN)

namespace lockstep::record {
namespace {

void add_mappings(std::vector<AddressRange>& ranges) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* dash = nullptr;
    const std::uint64_t first = std::strtoull(line.c_str(), &dash, 16);
    ranges.push_back({first, std::strtoull(dash + 1, nullptr, 16)});
  }
}

}  // namespace

void Checksummer::prepare(std::size_t bytes) {
  if (context_ != cuda::current_context()) {
    *this = {};
    CUmodule module = nullptr;
    LOCKSTEP_RECORDER_CALL(cuModuleLoadData, &module, checksum_fatbin().data());
    LOCKSTEP_RECORDER_CALL(cuModuleGetFunction, &kernel_, module, "checksum");
    context_ = cuda::current_context();
  }
  if (bytes <= workspace_bytes_) return;
  // A block to itself, so that the program's small arrays lie as they would. One that is outgrown is left.
  workspace_bytes_ = std::max(2 * bytes, std::size_t{1} << 21U);
  LOCKSTEP_RECORDER_CALL(cuMemAlloc, &workspace_, workspace_bytes_);
}

std::vector<Checksums::Array> Checksummer::of(const Memory& memory, const Region* only) {
  constexpr std::uint64_t threads = 256, most_blocks = 2048;
  std::vector<const Region*> regions = memory.readable();
  std::erase_if(regions, [&](const Region* region) {
    return region->kind == Region::Kind::pinned || (only != nullptr && region != only);
  });
  if (regions.empty()) return {};
  std::vector<AddressRange> ranges;
  for (const auto& [address, allocation] : memory.all())
    ranges.push_back({address, address + allocation.region.bytes});
  add_mappings(ranges);
  std::vector<Checksums::Sums> sums(regions.size());
  const std::size_t range_bytes = std::span(ranges).size_bytes(), sum_bytes = std::span(sums).size_bytes();
  prepare(range_bytes + sum_bytes);
  LOCKSTEP_RECORDER_CALL(cuMemcpy, workspace_, address_of(ranges.data()), range_bytes);
  LOCKSTEP_RECORDER_CALL(cuMemsetD8, workspace_ + range_bytes, 0, sum_bytes);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    ChecksumArguments arguments{
        workspace_,          memory.all().size(), ranges.size() - memory.all().size(),
        regions[i]->address, regions[i]->bytes,   workspace_ + range_bytes + i * sizeof sums[i]};
    void* pointer = &arguments;
    const auto blocks = static_cast<unsigned>(std::min(arguments.bytes / 8 / threads + 1, most_blocks));
    LOCKSTEP_RECORDER_CALL(cuLaunchKernel, kernel_, blocks, 1, 1, threads, 1, 1, 0, nullptr, &pointer,
                           nullptr);
  }
  LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(sums.data()), workspace_ + range_bytes, sum_bytes);
  std::vector<Checksums::Array> arrays;
  arrays.reserve(regions.size());
  // A table of pointers may outlive what they point to, and they are then no longer known as such.
  for (const Region* region : regions) {
    const Checksums::Sums& now = sums[arrays.size()];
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

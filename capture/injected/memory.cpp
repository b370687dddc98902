#include <algorithm>
#include <cstring>

#include <lockstep/capture/injected/memory.hpp>

namespace lockstep::record {
namespace {

constexpr std::size_t sums_at_once = 4096;

/// The entry of a map by address that may have `address`, or its end.
template <class Map>
auto last_at_or_before(Map& map, std::uint64_t address) {
  const auto next = map.upper_bound(address);
  return next == map.begin() ? map.end() : std::prev(next);
}

bool is_zero(std::string_view bytes) {
  return bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

const Allocation& Memory::add(Allocation allocation) {
  const auto [entry, is_new] = live_.try_emplace(allocation.region.address, allocation);
  Allocation& known = entry->second;
  if (is_new)
    known.region.number =
        known.region.kind == Region::Kind::variable ? ++variables_ * Region::first_variable : ++allocations_;
  if (allocation.region.module) known.region.module = allocation.region.module;
  if (unsigned is_managed = 0; is_new && known.region.kind != Region::Kind::device) {
    cuda::driver().cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, entry->first);
    known.is_managed = is_managed != 0;
  }
  // A variable counts once a kernel of its module has run.
  if (known.is_managed && (known.region.kind == Region::Kind::managed || known.region.module))
    has_managed_ = true;
  if (known.is_in_reach_of_host()) in_reach_of_host_[entry->first] = &known;
  return known;
}

void Memory::remove(std::uint64_t address) {
  in_reach_of_host_.erase(address);
  live_.erase(address);
}

void Memory::forget(CUcontext context) {
  std::erase_if(in_reach_of_host_, [&](const auto& one) { return one.second->context == context; });
  std::erase_if(live_, [&](const auto& one) { return one.second.context == context; });
  if (tools_.context == context) tools_ = {};
}

const Allocation* Memory::at(std::uint64_t address) const {
  const auto found = last_at_or_before(live_, address);
  return found != live_.end() && found->second.region.has(address) ? &found->second : nullptr;
}

Transfer::Memory Memory::kind_at(std::uint64_t address) const {
  using enum Transfer::Memory;
  if (const Allocation* known = at(address))
    return known->region.kind == Region::Kind::pinned ? pinned : device;
  unsigned type = 0;
  cuda::driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  return type == CU_MEMORYTYPE_DEVICE ? device : pageable;
}

bool Memory::note_arguments(std::string_view arguments) {
  bool found = has_managed_;  // other memory may hold the pointers to it
  for (std::uint64_t word = 0; !in_reach_of_host_.empty() && arguments.size() >= sizeof word;
       arguments.remove_prefix(sizeof word)) {
    std::memcpy(&word, arguments.data(), sizeof word);
    const auto entry = last_at_or_before(in_reach_of_host_, word);
    if (entry != in_reach_of_host_.end() && entry->second->region.has(word))
      found = entry->second->is_argument = true;
  }
  return found;
}

std::vector<const Region*> Memory::readable() const {
  CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE};
  LOCKSTEP_RECORDER_CALL(cuCtxGetDevice, &location.id);
  CUcontext context = cuda::current_context();
  std::vector<const Region*> regions;
  for (const auto& [address, allocation] : live_) {
    unsigned long long access = 0;
    if (allocation.is_mapped) recorder_driver().cuMemGetAccess(&access, &location, address);
    if (allocation.is_mapped ? access != 0
                             : allocation.context == context || allocation.is_in_reach_of_host())
      regions.push_back(&allocation.region);
  }
  return regions;
}

const Memory::Tools& Memory::tools() {
  if (tools_.context == cuda::current_context()) return tools_;
  CUmodule module = nullptr;
  LOCKSTEP_RECORDER_CALL(cuModuleLoadData, &module, checksum_code());
  LOCKSTEP_RECORDER_CALL(cuModuleGetFunction, &tools_.checksum, module, "checksum");
  LOCKSTEP_RECORDER_CALL(cuMemAllocHost, &tools_.staging, Region::chunk_bytes);
  LOCKSTEP_RECORDER_CALL(cuMemAlloc, &tools_.sums, sums_at_once * sizeof(std::uint64_t));
  tools_.context = cuda::current_context();
  return tools_;
}

std::string_view Memory::read(std::uint64_t address, std::uint64_t bytes) {
  if (kind_at(address) == Transfer::Memory::pinned) return {bytes_at(address), bytes};
  LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(tools().staging), address, bytes);
  return {static_cast<const char*>(tools_.staging), bytes};
}

std::vector<Blob> Memory::save(const Region& region, const std::vector<Blob>& earlier, SharedFile& file) {
  std::vector<Blob> chunks;
  for (std::uint64_t at = 0; at < region.bytes; at += Region::chunk_bytes) {
    const std::string_view bytes =
        read(region.address + at, std::min(Region::chunk_bytes, region.bytes - at));
    const Blob before = earlier.empty() ? Blob() : earlier.at(chunks.size());
    chunks.push_back(is_zero(bytes) ? Blob() : file.holds(before, bytes) ? before : file.append(bytes));
  }
  return chunks;
}

std::vector<Checksums::Array> Memory::checksums(std::vector<const Region*> regions) {
  constexpr std::uint64_t threads = 256, most_blocks = 2048;
  std::erase_if(regions, [](const Region* region) { return region->kind == Region::Kind::pinned; });
  std::vector<Checksums::Array> arrays;
  for (std::size_t first = 0; first < regions.size(); first += sums_at_once) {
    std::vector<std::uint64_t> sums(std::min(sums_at_once, regions.size() - first));
    LOCKSTEP_RECORDER_CALL(cuMemsetD8, tools().sums, 0, sums.size() * sizeof sums[0]);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      std::array<std::uint64_t, 3> words{regions[first + i]->address, regions[first + i]->bytes,
                                         tools_.sums + i * sizeof sums[0]};
      std::array<void*, 3> arguments{words.data(), &words[1], &words[2]};
      const auto blocks = static_cast<unsigned>(std::min(words[1] / 8 / threads + 1, most_blocks));
      LOCKSTEP_RECORDER_CALL(cuLaunchKernel, tools_.checksum, blocks, 1, 1, threads, 1, 1, 0, nullptr,
                             arguments.data(), nullptr);
    }
    LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(sums.data()), tools_.sums, sums.size() * sizeof sums[0]);
    for (std::size_t i = 0; i < sums.size(); ++i)
      arrays.push_back({regions[first + i]->number, regions[first + i]->bytes, sums[i]});
  }
  return arrays;
}

}  // namespace lockstep::record

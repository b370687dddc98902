#include <algorithm>
#include <cerrno>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include <lockstep/capture/injected/memory.hpp>

namespace lockstep::record {
namespace {

/// The entry of a map by address that may have `address`, or its end.
template <class Map>
auto last_at_or_before(Map& map, std::uint64_t address) {
  const auto next = map.upper_bound(address);
  return next == map.begin() ? map.end() : std::prev(next);
}

/// A program may release memory that it has registered, and never tell CUDA.
bool is_in_address_space(const Region& region) {
  const std::uint64_t skew = region.address % sysconf(_SC_PAGESIZE);
  return msync(pointer_at(region.address - skew), region.bytes + skew, MS_ASYNC) == 0 || errno != ENOMEM;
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
  staging_.erase(context);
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

void Memory::note_download(std::uint64_t address) {
  if (const Allocation* known = at(address)) live_[known->region.address].is_downloaded = true;
}

void Memory::note_upload(const Transfer& copy) {
  constexpr std::uint64_t most_bytes = 4096;
  if (copy.from.memory == Transfer::Memory::device || copy.bytes() != copy.width || copy.width > most_bytes)
    return;
  has_stored_pointers_ =
      note_pointers({pointer_at<char>(copy.from.address), copy.width}) || has_stored_pointers_;
}

bool Memory::note_pointers(std::string_view arguments) {
  bool found = false;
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
    if (allocation.region.kind == Region::Kind::pinned && !is_in_address_space(allocation.region)) continue;
    unsigned long long access = 0;
    if (allocation.is_mapped) recorder_driver().cuMemGetAccess(&access, &location, address);
    if (allocation.is_mapped ? access != 0
                             : allocation.context == context || allocation.is_in_reach_of_host())
      regions.push_back(&allocation.region);
  }
  return regions;
}

std::string_view Memory::read(std::uint64_t address, std::uint64_t bytes) {
  if (kind_at(address) == Transfer::Memory::pinned) return {pointer_at<char>(address), bytes};
  CUcontext context = cuda::current_context();
  if (!staging_.contains(context))
    LOCKSTEP_RECORDER_CALL(cuMemAllocHost, &staging_[context], Region::chunk_bytes);
  LOCKSTEP_RECORDER_CALL(cuMemcpy, address_of(staging_[context]), address, bytes);
  return {static_cast<const char*>(staging_[context]), bytes};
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

}  // namespace lockstep::record

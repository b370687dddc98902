#include <algorithm>

#include <lockstep/adopt/recorded/arena.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep::record {
namespace {

constexpr unsigned char mark = 0xa5;

using Spans = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

/// The memory of the regions that are `wanted`, rounded out to multiples of `unit` and merged.
Spans spans_of(const std::vector<Region>& regions, std::uint64_t unit, bool (*wanted)(const Region&)) {
  Spans rounded;
  for (const Region& region : regions) {
    if (wanted(region))
      rounded.emplace_back(region.address / unit * unit,
                           (region.address + region.bytes + unit - 1) / unit * unit);
  }
  std::ranges::sort(rounded);
  Spans merged;
  for (const auto& [first, end] : rounded) {
    if (merged.empty() || first > merged.back().second) merged.emplace_back(first, end);
    merged.back().second = std::max(merged.back().second, end);
  }
  return merged;
}

bool is_on_device(const Region& region) {
  return region.kind == Region::Kind::device || region.kind == Region::Kind::managed;
}

}  // namespace

Arena::Arena(const RecordingFile& file)
    : file_(file), spans_(spans_of(regions_, 1, [](const Region&) { return true; })) {
  map_device_memory();
  constexpr std::uint64_t alignment = 256;  // which is kept
  for (const auto& [first, end] :
       spans_of(regions_, 1, [](const Region& region) { return region.kind == Region::Kind::pinned; })) {
    const std::shared_ptr<std::byte> memory = cuda::pinned<std::byte>(end - first + alignment);
    cleanup_.add([memory] {});
    moved_.add(first, end - first, reinterpret_cast<std::uintptr_t>(memory.get()) + first % alignment);
  }
}

// The driver honours a wish for an address only at a multiple of 32 MB.
void Arena::map_device_memory() {
  constexpr std::uint64_t reserved_unit = std::uint64_t{32} << 20U;
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, current_device_index()}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  std::size_t unit = 0;
  LOCKSTEP_REPLAY_CALL(cuMemGetAllocationGranularity, &unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  const Spans mapped = spans_of(regions_, unit, is_on_device);
  double total = 0;
  for (const auto& [first, end] : mapped) total += static_cast<double>(end - first);
  require_free(Place::device, total, "the recording");

  for (const auto& [first, end] : spans_of(regions_, reserved_unit, is_on_device)) {
    CUdeviceptr address = 0;
    LOCKSTEP_REPLAY_CALL(cuMemAddressReserve, &address, end - first, 0, first, 0);
    cleanup_.add([address, bytes = end - first] { replay_driver().cuMemAddressFree(address, bytes); });
    // Other memory may have lain between these pieces, and moves in its own way.
    for (const auto& [piece, piece_end] : mapped) {
      if (piece >= first && piece < end) moved_.add(piece, piece_end - piece, address + (piece - first));
    }
  }
  for (const auto& [first, end] : mapped) {
    const std::uint64_t address = moved_(first), bytes = end - first;
    CUmemGenericAllocationHandle memory = 0;
    LOCKSTEP_REPLAY_CALL(cuMemCreate, &memory, bytes, &kind, 0);
    cleanup_.add([memory] { replay_driver().cuMemRelease(memory); });
    LOCKSTEP_REPLAY_CALL(cuMemMap, address, bytes, 0, memory, 0);
    cleanup_.add([=] { replay_driver().cuMemUnmap(address, bytes); });
    LOCKSTEP_REPLAY_CALL(cuMemSetAccess, address, bytes, &access, 1);
    device_memory::fill(pointer_at(address), 0, bytes);
  }
}

void Arena::place_variable(const Region& variable, std::optional<std::uint64_t> address) {
  if (!address) {
    const auto own = std::make_shared<Buffer>(Place::device, variable.bytes);
    cleanup_.add([own] {});
    address = reinterpret_cast<std::uintptr_t>(own->data());
  }
  moved_.add(variable.address, variable.bytes, *address);
}

bool Arena::has(std::uint64_t address, std::uint64_t bytes) const {
  const auto next = std::ranges::upper_bound(spans_, address, {}, &Spans::value_type::first);
  return next != spans_.begin() && address + bytes <= std::prev(next)->second;
}

void Arena::write(const Region& region, const std::vector<Blob>& chunks) const {
  const auto marked = marks_.find(&region);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    std::byte* place = pointer_at(moved_(region.address) + i * Region::chunk_bytes);
    std::string bytes = moved_.applied_to(file_.bytes_of(chunks[i]));
    if (marked != marks_.end() && !bytes.empty()) {
      std::vector<std::byte> own(bytes.size());
      device_memory::download(place, own);
      for (std::size_t at = 0; at < own.size(); ++at) {
        if (own[at] == std::byte() && marked->second[i * Region::chunk_bytes + at] == std::byte{mark})
          bytes[at] = '\0';
      }
    }
    bytes.empty() ? device_memory::fill(place, 0, region.bytes_of_chunk(i))
                  : device_memory::upload(place, std::as_bytes(std::span(bytes)));
  }
}

void Arena::write_start() const {
  for (const Region& region : regions_) write(region, region.start);
}

void Arena::write_end() const {
  for (const Region& region : regions_) write(region, region.end);
}

bool Arena::find_unwritten(const std::function<void()>& replay) {
  const auto is_new = [](const Region& region) {
    return region.start.empty() && !region.end.empty() && is_on_device(region);
  };
  if (std::ranges::none_of(regions_, is_new)) return false;
  for (const Region& region : regions_) {
    if (is_new(region)) device_memory::fill(pointer_at(moved_(region.address)), mark, region.bytes);
  }
  write_start();  // it may have lain there
  replay();
  for (const Region& region : regions_) {
    if (is_new(region))
      device_memory::download(pointer_at(moved_(region.address)),
                              marks_[&region] = std::vector<std::byte>(region.bytes));
  }
  return true;
}

}  // namespace lockstep::record

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/address_jitter.hpp>
#include <lockstep/core/buffer.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/scratch_arena.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep {
namespace {

constexpr std::size_t alignment = 256;  // as cudaMalloc
constexpr unsigned char poison = 0xff;

thread_local ScratchArena* current_arena = nullptr;
thread_local ArrayLog* current_log = nullptr;

std::atomic<std::size_t>& in_use(Place place) {
  static std::array<std::atomic<std::size_t>, 2> bytes{};
  return bytes.at(static_cast<std::size_t>(place));
}

std::unique_ptr<std::byte, void (*)(std::byte*)> allocate(Place place, std::size_t bytes) {
  if (place == Place::device) return {device_memory::allocate(bytes), device_memory::release};
  // glibc does not reuse a freed block for an aligned request of the same size, so this leaves room to align.
  return {static_cast<std::byte*>(::operator new(bytes + alignment)),
          [](std::byte* data) { ::operator delete(data); }};
}

}  // namespace

Buffer::Buffer(Place place, std::size_t bytes, bool is_scratch)
    : place_(place),
      bytes_(bytes),
      is_scratch_(is_scratch),
      block_(is_scratch ? ScratchArena::take(place, bytes + 2 * margin) : nullptr,
             [](std::byte* /*borrowed*/) {}) {
  const std::size_t skipped = block_ ? 0 : AddressJitter::next_offset();
  if (!block_) block_ = allocate(place, skipped + bytes + 2 * margin);
  data_ = block_.get() + -reinterpret_cast<std::uintptr_t>(block_.get()) % alignment + skipped + margin;
  if (place == Place::device) {
    device_memory::fill(data() - margin, poison, bytes + 2 * margin);
  } else {
    prefer_huge_pages(data(), bytes);
    std::memset(data() - margin, poison, bytes + 2 * margin);
  }
  in_use(place) += bytes;
}

Buffer::Buffer(Place place, std::size_t bytes) : Buffer(place, bytes, true) {}

Buffer::Buffer(Place place, const void* contents, std::size_t bytes) : Buffer(place, bytes, false) {
  const std::span values(static_cast<const std::byte*>(contents), bytes);
  if (place == Place::device) {
    device_memory::upload(data(), values);
  } else {
    std::ranges::copy(values, data());
  }
}

Buffer::Buffer(Place place, Borrowed memory)
    : place_(place),
      bytes_(memory.bytes),
      is_scratch_(false),
      block_(nullptr, nullptr),
      data_(static_cast<std::byte*>(memory.data)) {}

Buffer::~Buffer() {
  if (!is_borrowed()) in_use(place_) -= bytes_;
}

bool Buffer::margins_intact() const {
  if (is_borrowed()) return true;
  const auto intact = [&](const std::byte* start) {
    std::array<std::byte, margin> seen{};
    if (place_ == Place::device) {
      device_memory::download(start, seen);
    } else {
      std::copy_n(start, margin, seen.begin());
    }
    return std::count(seen.begin(), seen.end(), std::byte{poison}) == margin;
  };
  return intact(data() - margin) && intact(data() + bytes_);
}

ScratchArena::ScratchArena(Place place, std::span<std::byte> memory)
    : place_(place), memory_(memory), outer_(std::exchange(current_arena, this)) {}

ScratchArena::~ScratchArena() { current_arena = outer_; }

std::size_t ScratchArena::bytes_needed() const { return used_ == 0 ? 0 : used_ + alignment - 1; }

std::byte* ScratchArena::take(Place place, std::size_t bytes) {
  ScratchArena* arena = current_arena;
  if (arena == nullptr || arena->place_ != place) return nullptr;
  const std::size_t offset = arena->used_;
  arena->used_ += (bytes + alignment - 1) / alignment * alignment;
  std::byte* start = arena->memory_.data();
  if (start == nullptr) return nullptr;
  if (arena->bytes_needed() > arena->memory_.size())
    throw NotSupported(fmt::format("the workspace of {} bytes would have to grow", arena->memory_.size()));
  return start + (-reinterpret_cast<std::uintptr_t>(start) % alignment + offset);
}

ArrayLog::ArrayLog() : outer_(std::exchange(current_log, this)) {}

ArrayLog::~ArrayLog() { current_log = outer_; }

ArrayLog* ArrayLog::current() { return current_log; }

std::size_t Buffer::bytes_in_use(Place place) { return in_use(place); }

void require_same_size(const Range& range, std::size_t host_bytes) {
  if (range.bytes == host_bytes) return;
  throw InputError(
      fmt::format("a copy between a range of {} bytes and {} bytes on the host", range.bytes, host_bytes));
}

}  // namespace lockstep

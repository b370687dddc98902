#include <algorithm>
#include <cstring>
#include <utility>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/snapshot.hpp>

namespace lockstep {
namespace {

/// Of each part of the copy. The bytes before the first hold the answer of a comparison on the GPU.
constexpr std::size_t part_alignment = 16;

void copy_at(Place place, std::byte* to, const std::byte* from, std::size_t bytes) {
  if (place == Place::device) return device_memory::copy(to, from, bytes);
  std::copy_n(from, bytes, to);
}

}  // namespace

bool Snapshot::fits_on_device(std::size_t bytes) {
  constexpr std::size_t fewest_bytes = std::size_t{1}
                                       << 20U;  // below it, an allocation costs more than it saves
  // No estimate of a run's memory counts the copy, so it must never take what another run is going to need.
  constexpr std::size_t ample = 32;
  return bytes >= fewest_bytes && bytes <= device_memory::free_bytes() / ample;
}

Snapshot::Snapshot(const std::vector<Range>& ranges) {
  std::size_t total = part_alignment;
  for (const Range& range : ranges) {
    parts_.push_back({range.buffer->place(), range.data(), range.bytes, total});
    total += (range.bytes + part_alignment - 1) / part_alignment * part_alignment;
  }
  is_on_device_ = std::ranges::count(parts_, Place::host, &Part::place) == 0 && fits_on_device(total);
  if (is_on_device_) {
    copy_.reset(device_memory::allocate(total), device_memory::release);
  } else {
    copy_.reset(static_cast<std::byte*>(::operator new(total)),
                [](std::byte* data) { ::operator delete(data); });
  }
  for (const Part& part : parts_) copy_at(part.place, copy_.get() + part.offset, part.original, part.bytes);
}

void Snapshot::restore() const {
  for (const Part& part : parts_) copy_at(part.place, part.original, copy_.get() + part.offset, part.bytes);
}

void Snapshot::restore(std::size_t index, const Range& to) const {
  const Part& part = parts_.at(index);
  require_same_size(to, {part.original, part.bytes});
  copy_at(part.place, to.data(), copy_.get() + part.offset, part.bytes);
}

bool Snapshot::is_current() const {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    if (!is_current(index)) return false;
  }
  return true;
}

bool Snapshot::is_current(std::size_t index) const {
  const Part& part = parts_.at(index);
  const std::byte* saved = copy_.get() + part.offset;
  if (is_on_device_) return device_memory::are_equal(part.original, saved, part.bytes, copy_.get());
  std::vector<std::byte> now(part.bytes);
  copy_at(part.place, now.data(), part.original, part.bytes);
  return part.bytes == 0 || std::memcmp(now.data(), saved, part.bytes) == 0;
}

void KeptStart::put(Strategy& strategy, const Range& range, const std::function<void()>& write) {
  if (copy_) {
    strategy.wait();
    return copy_->restore(0, range);
  }
  write();
  if (std::exchange(has_started_, true) && range.buffer->place() == Place::device &&
      Snapshot::fits_on_device(range.bytes))
    copy_.emplace(std::vector{range});
}

}  // namespace lockstep

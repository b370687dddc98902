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

bool Snapshot::fits_on_device(std::size_t bytes, bool are_borrowed) {
  constexpr std::size_t fewest_bytes = std::size_t{1}
                                       << 20U;  // below it, an allocation costs more than it saves
  // No estimate of a run's memory counts the copy, so it must never take what another run is going to need.
  // All runs of a program that lends its memory share that, and so need little more.
  const std::size_t ample = are_borrowed ? 8 : 32;
  return bytes >= fewest_bytes && bytes <= device_memory::free_bytes() / ample;
}

Snapshot::Snapshot(const std::vector<Range>& ranges) {
  std::size_t total = part_alignment;
  for (const Range& range : ranges) {
    parts_.push_back({range.buffer->place(), range.data(), range.bytes, total});
    total += (range.bytes + part_alignment - 1) / part_alignment * part_alignment;
  }
  const bool are_borrowed =
      std::ranges::all_of(ranges, [](const Range& range) { return range.buffer->is_borrowed(); });
  if (std::ranges::count(parts_, Place::host, &Part::place) == 0 && fits_on_device(total, are_borrowed)) {
    place_ = Place::device;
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
  copy_at(std::max(place_, to.buffer->place()), to.data(), copy_.get() + part.offset, part.bytes);
}

bool Snapshot::is_current() const {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    if (!is_current(index)) return false;
  }
  return true;
}

bool Snapshot::is_current(std::size_t index) const {
  const Part& part = parts_.at(index);
  return matches(part, part.place, part.original);
}

bool Snapshot::equals(std::size_t index, const Snapshot& other) const {
  const Part& own = parts_.at(index);
  return index < other.parts_.size() && other.parts_[index].bytes == own.bytes &&
         matches(own, other.place_, other.copy_.get() + other.parts_[index].offset);
}

void Snapshot::read(std::size_t index, std::size_t offset, std::span<std::byte> to) const {
  copy_at(place_, to.data(), copy_.get() + parts_.at(index).offset + offset, to.size());
}

bool Snapshot::matches(const Part& part, Place place, const std::byte* bytes) const {
  const std::byte* saved = copy_.get() + part.offset;
  if (part.bytes == 0) return true;
  if (place == place_)
    return place == Place::device ? device_memory::are_equal(bytes, saved, part.bytes, copy_.get())
                                  : std::memcmp(bytes, saved, part.bytes) == 0;
  const auto [on_device, on_host] =
      place == Place::device ? std::pair(bytes, saved) : std::pair(saved, bytes);
  std::vector<std::byte> piece(std::min(part.bytes, std::size_t{1} << 24U));
  for (std::size_t at = 0; at < part.bytes; at += piece.size()) {
    piece.resize(std::min(piece.size(), part.bytes - at));
    device_memory::download(on_device + at, piece);
    if (std::memcmp(piece.data(), on_host + at, piece.size()) != 0) return false;
  }
  return true;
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

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep {
namespace {

/// Of each part of the copy. The bytes before the first hold the answer of a comparison on the GPU.
constexpr std::size_t part_alignment = 16;

void copy_at(Place place, std::byte* to, const std::byte* from, std::size_t bytes) {
  if (place == Place::device) return device_memory::copy(to, from, bytes);
  std::copy_n(from, bytes, to);
}

std::shared_ptr<std::byte> allocate_on_host(std::size_t bytes) {
  std::shared_ptr<std::byte> block(static_cast<std::byte*>(::operator new(bytes)),
                                   [](std::byte* data) { ::operator delete(data); });
  prefer_huge_pages(block.get(), bytes);
  return block;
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

Snapshot::Snapshot(const std::vector<Range>& ranges, SavedFor purpose) {
  constexpr std::size_t large_bytes = std::size_t{1} << 28U;
  std::size_t total = part_alignment;
  for (const Range& range : ranges) {
    parts_.push_back({range.buffer->place(), range.data(), range.bytes, total});
    total += (range.bytes + part_alignment - 1) / part_alignment * part_alignment;
  }
  const bool are_borrowed =
      std::ranges::all_of(ranges, [](const Range& range) { return range.buffer->is_borrowed(); });
  const bool are_on_device = std::ranges::count(parts_, Place::host, &Part::place) == 0;
  if (are_on_device && fits_on_device(total, are_borrowed)) {
    place_ = Place::device;
    copy_.reset(device_memory::allocate(total), device_memory::release);
  } else if (are_on_device && total >= large_bytes) {
    spill(total, purpose);
    return;
  } else {
    copy_ = allocate_on_host(total);
  }
  copy_parts();
}

void Snapshot::spill(std::size_t total, SavedFor purpose) {
  static std::mutex mutex;
  static std::vector<std::pair<std::vector<Part>, std::weak_ptr<std::byte>>> spilled;
  for (Part& part : parts_) part.digests = device_memory::digests_of(part.original, part.bytes);
  const std::scoped_lock lock(mutex);
  std::erase_if(spilled, [](const auto& one) { return one.second.expired(); });
  for (const auto& [parts, copy] : spilled) {
    if (parts == parts_) copy_ = copy.lock();
  }
  // A check holds several states at once.
  constexpr double ample = 16;
  const auto bytes = static_cast<double>(total);
  if (copy_ || (purpose == SavedFor::comparison && ample * bytes > free_bytes_at(Place::host))) return;
  require_free(Place::host, bytes, "a copy of the state");
  copy_ = device_memory::page_locked(allocate_on_host(total), total);
  copy_parts();
  spilled.emplace_back(parts_, copy_);
}

void Snapshot::copy_parts() const {
  for (const Part& part : parts_) copy_at(part.place, copy_.get() + part.offset, part.original, part.bytes);
}

const std::byte* Snapshot::saved(const Part& part) const {
  if (!copy_) throw EnvironmentError("the state is too large for the host's memory to hold another copy");
  return copy_.get() + part.offset;
}

std::vector<device_memory::Digest> Snapshot::digests_of(const Part& part) const {
  return place_ == Place::device ? device_memory::digests_of(saved(part), part.bytes) : part.digests;
}

void Snapshot::restore() const {
  for (const Part& part : parts_) {
    if (part.digests.empty() || !matches(part, part.place, part.original))
      copy_at(part.place, part.original, saved(part), part.bytes);
  }
}

void Snapshot::restore(std::size_t index, const Range& to) const {
  const Part& part = parts_.at(index);
  require_same_size(to, part.bytes);
  copy_at(std::max(place_, to.buffer->place()), to.data(), saved(part), part.bytes);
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
  if (index >= other.parts_.size() || other.parts_[index].bytes != own.bytes) return false;
  const Part& theirs = other.parts_[index];
  if (theirs.digests.empty()) return matches(own, other.place_, other.saved(theirs));
  return own.digests.empty() ? other.equals(index, *this) : own.digests == theirs.digests;
}

std::size_t Snapshot::first_unequal_piece(std::size_t index, const Snapshot& other) const {
  const std::vector<device_memory::Digest> own = digests_of(parts_.at(index));
  const std::vector<device_memory::Digest> theirs = other.digests_of(other.parts_.at(index));
  return (std::ranges::mismatch(own, theirs).in1 - own.begin()) * device_memory::digested_bytes;
}

const std::byte* Snapshot::on_device(std::size_t index) const {
  return place_ == Place::device ? saved(parts_.at(index)) : nullptr;
}

void Snapshot::read(std::size_t index, std::size_t offset, std::span<std::byte> to) const {
  copy_at(place_, to.data(), saved(parts_.at(index)) + offset, to.size());
}

bool Snapshot::matches(const Part& part, Place place, const std::byte* bytes) const {
  if (part.bytes == 0) return true;
  if (!part.digests.empty() && place == Place::device)
    return part.digests == device_memory::digests_of(bytes, part.bytes);
  const std::byte* own = saved(part);
  if (place == place_)
    return place == Place::device ? device_memory::are_equal(bytes, own, part.bytes, copy_.get())
                                  : std::memcmp(bytes, own, part.bytes) == 0;
  const auto [on_device, on_host] = place == Place::device ? std::pair(bytes, own) : std::pair(own, bytes);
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

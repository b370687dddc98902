// Which array an address belongs to, and which bytes of an argument are addresses.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// The eight-byte words of `bytes`, the last padded with zeros.
std::vector<std::uintptr_t> words_of(std::span<const std::byte> bytes);

/// An array, or what is left of one where another has the same memory.
struct Region {
  Range range;
  std::string name{};      ///< if it is part of the state
  bool is_known = true;    ///< false for an allocation that only an argument of a kernel has shown
  std::size_t number = 0;  ///< in the order of discovery, which unlike its address is the same in every run

  [[nodiscard]] std::uintptr_t start() const { return reinterpret_cast<std::uintptr_t>(range.data()); }
  [[nodiscard]] std::uintptr_t end() const { return start() + range.bytes; }
  [[nodiscard]] const ElementType& type() const { return range.buffer->type; }
  /// "'x'", "a buffer of 256 bytes", "the 4,096 bytes of memory at 0x7f..."
  [[nodiscard]] std::string describe() const;
};
using Regions = std::vector<const Region*>;  ///< in the order of their addresses

/// The arrays at one place, as regions that do not overlap. `Snapshot` saves their contents.
class MemoryMap {
 public:
  explicit MemoryMap(Place place) : place_(place) {}

  /// Adds the parts of `region` that the map does not have yet.
  void add(const Region& region);
  /// Adds the whole of each buffer that the operations name.
  void add_buffers_of(const Segment& segment);

  [[nodiscard]] Regions all() const { return between(0, UINTPTR_MAX); }
  [[nodiscard]] Regions between(std::uintptr_t start, std::uintptr_t end) const;
  /// The regions that the operations' ranges name, or that their arguments point into. It adds the
  /// allocations that captured nodes point into.
  Regions reached_by(std::initializer_list<const Op*> ops);
  /// Whether some word of `bytes` points into a region, or just past its end.
  [[nodiscard]] bool has_address_in(std::span<const std::byte> bytes) const;

 private:
  Place place_;
  std::map<std::uintptr_t, Region> regions_;  ///< by start
};

}  // namespace lockstep

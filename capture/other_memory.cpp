#include <lockstep/capture/other_memory.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/memory_map.hpp>

namespace lockstep::capture {

OtherMemory::OtherMemory(std::span<const Step> steps, const std::vector<Range>& named) {
  const auto is_on_device = [](std::uintptr_t word) {
    return device_memory::allocation_at(word).has_value();
  };
  MemoryMap memory(Place::device);
  for (const Range& range : named) memory.add({range});
  for (const Step& step : steps) {
    for (const Launch& launch : step.launches) {
      for (const std::uintptr_t word : launch.addresses(is_on_device))
        memory.add({device_memory::allocation_at(word).value(), "", false});
    }
  }
  for (const Region* region : memory.all()) {
    if (!region->is_known) ranges_.push_back(region->range);
  }
  found_ = Snapshot(ranges_);
}

Fields OtherMemory::fields() const {
  std::vector<NamedRange> arrays;
  arrays.reserve(ranges_.size());
  for (const Range& range : ranges_) arrays.push_back({"", ElementType::of_bytes(), range});
  return read_fields(arrays, SavedFor::comparison);
}

}  // namespace lockstep::capture

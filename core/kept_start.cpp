#include <utility>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/kept_start.hpp>

namespace lockstep {

void KeptStart::put(Strategy& strategy, const Range& range, const std::function<void()>& write) {
  if (copy_) {
    strategy.wait();
    return device_memory::copy(range.data(), copy_.get(), range.bytes);
  }
  write();
  constexpr std::size_t fewest_bytes = std::size_t{1} << 20U;
  // The memory models do not count the copy, so it must never take what another run is going to need.
  constexpr std::size_t ample = 32;
  if (!std::exchange(has_started_, true) || range.bytes < fewest_bytes ||
      range.buffer->place() != Place::device || device_memory::free_bytes() / ample < range.bytes)
    return;
  std::shared_ptr<std::byte> copy(device_memory::allocate(range.bytes), device_memory::release);
  device_memory::copy(copy.get(), range.data(), range.bytes);
  copy_ = std::move(copy);
}

}  // namespace lockstep

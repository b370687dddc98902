#include <utility>

#include <lockstep/core/kept_start.hpp>

namespace lockstep {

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

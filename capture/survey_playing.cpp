#include <lockstep/capture/survey_parts.hpp>
#include <lockstep/core/cuda/device_memory.hpp>

namespace lockstep::capture {

void Survey::restart() {
  stream_.wait();
  if (program_.rewind) program_.rewind();
  warmed_up_ ? warmed_up_->restore() : restore_memory();
  if (others_) others_->restore();
}

bool Survey::play(const Step& step, std::int64_t index) {
  capturer_.before_replay(tickets_.at(index));
  auto planned = planned_.begin();
  for (const Launch& launch : step.launches)
    launch.kind == Launch::Kind::planned ? stream_.launch(*planned++) : stream_.launch(launch);
  return !instance_->stop || !has_stopped();
}

Fields Survey::state() {
  stream_.wait();
  return instance_->state();
}

const OtherMemory& Survey::others() {
  stream_.wait();
  if (!others_)
    others_.emplace(capturer_.manages_state() ? std::span<const Step>() : recording_.steps.forms(),
                    instance_->memory);
  return *others_;
}

std::function<void()> Survey::mark() {
  if (recording_.prepares_replays) return nullptr;
  return [this, other = Snapshot(others().ranges()), own = snapshot()] {
    stream_.wait();
    other.restore();
    own.restore();
  };
}

bool Survey::is_address(std::uintptr_t word) const { return device_memory::allocation_at(word).has_value(); }

}  // namespace lockstep::capture

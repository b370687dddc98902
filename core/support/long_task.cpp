#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

constexpr double seconds_before_first_line = 2;
thread_local ProgressListener* current_listener = nullptr;

}  // namespace

ProgressListener::ProgressListener(std::function<void(const std::string&)> hear, double seconds_between_lines)
    : hear_(std::move(hear)),
      seconds_between_lines_(seconds_between_lines),
      next_line_(std::min(seconds_between_lines, seconds_before_first_line)),
      outer_(std::exchange(current_listener, this)) {}

ProgressListener::~ProgressListener() { current_listener = outer_; }

bool ProgressListener::is_any_due() {
  for (const ProgressListener* one = current_listener; one != nullptr; one = one->outer_) {
    if (one->is_due()) return true;
  }
  return false;
}

void LongTask::reached(std::int64_t step) const {
  // A task that has only just begun cannot tell how long it will take.
  constexpr double least_seconds = 0.1;
  if (step < 1 || step >= steps_ || clock_.seconds() < least_seconds) return;
  if (!ProgressListener::is_any_due()) return;
  const double left = clock_.seconds() * static_cast<double>(steps_ - step) / static_cast<double>(step);
  announce(fmt::format("{}: step {} of {}, about {} s left", activity_, with_commas(step),
                       with_commas(steps_), with_commas(std::llround(std::ceil(left)))));
}

void LongTask::announce(const std::string& activity) {
  for (ProgressListener* one = current_listener; one != nullptr; one = one->outer_) {
    if (!one->is_due()) continue;
    one->next_line_ = one->clock_.seconds() + one->seconds_between_lines_;
    one->hear_(activity);
  }
}

}  // namespace lockstep

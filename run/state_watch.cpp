#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/run/state_watch.hpp>

namespace lockstep {

std::optional<std::string> StateWatch::find(const Fields& state, BadValues bad) const {
  const std::optional<NotFinite> found = find_not_finite(ranks_, state, bad);
  return found ? std::optional(layout_.describe(*found, state)) : std::nullopt;
}

std::optional<std::string> StateWatch::inspect(Checkpoint now) {
  const std::optional<std::string> where = find(now.state, BadValues::not_finite);
  const std::optional<std::string> nan = where ? find(now.state, BadValues::nan) : std::nullopt;
  if (!kept_) {
    if (where && !allows_infinities_) throw CheckError("the initial data are not finite: " + *where);
    started_finite_ = !where;
    started_with_nan_ = nan.has_value();
  } else if (where && started_finite_ && !kept_not_finite_) {
    last_finite_ = std::move(kept_);
  }
  if (where && (!allows_infinities_ || (nan && !started_with_nan_))) {
    if (!last_finite_) return bisect(BadValues::nan, now.step, *nan);
    kept_ = std::move(last_finite_);
    return bisect(BadValues::not_finite, now.step, *where);
  }
  if (!where) last_finite_.reset();
  kept_ = std::move(now);
  kept_not_finite_ = where;
  return std::nullopt;
}

std::optional<std::string> StateWatch::inspect_end() {
  if (!kept_not_finite_) return std::nullopt;
  if (!last_finite_) return "the last state is not finite: " + *kept_not_finite_;
  const std::int64_t bad_step = kept_->step;
  kept_ = std::move(last_finite_);
  return bisect(BadValues::not_finite, bad_step, *kept_not_finite_);
}

// From `kept_`, which it moves up to the step before the first that is bad.
std::string StateWatch::bisect(BadValues bad, std::int64_t bad_step, std::string where) {
  while (bad_step - kept_->step > 1) {
    run_.restore(*kept_);
    run_.advance((bad_step - kept_->step) / 2);
    Checkpoint middle = run_.save().get();
    if (middle.step == kept_->step) break;  // a solver that is not deterministic has stopped sooner this time
    if (const auto found = find(middle.state, bad)) {
      bad_step = middle.step;
      where = *found;
    } else {
      kept_ = std::move(middle);
    }
  }
  return fmt::format("the state {} after step {}: {}", bad == BadValues::nan ? "has a NaN" : "is not finite",
                     bad_step, where);
}

}  // namespace lockstep

#include <algorithm>
#include <cmath>
#include <utility>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/odeint/clock.hpp>
#include <lockstep/solver/odeint/kept_acceleration.hpp>
#include <lockstep/solver/odeint/recorder.hpp>

namespace lockstep::odeint {

WeightedSum StageSum::functor() const {
  WeightedSum sum{{}, {}, static_cast<std::int64_t>(terms.size())};
  for (std::size_t k = 0; k < terms.size(); ++k) {
    sum.term.at(k) = terms[k].data();
    sum.weight.at(k) = weights.at(k);
  }
  return sum;
}

std::vector<Range> StageSum::reads() const {
  std::vector<Range> ranges;
  for (const State& term : terms) {
    if (term.data() != out.data()) ranges.push_back(term.range());
  }
  return ranges;
}

Time Clock::at(double offset) const {
  ArrayLog* log = ArrayLog::current();
  if (log == nullptr) return {steps_.data(), dt_, offset};
  log->clocks_read.push_back(steps_.range().buffer);
  OdeintTimes& times = log->times;
  const std::size_t call = times.clock_calls++;
  if (times.shift == 0) times.clock_offsets.push_back(offset);
  // The clock itself moves by the shift, so an offset that has followed t stays as it was.
  const bool follows =
      call < times.clock_offsets.size() &&
      std::abs(offset - times.shift - times.clock_offsets[call]) <= 1e-6 * std::abs(times.shift);
  return {steps_.data(), dt_, follows ? times.clock_offsets[call] : offset};
}

Segment Clock::tick() const {
  return {"clock",
          {{"count the step", point_kernel(CountStep{steps_.data()}, 1), {}, {steps_.range().own()}}}};
}

void Recorder::add(StageSum sum) {
  for (const State& term : sum.terms) {
    if (term.layout != sum.out.layout) throw InputError("a stage sum mixes states of different sizes");
  }
  flush();
  notice_verlet(sum);
  pending_ = std::move(sum);
}

// An algebra is not told its stepper. Only this one makes the sums (q, v, a) and then (v, a, a').
void Recorder::notice_verlet(const StageSum& sum) {
  if (sum.terms.size() != 3 || !sum.terms[2].is_steppers) return;
  const auto drift = latest_drifts_.find(sum.terms[1].data());
  if (drift != latest_drifts_.end() && sum.terms[0].data() == drift->second.velocity.data()) {
    // A stepper's next step starts with the acceleration that this one ends with.
    const auto known = std::ranges::find(verlets_, sum.terms[1].data(),
                                         [](const Verlet& one) { return one.last_acceleration.data(); });
    (known != verlets_.end() ? *known : verlets_.emplace_back(Verlet{drift->second, {}})).last_acceleration =
        sum.terms[2];
  }
  latest_drifts_[sum.terms[2].data()] = {plan_.size(), sum.terms[1], sum.terms[2]};
}

void Recorder::keep_acceleration(const Verlet& verlet) {
  const Drift& first = verlet.first;
  const Range start = first.acceleration.range();
  const auto drift = plan_.begin() + static_cast<std::ptrdiff_t>(first.segment);
  const Plan before(plan_.begin(), drift);
  const Segment ahead = merge({&before, 1});
  const auto computes_it = [&](const Op& op) {
    return std::ranges::any_of(op.writes, [&](const Range& range) { return range.overlaps(start); });
  };
  if (std::ranges::none_of(ahead.ops(), computes_it)) return;  // an earlier plan has

  const auto size = static_cast<std::int64_t>(first.acceleration.values.size());
  const Array<double> kept(start.buffer->place(), std::vector<double>(size));
  const Array<double> is_kept(start.buffer->place(), std::vector<double>(1));
  kept.range().buffer->is_internal = is_kept.range().buffer->is_internal = true;
  const Op restore{
      "restore the acceleration",
      point_kernel(RestoreAcceleration{first.acceleration.data(), kept.data(), is_kept.data()}, size),
      {kept.range().own(), is_kept.range()},
      {start.own()}};
  const Op keep{"keep the acceleration", Copy{}, {verlet.last_acceleration.range()}, {kept.range()}};
  const Op count{"count the step", point_kernel(CountStep{is_kept.data()}, 1), {}, {is_kept.range().own()}};
  plan_.emplace(drift, restore.name, std::vector{restore});
  plan_.emplace_back(keep.name, std::vector{keep, count});
}

void Recorder::add(Segment segment) {
  flush();
  plan_.push_back(std::move(segment));
}

std::optional<StageSum> Recorder::absorb_sum(const State& state) {
  if (!pending_ || pending_->out.data() != state.data()) return std::nullopt;
  return std::exchange(pending_, std::nullopt);
}

Plan Recorder::take() {
  flush();
  // From the last to the first, since each moves the segments after its own.
  std::ranges::sort(verlets_, std::greater(), [](const Verlet& one) { return one.first.segment; });
  for (const Verlet& verlet : verlets_) keep_acceleration(verlet);
  return std::exchange(*this, Recorder()).plan_;
}

void Recorder::flush() {
  if (!pending_) return;
  const StoreSum store{pending_->functor(), pending_->out.data(), pending_->out.layout};
  Op op{"stage sum", tile_kernel(store, store.shape()), pending_->reads(), {pending_->out.range().own()}};
  for (Range& range : op.reads) range = range.own();
  if (op.reads.size() == pending_->terms.size()) op.writes[0] = op.writes[0].overwritten();
  plan_.emplace_back("stage sum", std::vector{op});
  pending_.reset();
}

}  // namespace lockstep::odeint

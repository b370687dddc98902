#include <utility>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/odeint/clock.hpp>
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

Segment Clock::tick() const {
  return {"clock", {{"count the step", point_kernel(CountStep{steps_.data()}, 1), {}, {steps_.range()}}}};
}

void Recorder::add(StageSum sum) {
  for (const State& term : sum.terms) {
    if (term.layout != sum.out.layout) throw InputError("a stage sum mixes states of different sizes");
  }
  flush();
  pending_ = std::move(sum);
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
  return std::exchange(plan_, {});
}

void Recorder::flush() {
  if (!pending_) return;
  const StoreSum store{pending_->functor(), pending_->out.data(), pending_->out.layout};
  const Op op{"stage sum", tile_kernel(store, store.shape()), pending_->reads(), {pending_->out.range()}};
  plan_.emplace_back("stage sum", std::vector{op});
  pending_.reset();
}

}  // namespace lockstep::odeint

#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/fusion/describe.hpp>
#include <lockstep/strategies/fusing_strategy.hpp>

namespace lockstep {

FusingStrategy::FusingStrategy(const Target& target, const StrategyOptions& options, Launchers launchers,
                               Compiler compiler)
    : Strategy(target, options), launchers_(std::move(launchers)), compiler_(std::move(compiler)) {}

std::vector<Strategy*> FusingStrategy::all() const {
  std::vector<Strategy*> some{launchers_.plain.get(), launchers_.graphs.get(), launchers_.loops.get(),
                              launchers_.captured.get()};
  std::erase(some, nullptr);
  return some;
}

// A step of such a program may also be empty, or consist of the host's calls.
bool FusingStrategy::are_captured(std::span<const Plan> plans) const {
  bool has_functors = false;
  for (const Plan& plan : plans) {
    for (const Segment& segment : plan) {
      if (!segment.ops().empty() && captured_node(segment.ops()[0]) != nullptr)
        return has_met_captures_ = launchers_.captured != nullptr;
      has_functors = has_functors || segment.calls().size() < segment.ops().size();
    }
  }
  return has_met_captures_ && !has_functors;
}

Counters FusingStrategy::counters() const {
  Counters sum;
  for (const Strategy* one : all()) sum += one->counters();
  return sum;
}

void FusingStrategy::use_stream(const std::shared_ptr<CUstream_st>& stream) {
  for (Strategy* one : all()) one->use_stream(stream);
  launchers_.rehearsals->use_stream(stream);
}

FusingStrategy::Entry& FusingStrategy::entry_of(const Plan& plan) {
  const auto found = std::ranges::find(entries_, plan, &Entry::plan);
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  if (entries_.size() == graph_cache_capacity) {
    plain().wait();  // for the kernels that use its shadows
    entries_.pop_back();
  }
  return entries_.emplace_front(Entry{plan, compiler_(merge({&plan, 1}))});
}

std::optional<std::string> FusingStrategy::refusal(const Plan& plan) const {
  if (auto reason = plain().refusal(plan)) return reason;
  constexpr std::size_t most_operations = 5000;  // the time to schedule them grows with the square
  std::size_t operations = 0;
  for (const Segment& segment : plan) operations += segment.ops().size();
  if (operations <= most_operations) return std::nullopt;
  return fmt::format("its step has {} operations, and at most {} are fused", operations, most_operations);
}

void FusingStrategy::prepare(const Plan& plan) {
  if (are_captured({&plan, 1})) return;
  const auto reason = fusion::why_nothing_is_fused(entry_of(plan).program.stages);
  // Beside a plan that is fused, one that is not just runs as it is.
  const auto has_fused = [](const Entry& one) { return !fusion::why_nothing_is_fused(one.program.stages); };
  if (reason && std::ranges::none_of(entries_, has_fused)) throw NotSupported(*reason);
}

Strategy& FusingStrategy::launcher_for(const std::vector<Plan>& cycle, Strategy* preferred) const {
  const auto is_refused = [&](const Plan& plan) { return preferred->refusal(plan).has_value(); };
  return preferred == nullptr || std::ranges::any_of(cycle, is_refused) ? plain() : *preferred;
}

fusion::Choice FusingStrategy::choice_for(const fusion::Stage& stage, fusion::StageCode& code,
                                          std::int64_t passes) {
  if (const auto known = fusion::known_choice(code, passes); known && !is_rechecking_) return *known;
  ++rehearsals_;
  const Stopwatch watch;
  const fusion::Choice choice = fusion::choose(stage, code, passes, *launchers_.rehearsals);
  rechecks_.add_cost(watch.seconds());
  return choice;
}

// The first pass goes stage by stage, since each is checked on the values that it really gets.
void FusingStrategy::queue(const Plan& plan) {
  if (are_captured({&plan, 1})) return launchers_.captured->submit(plan);
  Entry& entry = entry_of(plan);
  if (entry.fused) return launcher_for({*entry.fused}, launchers_.graphs.get()).submit(*entry.fused);
  Plan whole;
  for (std::size_t i = 0; i < entry.program.stages.size(); ++i) {
    const fusion::Stage& stage = entry.program.stages[i];
    Plan own;
    if (fusion::StageCode* code = entry.program.code[i].get()) {
      const fusion::Choice choice = choice_for(stage, *code, 1);
      own.push_back(code->launch(choice.tiling, {1}));
      if (stage.needs_shadows()) own.push_back(code->launch(choice.tiling, {0, true}));
    } else {
      own.push_back(stage.unfused());
    }
    plain().submit(own);
    whole.insert(whole.end(), own.begin(), own.end());
  }
  entry.fused = fusion::why_nothing_is_fused(entry.program.stages) ? plan : whole;
}

void FusingStrategy::submit_to(CUstream_st* stream, const Plan& plan) {
  accept(plan);
  const Entry& entry = entry_of(plan);
  if (!entry.fused)
    throw NotSupported("a plan must have run once before it is fused on a stream of the caller's");
  plain().submit_to(stream, *entry.fused);
}

std::optional<Loop> FusingStrategy::fused(const Loop& loop, std::int64_t passes_done) {
  Loop same{{}, loop.max_passes - passes_done, loop.keep_going};
  for (const Plan& plan : loop.cycle) {
    const Entry& entry = entry_of(plan);
    if (!entry.fused) return std::nullopt;
    same.cycle.push_back(*entry.fused);
  }
  return same;
}

void FusingStrategy::repeat_stage(Entry& entry, std::int64_t passes) {
  const NvtxRange range("loop");
  fusion::StageCode& code = *entry.program.code[0];
  const fusion::Choice choice = choice_for(entry.program.stages[0], code, passes);
  const fusion::Launches launches(entry.program.stages[0], passes, choice.passes);
  const auto run = [&](const std::vector<fusion::Launch>& cycle, std::int64_t count) {
    if (count == 0) return;
    Loop loop{{}, count};
    for (const fusion::Launch& launch : cycle) loop.cycle.push_back({code.launch(choice.tiling, launch)});
    const bool is_one_kernel = loop.cycle[0][0].ops().size() == 1;
    launcher_for(loop.cycle, is_one_kernel ? nullptr : launchers_.graphs.get()).repeat(loop);
  };
  run(launches.cycle, launches.count);
  run(launches.rest, std::ssize(launches.rest));
}

void FusingStrategy::queue_passes(const Loop& loop) {
  Entry& first = entry_of(loop.cycle[0]);
  if (loop.cycle.size() == 1 && !loop.keep_going && !first.program.stages.empty() &&
      first.program.stages[0].repeats)
    return repeat_stage(first, loop.max_passes);
  std::optional<Loop> rest = fused(loop, 0);
  if (!rest) {
    const std::int64_t passes = std::min(std::ssize(loop.cycle), loop.max_passes);
    Strategy::queue_loop({loop.cycle, passes, loop.keep_going});
    rest = fused(loop, passes);
  }
  if (rest)
    launcher_for(rest->cycle, (loop.keep_going ? launchers_.loops : launchers_.graphs).get()).repeat(*rest);
}

LoopOutcome FusingStrategy::run_passes_until(const Loop& loop, const StopCondition& stop) {
  LoopOutcome first;
  if (!fused(loop, 0))
    first = Strategy::run_until({loop.cycle, std::min(std::ssize(loop.cycle), loop.max_passes)}, stop);
  if (first.stopped || first.passes == loop.max_passes) return first;
  const Loop rest = fused(loop, first.passes).value();
  const LoopOutcome outcome = launcher_for(rest.cycle, launchers_.loops.get()).repeat_until(rest, stop);
  return {first.passes + outcome.passes, outcome.stopped};
}

LoopOutcome FusingStrategy::with_rechecks(const Loop& loop,
                                          const std::function<LoopOutcome(const Loop&)>& run) {
  if (!options().rechecks || loop.cycle.size() != 1 || loop.keep_going) return run(loop);
  LoopOutcome total;
  while (total.passes < loop.max_passes && !total.stopped) {
    if (rechecks_.is_at_a_check()) wait();
    is_rechecking_ = rechecks_.is_at_a_check() && rechecks_.is_due();
    if (is_rechecking_) entry_of(loop.cycle[0]).fused.reset();
    const std::int64_t done = rechecks_.done();
    try {
      const LoopOutcome some =
          run({loop.cycle, std::min(rechecks_.passes_to_next_check(), loop.max_passes - total.passes)});
      rechecks_.add_passes(some.passes);
      total = {total.passes + some.passes, some.stopped};
    } catch (const CheckError& error) {
      if (done == 0) throw;
      throw CheckError(fmt::format("after {} fused steps, {}", done, error.what()));
    }
  }
  return total;
}

void FusingStrategy::queue_loop(const Loop& loop) {
  if (are_captured(loop.cycle)) return launchers_.captured->repeat(loop);
  with_rechecks(loop, [&](const Loop& some) {
    queue_passes(some);
    return LoopOutcome{some.max_passes};
  });
}

LoopOutcome FusingStrategy::run_until(const Loop& loop, const StopCondition& stop) {
  if (are_captured(loop.cycle)) return launchers_.captured->repeat_until(loop, stop);
  return with_rechecks(loop, [&](const Loop& some) { return run_passes_until(some, stop); });
}

}  // namespace lockstep

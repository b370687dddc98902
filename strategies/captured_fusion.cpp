// `fused-jit`, for the launches of an adopted or a recorded step.
#include <list>

#include <lockstep/capture/saved_device.hpp>
#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/captured/search.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/periods.hpp>

namespace lockstep {
namespace {

using captured::Pass;

/// The few most recent entries.
template <class Key, class Value>
class Recent {
 public:
  Value* find(const std::function<bool(const Key&)>& matches) {
    const auto found = std::ranges::find_if(entries_, matches, &std::pair<Key, Value>::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &found->second;
  }
  Value* find(const Key& key) {
    return find([&](const Key& other) { return other == key; });
  }

  [[nodiscard]] bool is_full() const { return entries_.size() == capacity; }

  /// Returns the value that has had to leave, or an empty one.
  Value add(Key key, Value value) {
    entries_.emplace_front(std::move(key), std::move(value));
    if (entries_.size() <= capacity) return {};
    value = std::move(entries_.back().second);
    entries_.pop_back();
    return value;
  }

 private:
  static constexpr std::size_t capacity = 16;
  std::list<std::pair<Key, Value>> entries_;
};

/// The programs that this process has found and checked. `bench` makes a new strategy for each repetition.
class KnownPrograms {
 public:
  static KnownPrograms& instance() {
    static KnownPrograms all;
    return all;
  }

  std::shared_ptr<const captured::Program> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const Entry* entry = entries_.find(key);
    return entry != nullptr ? entry->program : nullptr;
  }

  void add(std::string key, std::shared_ptr<const captured::Program> program, const Pass& pass) {
    const std::scoped_lock lock(mutex_);
    entries_.add(std::move(key), {std::move(program), pass.code});
  }

 private:
  struct Entry {
    std::shared_ptr<const captured::Program> program;
    std::vector<ptx::Operation> code;  ///< the key has the addresses of its kernels
  };

  std::mutex mutex_;
  Recent<std::string, Entry> entries_;
};

class CapturedFusion final : public DeviceStrategy {
 public:
  CapturedFusion(const Target& target, const StrategyOptions& options)
      : DeviceStrategy(target, options), trials_(make_stream(target, options)) {}

  [[nodiscard]] std::int64_t rehearsals() const override { return rehearsals_; }
  [[nodiscard]] std::string remark() const override { return remark_; }

 private:
  using Exec = std::shared_ptr<cuda::UpdatableExec>;

  /// Graphs and calls of the host, which run in turn so many times.
  struct Batch {
    std::vector<std::variant<Exec, Segment>> pieces;
    std::int64_t repeats;
  };
  using Batches = std::vector<Batch>;

  /// Such a kernel may read early what its own predecessor does not write, but a fused one would.
  static void refuse_overlap(const Loop& loop) {
    for (const Plan& plan : loop.cycle) {
      for (const Segment& segment : plan) {
        for (const Op& op : segment.ops()) {
          if (captured_node(op) != nullptr && captured_node(op)->starts_early)
            throw NotSupported(fmt::format("'{}' is a programmatic dependent launch", op.name));
        }
      }
    }
  }

  void queue(const Plan& plan) override { queue_loop({{plan}, 1}); }

  void queue_loop(const Loop& loop) override {
    if (loop.keep_going) return Strategy::queue_loop(loop);
    const NvtxRange range("loop");
    if (const Batches* known = loops_.find(
            [&](const Loop& one) { return one.max_passes == loop.max_passes && one.cycle == loop.cycle; })) {
      ++counters_.cache_hits;
      return std::ranges::for_each(*known, [&](const Batch& batch) { launch(batch); }), void();
    }
    const std::shared_ptr<ptx::Memory> memory = ptx::memory_at(Place::device);
    refuse_overlap(loop);
    const std::vector<Periods> all = periods_of(loop, *memory);
    require_some_code(all);
    Batches made;
    bool is_final = true;
    for (const Periods& periods : all) {
      if (periods.count > 0) is_final = run(periods, memory, made) && is_final;
      run_as_it_is(periods.rest, made);
    }
    if (is_final && !loops_.is_full()) ++rehearsals_;  // from then on, new graphs are what new arguments cost
    if (is_final) retired_ = loops_.add(loop, std::move(made));
  }

  /// The device tests the condition, once each plan has its program.
  LoopOutcome run_until(const Loop& loop, const StopCondition& stop) override {
    constexpr std::int64_t most_tries = 8;
    const std::int64_t cycle = std::ssize(loop.cycle);
    LoopOutcome done;
    for (std::int64_t tries = 0; !done.stopped && done.passes < loop.max_passes; ++tries) {
      Loop rest{fused_alone(loop.cycle), loop.max_passes - done.passes};
      const bool is_ready = !rest.cycle.empty() && std::ranges::none_of(rest.cycle, [&](const Plan& plan) {
        return whiles_->refusal(plan).has_value();
      });
      if (!is_ready)
        rest = {loop.cycle, tries < most_tries ? std::min(cycle, rest.max_passes) : rest.max_passes};
      whiles_->use_stream(cuda::borrowed_stream(stream_.get()));
      const Counters before = whiles_->counters();
      const LoopOutcome some = is_ready ? whiles_->repeat_until(rest, stop) : Strategy::run_until(rest, stop);
      counters_ += whiles_->counters() - before;
      done = {done.passes + some.passes, some.stopped};
    }
    return done;
  }

  /// Empty unless each has a program of its own.
  std::vector<Plan> fused_alone(const std::vector<Plan>& plans) {
    if (const std::vector<Plan>* known = alone_.find(plans)) return *known;
    const std::shared_ptr<ptx::Memory> memory = ptx::memory_at(Place::device);
    std::vector<Plan> fused;
    for (const Plan& plan : plans) {
      const Periods one = periods_of({{plan}, 1}, *memory)[0];
      const Kind* kind = kinds_.find(key_of(one, *memory));
      if (kind == nullptr || !kind->program) return {};
      fused.push_back(kind->program->plan_for(std::array{one.passes.data()}));
    }
    alone_.add(plans, fused);
    return fused;
  }

  [[nodiscard]] std::string key_of(const Periods& periods, ptx::Memory& memory) const {
    return fmt::format("{} {} {}", device_.index, options().tries_every_fusion, periods.key(memory));
  }

  void require_some_code(const std::vector<Periods>& all) {
    std::string reason;
    for (const Periods& periods : all) {
      for (std::size_t i = 0; !has_code_ && periods.count > 0 && i < periods.passes[0].code.size(); ++i) {
        const Pass& pass = periods.passes[0];
        if (!is_kernel(pass.ops[i])) continue;
        try {
          has_code_ = fusion::editable(pass.code[i].launch()->kernel, gpu_.architecture) != nullptr;
        } catch (const NotSupported& found) {
          if (reason.empty())
            reason =
                fmt::format("none of its kernels can be fused; for '{}', {}", pass.ops[i].name, found.what());
        }
      }
    }
    if (!has_code_ && !reason.empty()) throw NotSupported(reason);
  }

  /// False if the same loop would run in another way next time.
  bool run(const Periods& periods, const std::shared_ptr<ptx::Memory>& memory, Batches& made) {
    constexpr std::int64_t fewest_for_a_search = 4;
    const std::string key = key_of(periods, *memory);
    if (kinds_.find(key) == nullptr) kinds_.add(key, {});
    Kind& kind = *kinds_.find(key);
    kind.sightings += periods.count;
    std::int64_t done = 0;
    if (!kind.program) {
      std::shared_ptr<const captured::Program> program = KnownPrograms::instance().find(key);
      if (!program && (kind.sightings >= fewest_for_a_search || periods.is_a_remainder) && may_search())
        KnownPrograms::instance().add(key, program = search(periods, memory, done), periods.passes[0]);
      std::optional<std::string> failure;
      if (program)
        kind.program = captured::if_there_is_room([&] { return captured::LoadedProgram(program); }, failure);
      if (!kind.program) {
        if (failure) remark_ = "launches the kernels as they are: " + *failure;
        for (; done < periods.count; ++done) launch_plainly(periods.passes[done % periods.passes.size()].ops);
        return false;
      }
      ++rehearsals_;
    }
    if (!periods.is_a_remainder) remark_ = kind.program->program().describe(periods.steps);
    const bool is_final = done == 0, repeats = periods.passes.size() == 1;
    while (done < periods.count) {
      std::vector<const Pass*> passes(std::min(kind.program->passes_of_a_batch(), periods.count - done));
      for (std::size_t i = 0; i < passes.size(); ++i)
        passes[i] = &periods.passes[(done + i) % periods.passes.size()];
      const std::int64_t count = repeats ? (periods.count - done) / std::ssize(passes) : 1;
      add(kind.program->plan_for(passes), count, made);
      done += count * std::ssize(passes);
    }
    return is_final;
  }

  /// The steps of an embedded program may take ever new forms, so only its first few searches are free.
  [[nodiscard]] bool may_search() const {
    constexpr int free_searches = 4;
    constexpr double most_share = 0.1;
    return !options().is_embedded || searches_ < free_searches ||
           search_seconds_ < most_share * age_.seconds();
  }

  /// Each stretch is tried on the values that it really gets, so unless there is only one, this takes a
  /// period.
  std::shared_ptr<const captured::Program> search(const Periods& periods,
                                                  const std::shared_ptr<ptx::Memory>& memory,
                                                  std::int64_t& done) {
    if (options().is_embedded) capture::wait_for_all_streams();
    const Stopwatch watch;
    const captured::Cycle cycle(periods.passes[0].code, memory, gpu_, cpu_threads());
    std::vector<const Pass*> passes;
    for (const Pass& pass : periods.passes) passes.push_back(&pass);
    Counters uncounted;
    trials_->use_stream(cuda::borrowed_stream(stream_.get()));
    const captured::Workbench bench{
        *trials_,
        [&](const Segment& segment) -> std::function<void()> {
          return [&, exec = std::make_shared<cuda::GraphExec>(graph_of(segment, uncounted), uncounted)] {
            exec->launch(stream_, uncounted);
          };
        },
        device_.name, options()};
    const std::vector<captured::Members> stretches = cycle.stretches();
    captured::Program program;
    for (const captured::Members& stretch : stretches) {
      captured::Finding found = captured::search(cycle, stretch, passes, bench);
      if (options().tries_every_fusion && found.difference) throw CheckError(*found.difference);
      if (!found.program.fuses() && (found.difference || found.failure))
        found.program.setback = found.difference ? *found.difference : *found.failure;
      program.append(cycle, std::move(found.program));
      if (stretches.size() > 1) launch_plainly(std::span(passes[0]->ops).subspan(stretch[0], stretch.size()));
    }
    for (std::size_t i = 0; i < cycle.size() && !program.fuses() && program.setback.empty(); ++i) {
      if (cycle[i].launch != nullptr && !cycle[i].why_not_fused.empty())
        program.setback = fmt::format("for '{}', {}", cycle.name(i), cycle[i].why_not_fused);
    }
    search_seconds_ += program.search_seconds = watch.seconds();
    ++searches_;
    done = stretches.size() > 1 ? 1 : 0;
    return std::make_shared<const captured::Program>(std::move(program));
  }

  void launch_plainly(std::span<const Op> ops) {
    for (const Op& op : ops) cuda::launch(op, stream_.get(), counters_);
  }

  void run_as_it_is(const Plan& segments, Batches& made) {
    constexpr std::size_t most_nodes = 512;
    Plan plan, pending;
    std::size_t nodes = 0;
    const auto flush = [&] {
      if (std::exchange(nodes, 0) > 0) plan.push_back(merge(std::array{std::exchange(pending, {})}));
    };
    for (const Segment& segment : segments) {
      if (!segment.calls().empty() || nodes > most_nodes) flush();
      (segment.calls().empty() ? pending : plan).push_back(segment);
      nodes += segment.calls().empty() ? segment.ops().size() : 0;
    }
    flush();
    add(plan, 1, made);
  }

  cuda::Graph graph_of(const Segment& segment, Counters& counters) const {
    cuda::Graph graph(segment, counters, options().graph_build);
    if (gpu_.architecture >= 90) graph.make_edges_programmatic();
    return graph;
  }

  /// An equal one of these batches, or else one that nothing needs any more, or else a new one.
  Exec exec_for(const Segment& segment, Batches& made) {
    for (Batches* batches : {&made, &retired_}) {
      for (Batch& batch : *batches) {
        for (auto& piece : batch.pieces) {
          Exec* exec = std::get_if<Exec>(&piece);
          if (exec == nullptr || !*exec) continue;
          if (batches == &made && (*exec)->segment() == segment) return *exec;
          if (batches == &made || exec->use_count() > 1 || !(*exec)->segment().same_form(segment)) continue;
          (*exec)->update(graph_of(segment, counters_), counters_);
          return std::exchange(*exec, nullptr);
        }
      }
    }
    return std::make_shared<cuda::UpdatableExec>(graph_of(segment, counters_), counters_);
  }

  void add(const Plan& plan, std::int64_t repeats, Batches& made) {
    made.push_back({{}, repeats});
    for (const Segment& segment : plan) {
      if (segment.calls().empty()) {
        made.back().pieces.emplace_back(exec_for(segment, made));
      } else {
        made.back().pieces.emplace_back(segment);
      }
    }
    launch(made.back());
  }

  void launch(const Batch& batch) {
    for (std::int64_t i = 0; i < batch.repeats; ++i) {
      for (const auto& piece : batch.pieces) {
        const Exec* exec = std::get_if<Exec>(&piece);
        exec != nullptr ? (*exec)->launch(stream_, counters_) : submit_plain(std::get<Segment>(piece));
      }
    }
  }

  /// The periods that one program serves.
  struct Kind {
    std::int64_t sightings = 0;
    std::optional<captured::LoadedProgram> program{};
  };

  const Device device_ = current_device();
  const captured::Gpu gpu_{device_.compute_capability, device_.multiprocessors, device_.shared_bytes};
  std::unique_ptr<Strategy> trials_, whiles_ = make_graph_while(target(), options());
  Recent<std::vector<Plan>, std::vector<Plan>> alone_;
  Recent<std::string, Kind> kinds_;
  Recent<Loop, Batches> loops_;
  Batches retired_;
  bool has_code_ = false;
  std::string remark_;
  std::int64_t rehearsals_ = 0;
  int searches_ = 0;
  double search_seconds_ = 0;
  Stopwatch age_;
};

}  // namespace

const StrategyFactory make_captured_fusion = construct<CapturedFusion>;

}  // namespace lockstep

// What adoption costs: each adopted example in its own loop and in a graph captured by hand, against the same
// steps under `stream` and `graph-step`, or with the argument "embedded" under `Embedded`. It exits 1 if
// their final states disagree, and 3 without a GPU.
#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/embedded.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/strategies/registry.hpp>

#include "conjugate_gradient.cuh"
#include "fft_filter.cuh"
#include "histogram.cuh"
#include "stencil.cuh"

namespace {

using namespace lockstep;

constexpr int repetitions = 51;

template <class Program>
std::shared_ptr<Program> set_up() {
  auto program = std::make_shared<Program>();
  program->set_up();
  return program;
}

Adopted conjugate_gradient() {
  using poisson::n;
  const auto cg = set_up<poisson::ConjugateGradient>();
  return {
      .name = "cg",
      .step = [cg](cudaStream_t stream) { cg->step(stream); },
      .state = {borrow("x", cg->x, n), borrow("r", cg->r, n), borrow("p", cg->p, n), borrow("rr", cg->rr, 1)},
      .stop = stop_when_below(cg->rr, poisson::converged)};
}

Adopted stencil() {
  const auto heat = set_up<plate::Stencil>();
  return {.name = "stencil",
          .step = [heat](cudaStream_t stream) { heat->step(stream); },
          .state = {borrow("even", heat->even, plate::n), borrow("odd", heat->odd, plate::n)},
          .seek = [heat](std::int64_t steps_done) { heat->seek(steps_done); },
          .varies = true};
}

Adopted histogram() {
  const auto sums = set_up<sampling::Histogram>();
  return {.name = "histogram",
          .step = [sums](cudaStream_t stream) { sums->step(stream); },
          .state = {borrow("totals", sums->totals, sampling::bins), borrow("batches", sums->batches, 1)},
          .tolerance = Tolerance{.relative = sampling::rounding}};
}

Adopted fft_filter() {
  const auto filter = set_up<low_pass::Filter>();
  return {.name = "fft",
          .step = [filter](cudaStream_t stream) { filter->step(stream); },
          .state = {borrow("signal", filter->signal, low_pass::n)}};
}

/// One way to run a program.
class Runner {
 public:
  virtual ~Runner() = default;
  /// Times a whole run from the initial state.
  virtual Sample measure() = 0;
  /// At the end of the last run.
  virtual Fields state() = 0;
};

/// What the program's owner would write. The timed part calls only the step and CUDA.
class ByHand final : public Runner {
 public:
  ByHand(Adopted program, bool as_graph) : program_(std::move(program)), start_(read_state()) {
    program_.step(stream_.get());  // loads the kernels
    rewind();
    if (!as_graph) return;
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal));
    program_.step(stream_.get());
    check(cudaStreamEndCapture(stream_.get(), &graph));
    const cuda::OwnedGraph graph_owner(graph);
    cudaGraphExec_t exec = nullptr;
    check(cudaGraphInstantiateWithFlags(&exec, graph, 0));
    exec_.reset(exec);
  }

  void rewind() const {
    stream_.synchronize();
    for (std::size_t i = 0; i < start_.size(); ++i) stream_.write(start_[i].array(), program_.state[i].range);
    if (program_.seek) program_.seek(0);
    stream_.synchronize();
  }

  /// From now on, `Embedded` stands in for the loop, with so many steps in each call.
  void embed(std::int64_t steps_of_a_call) {
    embedded_.emplace(program_);
    steps_of_a_call_ = steps_of_a_call;
  }
  [[nodiscard]] std::string strategy() const { return embedded_.value().strategy(); }

  Sample measure() override {
    rewind();
    Sample sample;
    const Stopwatch watch;
    for (bool stopped = false; sample.steps < program_.steps && !stopped;) {
      if (embedded_) {
        sample.steps += embedded_->enqueue(stream_.get(), steps_of_a_call_);
        stopped = embedded_->stopped();
        continue;
      }
      exec_ ? check(cudaGraphLaunch(exec_.get(), stream_.get())) : program_.step(stream_.get());
      stopped = ++sample.steps < program_.steps && has_converged();
    }
    check(cudaStreamSynchronize(stream_.get()));
    sample.seconds = watch.seconds();
    return sample;
  }

  Fields state() override { return read_state(); }

 private:
  [[nodiscard]] bool has_converged() const {
    if (!program_.stop) return false;
    double value = 0;
    check(cudaMemcpyAsync(&value, program_.stop->value.data(), sizeof value, cudaMemcpyDeviceToHost,
                          stream_.get()));
    check(cudaStreamSynchronize(stream_.get()));
    return value < program_.stop->test.limit;
  }

  [[nodiscard]] Fields read_state() const {
    Fields fields;
    for (const StateArray& array : program_.state) {
      std::vector<std::byte> bytes(array.range.bytes);
      stream_.read(array.range, bytes);
      fields.push_back(Field::of_array(array.name, array.type, std::move(bytes)));
    }
    return fields;
  }

  Adopted program_;
  cuda::Stream stream_;
  Fields start_;
  cuda::OwnedExec exec_;
  std::optional<Embedded> embedded_;
  std::int64_t steps_of_a_call_ = 0;
};

class ThroughLockstep final : public Runner {
 public:
  ThroughLockstep(const Adopted& program, const StrategyKind& kind)
      : case_(adopt::with_definitions({}, {definition_of(program)}, adopt::FloatFlags::user)
                  .load(program.name)),
        trial_(*case_.workload, kind),
        steps_(program.steps) {}

  Sample measure() override { return trial_.measure(steps_); }
  Fields state() override { return trial_.run().state(); }

 private:
  NamedCase case_;
  Trial trial_;
  std::int64_t steps_;
};

bool agree(const Fields& reference, const Fields& other, const std::optional<Tolerance>& tolerance) {
  return std::ranges::equal(reference, other, [&](const Field& expected, const Field& found) {
    if (!tolerance) return expected.array() == found.array();
    // A large field has no values of its own.
    const auto values_of = [](const Field& one) {
      return Field::of_array(one.name, one.type, one.array()).rows.at(0).values;
    };
    return std::ranges::equal(values_of(expected), values_of(found), [&](double a, double b) {
      return std::abs(a - b) <= tolerance->absolute + tolerance->relative * std::abs(a);
    });
  });
}

std::string decimal(double value, int digits) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(digits) << value;
  return text.str();
}

void print_row(const std::string& name, const std::array<std::string, 7>& numbers,
               const std::string& verdict) {
  std::cout << std::left << std::setw(9) << name << std::right;
  for (const std::string& number : numbers) std::cout << std::setw(11) << number;
  std::cout << "  " << verdict << '\n' << std::flush;
}

/// Prints the row of one example, and returns whether all its runs end as its own loop does. They take turns
/// in the same memory, since the time of the histogram's atomics changes by a third with their address.
bool compare_runs(const Adopted& program, const Registry& registry) {
  std::vector<std::unique_ptr<Runner>> runners;
  for (const bool as_graph : {false, true}) {
    if (as_graph && program.varies) break;
    auto by_hand = std::make_unique<ByHand>(program, as_graph);
    auto through =
        std::make_unique<ThroughLockstep>(program, registry.find(as_graph ? "graph-step" : "stream"));
    by_hand->rewind();
    runners.push_back(std::move(by_hand));
    runners.push_back(std::move(through));
  }

  const std::int64_t steps = runners[0]->measure().steps;
  const Fields reference = runners[0]->state();
  bool all_agree = true;
  const auto measure = [&](std::size_t i) {
    const Sample sample = runners[i]->measure();
    all_agree = all_agree && sample.steps == steps;
    return 1e6 * sample.step_seconds();
  };
  std::mt19937_64 random;
  const StoppingRule rule{.fewest = repetitions, .enough = repetitions, .most = repetitions};
  const std::vector<Estimate> times =
      interleave(runners.size(), runners.size(), rule, random, measure, [] { return false; });
  for (const auto& runner : runners) {
    runner->measure();
    all_agree = all_agree && agree(reference, runner->state(), program.tolerance);
  }

  const auto time = [&](std::size_t i) { return i < times.size() ? decimal(times[i].median, 2) : "-"; };
  const auto ratio = [&](std::size_t i) {
    return i < times.size() ? decimal(times[i].median / times[i - 1].median, 3) : "-";
  };
  const char* agreement = program.tolerance ? "within tolerance" : "identical";
  print_row(program.name, {std::to_string(steps), time(0), time(1), ratio(1), time(2), time(3), ratio(3)},
            all_agree ? agreement : "DIFFERENT");
  return all_agree;
}

/// Likewise. CUPTI slows all launches while `Embedded` captures, so each way is timed alone, in several
/// rounds.
bool compare_embedded(const Adopted& program) {
  constexpr int rounds = 3, warming = 3, timed = 7;
  struct Way {
    std::int64_t steps_of_a_call = 0, period = 0;
    std::vector<double> times{};
    std::string strategy{};
  };
  std::vector<Way> ways{{}, {100}, {1}};
  if (!program.varies) ways.push_back({100, 1});
  std::optional<Fields> reference;
  bool all_agree = true;
  for (int round = 0; round < rounds; ++round) {
    for (Way& way : ways) {
      Adopted own = program;
      own.period = way.period;
      ByHand runner(own, false);
      if (way.steps_of_a_call > 0) runner.embed(way.steps_of_a_call);
      for (int run = -warming; run < timed; ++run) {
        const double seconds = runner.measure().step_seconds();
        if (run >= 0) way.times.push_back(1e6 * seconds);
      }
      if (!reference) reference = runner.state();
      all_agree = all_agree && agree(*reference, runner.state(), program.tolerance);
      runner.rewind();
      if (way.steps_of_a_call > 0) way.strategy = " (`" + runner.strategy() + "`)";
    }
  }
  std::cout << program.name;
  for (const Way& way : ways) std::cout << " | " << decimal(Estimate(way.times).median, 1) << way.strategy;
  std::cout << (program.varies ? " | -\n" : "\n");
  return all_agree;
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  const Registry registry;
  if (registry.why_no_gpu()) {
    std::cerr << "lockstep-adoption needs a GPU, but " << *registry.why_no_gpu() << '\n';
    return 3;
  }
  const auto examples = {conjugate_gradient, stencil, histogram, fft_filter};
  if (argc > 1) {
    std::cout
        << "Example, us/step | Own loop | 100 steps in a call | 1 step in a call | 100, with a period\n";
    return std::ranges::all_of(examples, [](auto make) { return compare_embedded(make()); }) ? 0 : 1;
  }
  std::cout << registry.gpu()->name << ": us/step, medians of " << repetitions << " interleaved runs\n\n";
  print_row("Example", {"Steps", "Own loop", "stream", "Ratio", "Own graph", "graph-step", "Ratio"},
            "Final states");
  bool all_agree = true;
  for (const auto make : examples) all_agree = compare_runs(make(), registry) && all_agree;
  return all_agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

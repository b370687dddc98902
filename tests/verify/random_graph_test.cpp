#include <deque>

#include <lockstep/api/adopt.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/support/foreign_kernels.hpp>
#include <lockstep/tests/verify/random_plan.hpp>

namespace lockstep::test {
namespace {

/// A program that has a stream for each operation, and an event for each edge.
class ForkingProgram {
 public:
  explicit ForkingProgram(RandomPlan plan) : plan_(std::move(plan)), streams_(plan_.operations.size()) {
    for (int k = 0; k < plan_.arrays; ++k)
      data_.push_back(arrays_.emplace_back(Place::device, RandomPlan::first_values(k, foreign::size)).data());
    for (std::size_t i = 0; i <= streams_.size(); ++i) events_.emplace_back(cuda::Event::Use::ordering);
  }

  Definition definition() {
    Adopted adopted{.name = "random",
                    .step = [this](cudaStream_t stream) { step(stream); },
                    .steps = RandomPlan::steps,
                    .verify_steps = RandomPlan::steps};
    for (int k = 0; k < plan_.state_arrays; ++k)
      adopted.state.push_back(borrow("x" + std::to_string(k), data_[k], foreign::size));
    return definition_of(adopted);
  }

 private:
  void step(cudaStream_t stream) const {
    cudaEventRecord(events_.back().get(), stream);
    for (int op = 0; op < std::ssize(streams_); ++op) {
      streams_[op].wait_for(events_.back());
      for (const int earlier : plan_.edges[op]) streams_[op].wait_for(events_[earlier]);
      foreign::mix(streams_[op].get(), plan_.functor(op, data_, foreign::size));
      streams_[op].record(events_[op]);
      cudaStreamWaitEvent(stream, events_[op].get());
    }
  }

  RandomPlan plan_;
  std::deque<cuda::Stream> streams_;
  std::deque<cuda::Event> events_;
  std::vector<Array<double>> arrays_;
  std::vector<double*> data_;
};

class RandomGraphs : public SubjectCommandTest, public testing::WithParamInterface<unsigned> {
 protected:
  testing::AssertionResult verifies(int status, const RandomPlan& plan) {
    ForkingProgram own(plan);
    program.definitions = {own.definition()};
    return exits(status, {"verify", "--strategies", "graph-step"});
  }
};

TEST_P(RandomGraphs, EveryHarmfulMissingEdgeIsNamedAndNoIntactGraphIsAccused) {
  int harmful = 0;
  for (unsigned seed = GetParam(); seed < GetParam() + 20; ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_TRUE(verifies(cli::success, RandomPlan(seed, RandomPlan::Fault::none)));
    EXPECT_FALSE(contains(out, "warning"));
    const RandomPlan plan(seed, RandomPlan::Fault::edge);
    if (!plan.is_harmful()) continue;
    ++harmful;
    EXPECT_TRUE(verifies(cli::check_failed, plan));
    EXPECT_TRUE(plan.is_named_in(out, "mix"));
  }
  EXPECT_GT(harmful, 10);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraphs, testing::Values(0, 20, 40, 60, 80));

}  // namespace
}  // namespace lockstep::test

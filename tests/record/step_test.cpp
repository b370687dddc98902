// How the recorder finds, sorts, orders and times steps, without a GPU.
#include <random>

#include <gtest/gtest.h>

#include <lockstep/adopt/recorded/element_guess.hpp>
#include <lockstep/adopt/recorded/relocation.hpp>
#include <lockstep/adopt/recorded/step_plans.hpp>
#include <lockstep/capture/launch.hpp>
#include <lockstep/capture/record/loop_clock.hpp>
#include <lockstep/capture/record/step_finder.hpp>
#include <lockstep/capture/record/step_forms.hpp>
#include <lockstep/capture/record/stream_order.hpp>
#include <lockstep/capture/record/time_samples.hpp>
#include <lockstep/tests/record/by_hand.hpp>

namespace lockstep::test {
namespace {

using record::StepFinder;

void add_steps(StepFinder& finder, const std::vector<std::uint32_t>& step, int count) {
  for (int i = 0; i < count; ++i) {
    for (const std::uint32_t launcher : step) finder.add(launcher, 0);
  }
}

TEST(StepFinder, TakesTheLoopWithTheMostLaunches) {
  StepFinder finder;
  add_steps(finder, {9}, 100);
  add_steps(finder, {1, 2, 2, 3}, 500);
  add_steps(finder, {7, 8}, 300);
  EXPECT_EQ(finder.marker().value().launcher, 1);
  EXPECT_EQ(finder.steps_begun(), 500);
}

TEST(StepFinder, LooksPastAnInnerLoop) {
  std::vector<std::uint32_t> step{1, 2, 3, 4, 5, 6};
  for (int i = 0; i < 10; ++i) step.insert(step.end(), {7, 8});
  StepFinder finder;
  add_steps(finder, step, 200);
  EXPECT_EQ(finder.steps_begun(), 200);
}

TEST(StepFinder, LooksPastRunsOfOneKernel) {
  std::vector<std::uint32_t> step{9};
  for (const std::uint32_t kernel : {1, 2, 3, 4}) step.insert(step.end(), 36, kernel);
  StepFinder finder;
  add_steps(finder, step, 200);
  EXPECT_EQ(finder.steps_begun(), 200);
}

TEST(StepFinder, ARareLaunchIsOnlyACandidate) {
  StepFinder finder;
  for (int i = 0; i < 20; ++i) {
    add_steps(finder, {1, 2, 3}, 250);
    finder.add(4, 0);
  }
  EXPECT_EQ(finder.steps_begun(), 5000);
  EXPECT_EQ(finder.periods().front().launches, 3);
  EXPECT_EQ(finder.periods().back().launches, 751);
}

TEST(StepFinder, TakesAPeriodThatIsGiven) {
  StepFinder finder(6);
  add_steps(finder, {1, 1, 2}, 300);
  EXPECT_EQ(finder.steps_begun(), 150);
}

TEST(StepFinder, FindsNoneInRandomLaunches) {
  StepFinder finder;
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) finder.add(random() % 1000, 0);
  EXPECT_FALSE(finder.marker());
}

TEST(StepForms, CountsGraphsAndTellsSwapsFromCounters) {
  record::RecordedRun run = HandMade().run;
  record::StepForms forms(run.kernels);
  for (int step = 1; step <= 100; ++step) {
    forms.add(launch_of(0, step), false);
    forms.add({.waits = true}, true);
    forms.add(launch_of(1, step % 2), false);
    if (step % 50 == 0) forms.add({.waits = true}, true);
    forms.end_step(step);
  }
  run.forms.clear();
  run.changes.clear();
  forms.describe({0}, run);
  ASSERT_EQ(run.forms.size(), 2);
  EXPECT_EQ(
      std::tuple(run.forms[0].steps, run.forms[0].graphs, run.forms[0].varies(), run.forms[0].is_in_window),
      std::tuple(98, 1, true, true));
  EXPECT_EQ(std::tuple(run.forms[1].first_step, run.forms[1].graphs, run.forms[1].is_in_window),
            std::tuple(50, 2, false));
  ASSERT_EQ(run.changes.size(), 2);
  EXPECT_EQ(run.describe(run.changes[0]), "argument 1 of 'first' keeps changing");
  EXPECT_EQ(run.describe(run.changes[1]), "argument 1 of 'a<b' takes 2 values");
}

TEST(StreamOrder, FollowsEventsAndTheDefaultStream) {
  using Order = record::StreamOrder;
  using enum Order::Stream::Kind;
  const Order::Stream main{0, legacy}, one{1, blocking}, two{2, blocking}, apart{3, non_blocking};
  Order order;
  order.queue(one, {0});
  order.queue(two, {1});
  order.queue(apart, {2});
  EXPECT_EQ(order.ahead_of(main), (Order::Operations{0, 1}));
  EXPECT_EQ(order.ahead_of(one), Order::Operations{0});
  order.record_event(7, apart);
  order.queue(apart, {3});
  order.wait_for_event(one, 7);
  EXPECT_EQ(order.ahead_of(one), (Order::Operations{0, 2}));
  order.join_all();
  EXPECT_EQ(order.ahead_of(apart), (Order::Operations{0, 1, 2, 3}));
}

TEST(LoopClock, CountsOnlyUpToAWait) {
  const auto seconds_after = [](double idle_seconds) {
    record::LoopClock clock;
    clock.start({0, 0});
    for (int step = 1; step < 10; ++step) clock.begin_step({1e-3 * step, step});
    EXPECT_EQ(clock.steps(), 0);
    clock.note_wait(20, idle_seconds);
    return clock.step_seconds();
  };
  EXPECT_EQ(seconds_after(0), 2);
  EXPECT_EQ(seconds_after(15), 0);
}

struct IdleNode final : capture::LaunchNode {
  using LaunchNode::LaunchNode;
  void launch(CUstream_st* /*stream*/) const override {}
  CUgraphNode_st* add_to(CUgraph_st* /*graph*/, std::span<CUgraphNode_st* const> /*after*/) const override {
    return nullptr;
  }
  void patch(CUgraphExec_st* /*exec*/, CUgraphNode_st* /*node*/) const override {}
};

record::StepPlans plans_of(const record::Window& window, bool keeps_waits) {
  const Call wait({.host = [] {}});
  const auto bind = [&](const record::Operation& one) -> std::optional<Op> {
    if (one.site) return keeps_waits ? std::optional(Op{"wait", wait}) : std::nullopt;
    const std::string name = std::to_string(one.launch.kernel);
    return Op{name, Captured{std::make_shared<IdleNode>(
                        capture::Launch{.form = name, .arguments = one.launch.arguments})}};
  };
  return {window, bind,
          keeps_waits ? record::StepPlans::Graphs::by_position : record::StepPlans::Graphs::by_arguments};
}

TEST(StepPlans, CutGraphsOnlyAtTheHostsCalls) {
  const record::StepPlans plans = plans_of(HandMade().run.window, true);
  std::string all;
  for (int step = 0; step < 4; ++step) {
    for (const Segment& segment : plans.at(step)) {
      for (const Op& op : segment.ops()) all += op.name;
      all += ' ';
    }
  }
  EXPECT_EQ(all, "0 wait 10 wait 10 wait 10 wait 1 ");
  EXPECT_EQ(plans.at(1)[0].slot(), plans.at(2)[0].slot());
  EXPECT_NE(plans.at(0)[0].slot(), plans.at(1)[0].slot());
  EXPECT_EQ(plans.most_variants(), 3);
}

TEST(StepPlans, KeepTheOrderThatADroppedWaitGave) {
  record::Window window = HandMade().run.window;
  EXPECT_EQ(plans_of(window, false).at(2).at(0).edges(), (Edges{{}, {0}}));
  EXPECT_EQ(plans_of(window, false).loop_from(0, 4).max_passes, 1);
  for (int step = 0; step < 4; ++step)
    window.operations[window.step_starts[step]].launch = launch_of(0, step % 2).launch;
  const Loop loop = plans_of(window, false).loop_from(0, 100);
  EXPECT_EQ(loop.cycle.size(), 2);
  EXPECT_EQ(loop.max_passes, 4);
}

TEST(Relocation, MovesOnlyWordsThatPointInside) {
  record::Relocation moved;
  moved.add(1000, 16, 5000);
  moved.add(2000, 16, 1000);
  using Pointers = std::array<std::uint64_t, 5>;
  EXPECT_EQ(moved.applied_to(capture::packed(Pointers{999, 1000, 1015, 1016, 2008})),
            capture::packed(Pointers{999, 5000, 5015, 1016, 1008}));
}

template <class T>
Scalar guess_for(T (*value)(int)) {
  std::vector<T> values(1000);
  for (int i = 0; i < 1000; ++i) values[i] = value(i);
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return record::ElementGuess({&bytes, 1}, bytes.size()).type.scalar;
}

TEST(ElementGuess, TellsFloatsFromDoublesAndIntegers) {
  EXPECT_EQ(guess_for<float>([](int i) { return std::sin(static_cast<float>(i)); }), Scalar::f32);
  EXPECT_EQ(guess_for<double>([](int i) { return 1e-9 * std::sin(i); }), Scalar::f64);
  EXPECT_EQ(guess_for<double>([](int i) { return 1.0 * i; }), Scalar::f64);
  EXPECT_EQ(guess_for<int>([](int i) { return i; }), Scalar::opaque);
  EXPECT_EQ(guess_for<long>([](int i) { return 3L * i; }), Scalar::opaque);
}

TEST(TimeSamples, BoundTheWholeTimeFromAFewLaunches) {
  constexpr int launches = 100'000;
  const auto bounds_of = [](const std::function<double(int)>& cost) {
    record::TimeSamples samples;
    int timed = 0;
    for (int launch = 0; launch < launches; ++launch) {
      const int weight = samples.weight_of_next(7);
      if (weight > 0) samples.add(7, weight, cost(timed++ == 300 ? -1 : launch) + 0.01, 0.02);
    }
    EXPECT_LT(timed, launches / 100);
    return samples.bounds();
  };
  const record::TimeBounds late = bounds_of([](int launch) { return launch > launches / 2 ? 2 : 1; });
  EXPECT_NEAR(late.least, 1.485 * launches, 0.01 * launches);
  EXPECT_NEAR(late.most, 1.515 * launches, 0.01 * launches);
  const record::TimeBounds periodic = bounds_of([](int launch) { return launch % 4 == 0 ? 5 : 1; });
  EXPECT_LT(periodic.least, 2 * launches);
  EXPECT_GT(periodic.most, 2 * launches);
  EXPECT_LT(bounds_of([](int launch) { return launch < 0 ? 1000 : 1; }).least, launches) << "one stall";
}

}  // namespace
}  // namespace lockstep::test

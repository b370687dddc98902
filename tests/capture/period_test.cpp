// The period of recorded steps, and the values that a replay would freeze, without a GPU.
#include <lockstep/tests/capture/by_hand.hpp>
#include <lockstep/tests/capture/planted_change.hpp>

namespace lockstep::test::by_hand {
namespace {

capture::Patterns patterns_of(const capture::Recording& recording) {
  return find_patterns(recording, recording.steps);
}

TEST(Repetition, FindsEveryPatternFromAnyStep) {
  for (int period = 1; period <= 20; ++period) {
    for (int lead = 0; lead <= 9; ++lead) {
      const auto step = [&](int done) { return step_with(done % period, done < lead ? 1 : 0); };
      capture::Recording recording = recording_of(step, lead == 0 ? 13 : 0);
      const auto pattern = recording.repetition.pattern = patterns_of(recording).shortest();
      ASSERT_EQ(pattern.has_value(), lead <= 8) << period << " " << lead;
      if (!pattern) continue;
      EXPECT_EQ(pattern->period, period);
      EXPECT_EQ(pattern->lead, lead);
      for (int done = 0; done < 200; ++done)
        ASSERT_EQ(recording.steps.at(recording.index_for(done)).launches[0].arguments,
                  step(done).launches[0].arguments);
    }
  }
}

TEST(Repetition, NeedsToSeeAPatternTwiceUnlessThatIsTheWholeRun) {
  capture::Recording recording = recording_of([](int done) { return step_with(done % 2); }, 0, 3);
  EXPECT_FALSE(patterns_of(recording).shortest());
  recording.covers_the_case = true;
  EXPECT_TRUE(patterns_of(recording).shortest());
}

TEST(Repetition, TakesALongPeriodThatFitsTwiceOrWasPromised) {
  const auto step = [](int done) { return step_with(done % 2, done % 50 == 24 ? 1 : 0); };
  capture::Recording recording = recording_of(step, 0, 100);
  EXPECT_EQ((recording.repetition.pattern = patterns_of(recording).shortest()).value().period, 50);
  EXPECT_EQ(recording.different_steps(), 3);
  recording = recording_of(step, 0, 99);
  recording.covers_the_case = true;
  EXPECT_FALSE(patterns_of(recording).shortest());
  recording.promised_period = 50;
  EXPECT_EQ(patterns_of(recording).shortest().value().period, 50);
}

TEST(Repetition, IgnoresTheOrderInWhichBranchesWereQueued) {
  const auto launch = [](int scalar) { return kernel({.scalar = scalar}); };
  capture::Steps steps;
  steps.add({{launch(1), launch(2), launch(3), launch(4)}, {{}, {0}, {}, {2}}});
  steps.add({{launch(3), launch(1), launch(4), launch(2)}, {{}, {}, {0}, {1}}});
  steps.add({{launch(3), launch(1), launch(4), launch(2)}, {{}, {}, {1}, {0}}});
  steps.add({{launch(2), launch(1), launch(3), launch(4)}, {{}, {0}, {}, {2}}});
  EXPECT_TRUE(steps.are_same(0, 1));
  EXPECT_FALSE(steps.are_same(0, 2));
  EXPECT_FALSE(steps.are_same(0, 3));
}

TEST(Repetition, BlamesTheScalarAndNotTheSwappedPointer) {
  EXPECT_EQ(patterns_of(recording_of([](int done) { return step_with(done % 2, done); })).variation,
            "step 3 differs from step 1: in 'kernel', argument 2 is 2, and was 0");
  EXPECT_EQ(
      patterns_of(recording_of([](int done) { return step_with(done % 2, done == 49 ? 1 : 0); })).variation,
      "step 50 differs from step 2: in 'kernel', argument 2 is 1, and was 0");
}

TEST(Repetition, TakesNoFirstStepsOfTheirOwnWithoutAWayBack) {
  EXPECT_FALSE(
      patterns_of(recording_of([](int done) { return step_with(0, done == 5 ? 1 : 0); }, 5)).shortest());
}

TEST(Padding, ThatChangesInEveryStepLeavesThePeriod) {
  for (const int first : {0, 13}) {
    const auto step = [](int done) {
      return chain({kernel({.scalar = done % 2, .options = {.padding = done * 7919}})});
    };
    Machine machine;
    const capture::Repetition found = find_repetition(recording_of(step, first), machine);
    ASSERT_TRUE(found.pattern);
    EXPECT_EQ(found.pattern->period, 2);
    EXPECT_TRUE(found.has_padding);
  }
}

TEST(Padding, ThatTakesTwoValuesInTurnMakesNoLongerPeriod) {
  Machine machine;
  const auto step = [](int done) { return chain({kernel({.options = {.padding = done % 2}})}); };
  EXPECT_EQ(find_repetition(recording_of(step), machine).pattern.value().length(), 1);
}

TEST(Padding, IsNotAMemberThatChangesInAnyOneStep) {
  for (const int odd : {9, 24, 60, 99}) {
    Machine machine;
    machine.can_mark = odd % 2 == 0;
    const auto step = [&](int done) {
      return chain({kernel({.options = {.gain = done == odd ? 2 : 1, .padding = done}})});
    };
    EXPECT_FALSE(find_repetition(recording_of(step), machine).pattern) << odd;
  }
}

TEST(Padding, IsNotATimeThatMattersOnlyAfterTheRecordedSteps) {
  Machine machine;
  machine.onset = 200;
  const auto step = [](int done) { return chain({kernel({.options = {.time = done}})}); };
  const capture::Repetition found = find_repetition(recording_of(step), machine);
  EXPECT_FALSE(found.pattern);
  EXPECT_TRUE(contains(found.variation, "bytes 8 to 11 of argument 3"));
}

TEST(Repetition, CatchesAThousandPlantedChangesWithTheirStepsAndAccusesNoIntactCase) {
  using Kind = PlantedChange::Kind;
  for (int seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    PlantedChange change(seed, 4);
    const auto step = [&](int done) {
      Arguments arguments{.scalar = change.is(Kind::argument, done) ? 9 : done % change.period,
                          .options = {.gain = change.is(Kind::member_of_struct, done) ? 3 : 1,
                                      .padding = change.has_padding ? done : 0}};
      if (change.is(Kind::grid, done)) arguments.dimensions[0] = 2;
      return change.is(Kind::extra_kernel, done) ? chain({kernel(arguments), kernel({}, 1)})
                                                 : chain({kernel(arguments)});
    };
    Machine machine;
    const capture::Repetition found = find_repetition(recording_of(step, 0, change.steps), machine);
    EXPECT_FALSE(found.pattern);
    EXPECT_TRUE(contains(found.variation, change.step_named() + " differs"));
    change.is_planted = false;
    EXPECT_EQ(find_repetition(recording_of(step, 0, change.steps), machine).pattern.value().length(),
              change.period);
  }
}

TEST(FrozenValue, IsFoundAmongPaddingAndScratchAddresses) {
  const auto step = [](int done) {
    const Arguments harmless{.x = first_address + std::uint64_t{256} * (done % 3),
                             .options = {.padding = done * 31}};
    Arguments frozen = harmless;
    frozen.options.gain = done < 4 ? 1 : done;
    frozen.options.padding = done < 4 ? 0 : done;
    return chain({kernel(harmless), kernel(frozen, 1), kernel(harmless)});
  };
  Machine machine;
  EXPECT_EQ(find_frozen_value(recording_of(step), machine),
            "step 5 differs from step 1: in launch 2, 'other', bytes 0 to 3 of argument 3 are 4, and were 1");
}

TEST(FrozenValue, IsNotBlamedForAStepThatDiffersFromItself) {
  Machine machine;
  machine.is_noisy = true;
  EXPECT_EQ(find_frozen_value(recording_of([](int done) { return step_with(0, done); }), machine),
            std::nullopt);
}

}  // namespace
}  // namespace lockstep::test::by_hand

// What happens late, or rarely, in an adopted program.
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/tests/capture/planted_change.hpp>
#include <lockstep/tests/support/adoption.hpp>
#include <lockstep/tests/support/live_gate.hpp>

namespace lockstep::test {
namespace {

class PlantedChanges : public Adoption, public testing::WithParamInterface<int> {};

TEST_P(PlantedChanges, AreCaughtWithTheirStepsAndNoIntactCaseIsAccused) {
  using Kind = PlantedChange::Kind;
  const std::shared_ptr<std::int64_t> mapped = cuda::pinned<std::int64_t>(1);
  for (int seed = GetParam(); seed < 200 && !HasFailure(); seed += 4) {
    SCOPED_TRACE(seed);
    PlantedChange change(seed, 5);
    Adopted loop = counting([&](cudaStream_t stream) {
      *mapped = change.is(Kind::host_memory, done) ? 2 : 1;
      foreign::blend(stream, a, b,
                     change.is(Kind::argument, done) ? 9 : static_cast<float>(done % change.period),
                     change.is(Kind::grid, done) ? 4 : 2);
      foreign::add_from_struct(stream, c, change.is(Kind::member_of_struct, done) ? 3 : 1,
                               static_cast<char>(change.has_padding ? done : 0));
      foreign::add_step_number(stream, c, mapped.get());
      if (change.is(Kind::extra_kernel, done)) foreign::add_index_in_3d(stream, a);
    });
    loop.steps = change.steps;
    for (const bool is_planted : {true, false}) {
      change.is_planted = is_planted;
      const NamedCase subject =
          adopt::with_definitions({}, {definition_of(loop)}, program.float_flags).load("loop");
      subject.workload->record(change.steps);
      const capture::Recording& found = *subject.workload->recording();
      EXPECT_EQ(found.repetition.pattern.has_value(), !is_planted) << found.repetition.variation;
      if (!is_planted) continue;
      EXPECT_TRUE(found.hazard ? contains(found.hazard->subject, change.step_named() + ",")
                               : contains(found.repetition.variation, change.step_named() + " differs"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Quarters, PlantedChanges, testing::Range(0, 4));

TEST_F(Adoption, RunReplaysOnlyWhatItHasSeenOrWasPromised) {
  constexpr int steps = 12'000;
  int late = 11'000;
  Adopted loop = counting([&](cudaStream_t stream) { there_and_back(stream, done < late ? 1 : 2); });
  loop.steps = steps;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "step 11001 differs"));
  const std::string right = hash_after(steps, "stream");
  EXPECT_EQ(hash_after(steps, "auto"), right);
  EXPECT_TRUE(contains(err, " with stream on "));
  hash_after(steps, "graph-step", "--force", cli::bad_input);

  loop.period = 1;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "it promises a period of 1, but step 11001 differs"));
  late = steps;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(contains(out, "after all 12,000 steps"));
  hash_after(steps, "graph-step");
  EXPECT_TRUE(contains(err, "as promised for the rest"));
}

TEST_F(Adoption, ALateChangeIsFoundWithoutAWayBack) {
  Adopted loop = counting([&](cudaStream_t stream) {
    there_and_back(stream, done == 100 ? 2 : 1);
    foreign::count_to(stream, c, 200, flag);
  });
  loop.reset = nullptr;
  loop.tolerance = {.relative = 1e-6};
  for (const int steps : {120, 1'000'000'000}) {
    done = 0;
    program.definitions = {definition_of(loop)};
    hash_after(steps, "auto", "--force", cli::check_failed);
    EXPECT_TRUE(contains(err, "step 101 differs"));
    loop.stop = stop_when_set(flag);
  }
}

TEST_F(Adoption, AHostThatActsOnTheGpusResultsIsNeverReplayed) {
  const std::shared_ptr<float> count = cuda::pinned<float>(1);
  Adopted loop = counting([&](cudaStream_t stream) {
    foreign::add_from_struct(stream, a, done > 0 && *count > 50 ? 2 : 1, 0);
    foreign::count_to(stream, c, 100, flag);
    cudaMemcpyAsync(count.get(), c, sizeof(float), cudaMemcpyDeviceToHost, stream);
  });
  loop.reset = [&] { *count = static_cast<float>(done = 0); };
  loop.stop = stop_when_set(flag);
  EXPECT_TRUE(verifies(cli::check_failed, loop, {"--strategies", "graph-step"}));
  EXPECT_EQ(hash_after(120, "auto"), hash_after(120, "stream"));
  hash_after(120, "graph-while", "--force", cli::check_failed);
}

TEST_F(Adoption, AnOutputOutsideTheStateIsComparedToo) {
  const Array<float> out_of_state(Place::device, start);
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         there_and_back(stream);
                         foreign::trace(stream, a, out_of_state.data(), done);
                       })));
  EXPECT_TRUE(says({"captures"}, "VARIES"));
}

TEST_F(Adoption, ARaceThatOnlyAnOutputOutsideTheStateShowsIsFound) {
  const cuda::Stream side;
  const cuda::Event fork(cuda::Event::Use::ordering);
  const cuda::Event join(cuda::Event::Use::ordering);
  const Array<float> output(Place::device, start);
  for (const bool races : {true, false}) {
    EXPECT_TRUE(verifies(races ? cli::check_failed : cli::success, adopted([&](cudaStream_t stream) {
                           cudaEventRecord(fork.get(), stream);
                           cudaStreamWaitEvent(side.get(), fork.get());
                           foreign::add_index_in_3d(stream, a);
                           foreign::blend(side.get(), races ? a : b, output.data(), 0);
                           cudaEventRecord(join.get(), side.get());
                           cudaStreamWaitEvent(stream, join.get());
                         })));
    EXPECT_TRUE(says({"races"}, races ? "RACE" : "passed"));
  }
}

TEST_F(Adoption, BenchTimesTheWholeCaseIfItsFirstStepsAreNotTypical) {
  Adopted loop = counting([&](cudaStream_t stream) {
    there_and_back(stream);
    constexpr std::int64_t cycles = 100'000'000;
    if (done == 4000) foreign::dawdle(stream, flag, cycles, cycles);
  });
  loop.varies = true;
  loop.steps = 4001;
  program.definitions = {definition_of(loop)};
  ASSERT_TRUE(exits(cli::success, {"bench", "--strategies", "stream", "--seconds", "0", "--out", "b.json"}));
  EXPECT_TRUE(contains(read_text("b.json"), "\"iterations\":4001"));
}

TEST_F(Adoption, AKernelThatEscapesLateBesideACooperativeLaunchIsNamed) {
  const cuda::Stream other;
  const Array<float> out_of_state(Place::device, start);
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         foreign::increment_cooperatively(stream, a);
                         if (done == 70) foreign::add_index_in_3d(other.get(), out_of_state.data());
                       })));
  EXPECT_TRUE(contains(out, "in step 71, the step launches 'add_index'"));
}

TEST_F(Adoption, ADependentLaunchThatFirstComesLateIsAudited) {
  if (current_device().code_capability < 90) GTEST_SKIP() << "it needs compute capability 9.0";
  Adopted loop = counting([&](cudaStream_t stream) {
    foreign::add_index_in_3d(stream, a);
    if (done != 70) return;
    foreign::blend(stream, a, b, 1);
    foreign::copy_without_waiting(stream, b, c);
  });
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(says({"dependent launches"}, "RACE"));
  EXPECT_TRUE(contains(out, "'hasty_copy' is launched to overlap 'blend', and uses 'b' before"));
}

TEST_F(Adoption, ARefilledSourceIsFoundHoweverItsCopyIsSpelt) {
  const std::shared_ptr<float> source = cuda::pinned<float>(1);
  const std::vector<std::function<void(cudaStream_t, float*)>> copies{
      [&](cudaStream_t stream, float* to) {
        cudaMemcpyAsync(to, source.get(), 4, cudaMemcpyDefault, stream);
      },
      [&](cudaStream_t stream, float* to) {
        cudaMemcpy2DAsync(to, 4, source.get(), 4, 4, 1, cudaMemcpyHostToDevice, stream);
      }};
  for (const auto& copy : copies) {
    EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                           for (const int i : {0, 1}) {
                             *source = static_cast<float>(5 + i);
                             copy(stream, c + i);
                           }
                         })));
    EXPECT_TRUE(says({"captures"}, "HOST MEMORY REUSED"));
  }
}

TEST_F(Adoption, TheHostMayFillANewSlotForEachStepThatNoReplayMayTake) {
  const std::shared_ptr<std::int64_t> slots = cuda::pinned<std::int64_t>(120);
  Adopted loop = counting([&](cudaStream_t stream) {
    slots.get()[done] = done + 1;
    foreign::add_step_number(stream, a, slots.get() + done);
  });
  loop.reset = [&] { std::fill_n(slots.get(), 120, done = 0); };
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(following, "identical"));
  EXPECT_TRUE(contains(out, "of page-locked or managed memory"));
}

using AdoptedGate = LiveGate;

TEST_F(AdoptedGate, HostCodeThatIsSlowLateFailsBesideAFasterReplay) {
  write_program("base", "", "export SLEEPY=1");
  write_program("head", "", "export SLEEPY=1 STEP=4900 SLEEP_MS=500");
  EXPECT_TRUE(exits(cli::check_failed, {"gate", "./base", "./head", "--strategies", "stream,graph-batch",
                                        "--threshold", "300", "--seconds", "100"}));
  EXPECT_TRUE(std::regex_search(out, std::regex("stream .* slower"))) << out;
}

}  // namespace
}  // namespace lockstep::test

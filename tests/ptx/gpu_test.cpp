// What reading the kernels of an adopted step gives.
#include <deque>
#include <numeric>
#include <random>

#include <lockstep/api/embedded.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/tests/ptx/kernels.hpp>
#include <lockstep/tests/support/adoption.hpp>

namespace lockstep::test {
namespace {

class ReadSteps : public Adoption {
 protected:
  static constexpr int n = foreign::size;

  /// Each piece of work on a stream of its own. It waits for the earlier ones that `edges` names.
  void fork(cudaStream_t stream, const std::vector<std::function<void(cudaStream_t)>>& work,
            const Edges& edges = {}) {
    streams_.resize(std::max(streams_.size(), work.size()));
    while (events_.size() <= work.size()) events_.emplace_back(cuda::Event::Use::ordering);
    cudaEventRecord(events_[work.size()].get(), stream);
    for (std::size_t i = 0; i < work.size(); ++i) {
      streams_[i].wait_for(events_[work.size()]);
      for (const int earlier : i < edges.size() ? edges[i] : std::vector<int>())
        streams_[i].wait_for(events_[earlier]);
      work[i](streams_[i].get());
      streams_[i].record(events_[i]);
    }
    for (std::size_t i = 0; i < work.size(); ++i) cudaStreamWaitEvent(stream, events_[i].get());
  }

  static auto moving(const readable::Move& move) {
    return [move](cudaStream_t stream) { readable::move(stream, move); };
  }

  testing::AssertionResult checks(int status, Adopted loop) {
    loop.steps = loop.verify_steps = 6;
    return verifies(status, std::move(loop), {"--strategies", "graph-parallel"});
  }

 private:
  std::deque<cuda::Stream> streams_;
  std::deque<cuda::Event> events_;
};

class PlantedRaces : public ReadSteps, public testing::WithParamInterface<unsigned> {};

// Two of six kernels share one element or more of scratch. In half of the plants, no order changes the state:
// the value that is read is multiplied by 0, or nothing reads what both write.
TEST_P(PlantedRaces, EachIsNamedAndItsOrderedTwinPasses) {
  for (unsigned seed = GetParam(); seed < GetParam() + 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    const Array<float> scratch(Place::device, std::vector<float>(8 * n, 1));
    constexpr int kernels = 6, share = n / kernels;
    std::vector<readable::Move> moves(kernels);
    for (int k = 0; k < kernels; ++k) moves[k] = {a + k * share, b + k * share, share, 1, 1, 0.5F, 0.25F, 1};
    const int first = below(kernels - 1), second = first + 1 + below(kernels - 1 - first),
              stride = 1 + below(3);
    const bool is_silent = seed % 2 == 0, both_write = seed % 8 == 0;
    const bool reads_first = !both_write && below(2) == 0;
    readable::Move &writer = moves[reads_first ? second : first],
                   &other = moves[reads_first ? first : second];
    writer = {c, scratch.data(), share, 1, stride};
    float* shared = scratch.data() + stride * (seed % 3 == 0 ? share - 1 : below(share));
    if (both_write) other = {c, shared, share, 1, 1, 2, 3};
    if (!both_write) std::tie(other.from, other.weight) = std::pair(shared, is_silent ? 0.0F : 0.5F);
    std::vector<std::function<void(cudaStream_t)>> work;
    Edges edges(kernels);
    for (int k = 0; k < kernels; ++k) {
      work.emplace_back(moving(moves[k]));
      if (const int earlier = below(kernels); earlier < k && earlier != first) edges[k].push_back(earlier);
    }
    const Adopted loop = adopted([&](cudaStream_t stream) { fork(stream, work, edges); });
    EXPECT_TRUE(checks(cli::check_failed, loop));
    EXPECT_TRUE(out.starts_with("loop fails (RACE).")) << out;
    EXPECT_TRUE(std::regex_search(out, std::regex(R"(moved #\d' writes it at kernels.cu:\d+)"))) << out;
    EXPECT_TRUE(std::regex_search(
        out, std::regex(R"(it at kernels.cu:\d+, and '[a-z:]*moved #\d' (reads|writes) it at)")))
        << out;
    edges[second].push_back(first);
    EXPECT_TRUE(checks(cli::success, loop));
    EXPECT_FALSE(contains(out, "nothing orders"));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, PlantedRaces, testing::Values(0, 20, 40, 60, 80));

TEST_F(ReadSteps, ARaceOfBlocksFailsOnlyIfItChangesWhatTheyCompute) {
  EXPECT_TRUE(
      checks(cli::check_failed, adopted([&](cudaStream_t stream) { readable::relax(stream, a, n, false); })));
  EXPECT_TRUE(says({"code"}, "RACE"));
  EXPECT_TRUE(
      checks(cli::success, adopted([&](cudaStream_t stream) { readable::relax(stream, a, n, true); })));
  EXPECT_TRUE(contains(out, "No trial has shown an effect"));
}

TEST_F(ReadSteps, AnAtomicAndAScatterLeaveTheVerdictOnBlocksAsItIs) {
  std::vector<float> indices(n);
  std::iota(indices.begin(), indices.end(), 0.0F);
  const Array<float> places(Place::device, indices);
  const readable::Log log{places.data(), b, c};
  EXPECT_TRUE(checks(cli::check_failed,
                     adopted([&](cudaStream_t stream) { readable::relax(stream, a, n, false, log); })));
  EXPECT_TRUE(says({"code"}, "RACE"));
  EXPECT_TRUE(
      checks(cli::success, adopted([&](cudaStream_t stream) { readable::relax(stream, a, n, true, log); })));
}

TEST_F(ReadSteps, UnorderedWritesOfOneValueAreAWarning) {
  const auto pin = [&](cudaStream_t stream) { readable::pin_ends(stream, a, n); };
  EXPECT_TRUE(checks(cli::success, adopted([&](cudaStream_t stream) {
                       readable::move(stream, {b, a, n, 1, 1, 1, 1, 1});
                       fork(stream, {pin, pin});
                     })));
  EXPECT_TRUE(contains(out, "harmless only if both write the same value"));
}

TEST_F(ReadSteps, BlocksThatWriteOnePlaceFailOnlyIfTheirValuesDiffer) {
  const Array<float> scratch(Place::device, std::vector<float>(1));
  const auto publishing = [&](int stride) {
    return adopted([&, stride](cudaStream_t stream) {
      readable::move(stream, {b, a, n, 1, 1, 1, 1, 1});
      readable::publish(stream, a, stride, scratch.data());
    });
  };
  EXPECT_TRUE(checks(cli::check_failed, publishing(1)));
  EXPECT_TRUE(contains(out, "with another value"));
  EXPECT_TRUE(checks(cli::success, publishing(0)));
  EXPECT_TRUE(contains(out, "harmless only if all write the same value"));
}

class FusedSteps : public ReadSteps {
 protected:
  /// So that no timing decides what is tested.
  FusedSteps() { setenv("LOCKSTEP_TRY_EVERY_FUSION", "1", 1); }
  ~FusedSteps() override { unsetenv("LOCKSTEP_TRY_EVERY_FUSION"); }

  /// With a halo, and with a period of two.
  void shift_and_swap(cudaStream_t stream, float offset) {
    readable::move(stream, {a + 1, c, n - 1, 1, 1, 0.75F, offset});
    readable::move(stream, {c, b, n, 1, 1, 0.5F, 0.25F, 1});
    std::swap(a, b);
  }

  std::array<float*, 2> first_{};
};

TEST_F(FusedSteps, AnAdoptedStepKeepsItsBitsWhetherOrNotItVaries) {
  first_ = {a, b};
  for (const bool varies : {false, true}) {
    std::tie(a, b) = std::tuple_cat(first_);
    Adopted loop = counting(
        [&](cudaStream_t stream) { shift_and_swap(stream, varies ? 0.01F * static_cast<float>(done) : 1); });
    loop.reset = [&] { std::tie(a, b, done) = std::tuple(first_[0], first_[1], 0); };
    loop.varies = varies;
    EXPECT_TRUE(verifies(cli::success, loop, {"--strategies", "fused-jit"}));
    EXPECT_TRUE(says({"fused-jit"}, "identical"));
    EXPECT_TRUE(contains(out, "fused-jit turns the 4 launches of 2 steps into"));
    EXPECT_EQ(hash_after(77, "fused-jit"), hash_after(77, "stream"));
  }
}

// Without a period it has a time, a kernel that only some steps launch, and a wait that cuts a capture.
TEST_F(FusedSteps, AnEmbeddedProgramSeesWhatItsOwnLoopLeaves) {
  const std::shared_ptr<CUstream_st> stream = cuda::new_stream(cudaStreamDefault);
  first_ = {a, b};
  for (const int period : {2, 0}) {
    Adopted loop = adopted([&](cudaStream_t given) {
      shift_and_swap(given, period > 0 ? 1 : 0.01F * static_cast<float>(++done));
      if (period == 0 && done % 70 == 0) readable::pin_ends(given, a, n);
      if (period == 0 && done == 350) cudaStreamSynchronize(given);
    });
    loop.period = period;
    const auto output_of = [&](const std::function<void(int)>& advance) {
      std::tie(a, b, done) = std::tuple(first_[0], first_[1], 0);
      for (float* array : {a, b, c})
        device_memory::upload(reinterpret_cast<std::byte*>(array), std::as_bytes(std::span(start)));
      std::vector<float> output;
      for (const int steps : {300, 100, 1, 37, 2, 100, 3}) {
        advance(steps);
        synchronize(stream.get());
        for (const float* array : {a, b, c}) std::ranges::copy(on_host(array), std::back_inserter(output));
        readable::move(stream.get(), {c, a, n, 1, 1, 3, 1});
      }
      synchronize(stream.get());
      return output;
    };
    const std::vector<float> expected = output_of([&](int steps) {
      while (steps-- > 0) loop.step(stream.get());
    });
    Embedded fast(loop, {.strategy = "fused-jit", .note = [](const std::string& /*of_the_wait*/) {}});
    EXPECT_EQ(output_of([&](int steps) { fast.enqueue(stream.get(), steps); }), expected);
    EXPECT_EQ(fast.strategy(), "fused-jit");
  }
}

TEST_F(ReadSteps, ARaceOfOneLateStepIsFound) {
  Adopted loop = counting([&](cudaStream_t stream) {
    fork(stream, {moving({a, b, n / 2, 1, 1, 1, 1, 1}), moving({done == 100 ? b : a, c, n, 1, 1, 0})});
  });
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "in step 101, but they share byte 0 of 'b'"));
}

TEST_F(ReadSteps, TwoLateWritesOfScratchGetATrial) {
  const Array<float> scratch(Place::device, std::vector<float>(2 * n));
  Adopted loop = counting([&](cudaStream_t stream) {
    fork(stream,
         {moving({a, scratch.data(), n}), moving({a, scratch.data() + (done == 100 ? 0 : n), n, 1, 1, 2})});
    readable::move(stream, {b, a, n, 1, 1, 1, 1, 1});
  });
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(says({"races"}, "RACE"));
}

TEST_F(ReadSteps, AWritePastTheEndFailsAndAReadWarns) {
  const std::unique_ptr<std::byte, void (*)(std::byte*)> memory(device_memory::allocate(bytes - 4),
                                                                device_memory::release);
  device_memory::fill(memory.get(), 0, bytes - 4);
  auto* shorter = reinterpret_cast<float*>(memory.get());
  EXPECT_TRUE(checks(cli::check_failed, adopted([&](cudaStream_t stream) {
                       fork(stream, {moving({a, shorter, n}), moving({b, c, n})});
                     })));
  EXPECT_TRUE(says({"code"}, "OUT OF BOUNDS"));
  EXPECT_TRUE(checks(cli::success, adopted(moving({shorter, a, n}))));
  EXPECT_TRUE(contains(out, "that reaches 4 bytes past the end of"));
}

TEST_F(ReadSteps, AnArrayThatTheStateLacksIsNamed) {
  Adopted loop = adopted([&](cudaStream_t stream) {
    readable::move(stream, {a, c, n, 1, 1, 1, 1, 1});
    readable::move(stream, {c, a, n});
  });
  loop.state.pop_back();
  EXPECT_TRUE(checks(cli::check_failed, loop));
  EXPECT_TRUE(std::regex_search(
      out, std::regex(R"(state lacks an array of .*moved #1' writes through its argument 1)")))
      << out;
}

TEST_F(ReadSteps, TheStateIsDerivedAndResumes) {
  const Array<float> scratch(Place::device, std::vector<float>(n));
  float *from = a, *to = b;
  Adopted loop = adopted([&](cudaStream_t stream) {
    readable::move(stream, {from, scratch.data(), n, 1, 1, 1.01F});
    readable::move(stream, {scratch.data(), to, n, 1, 1, 1});
    readable::move(stream, {to, c, n});
    std::swap(from, to);
  });
  program.definitions = {definition_of(loop)};
  const std::string named = hash_after(64, "stream");
  loop.state.clear();
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_EQ(hash_after(64, "stream"), named);
  expect_resumes({"stream", "graph-parallel"});
  EXPECT_TRUE(exits(cli::success, {"explain", "loop"}));
  EXPECT_TRUE(std::regex_search(
      out, std::regex("'array.' .* state\n.* scratch\n.*'array.' .* state\n.*'array3' .* output\n")))
      << out;

  loop.period = 2;
  const cuda::Stream stream;
  Embedded fast(loop);
  fast.enqueue(stream.get(), 2000);
  stream.synchronize();
  EXPECT_NE(fast.strategy(), "stream");

  loop = adopted([&](cudaStream_t own) { there_and_back(own); });
  loop.state.clear();
  EXPECT_TRUE(verifies(cli::bad_input, loop));
  EXPECT_TRUE(contains(err, "must name its arrays in .state, since 'blend' may touch any memory"));
}

TEST_F(ReadSteps, AnOutputBesideScratchIsInTheDerivedState) {
  Adopted loop = adopted([&](cudaStream_t stream) {
    readable::move(stream, {b, a, n, 1, 1, 1, 1, 1});
    readable::move(stream, {a, c, n / 2});
    readable::move(stream, {c, c + n / 2, n / 2});
  });
  loop.state = {borrow("a", a, n), borrow("c", c, n)};
  program.definitions = {definition_of(loop)};
  const std::string named = hash_after(8, "stream");
  loop.state.clear();
  program.definitions = {definition_of(loop)};
  EXPECT_EQ(hash_after(8, "stream"), named);
}

TEST_F(ReadSteps, GraphParallelKeepsOnlyTrueEdgesAndFollowsArguments) {
  std::vector<int> places(n / 2);
  for (int k = 0; k < n / 2; ++k) places[k] = k * 7 % n;
  const Array<int> where(Place::device, places);
  Adopted loop = counting([&](cudaStream_t stream) {
    readable::move(stream, {c, a, n / 2, 1, 2, 1, 0.1F * static_cast<float>(done), 1});
    readable::move(stream, {c, a + 1, n / 2, 1, 2, 1, 2, 1});
    cudaMemsetAsync(b + done % 40, 0, 4, stream);
    readable::gather(stream, a, where.data(), b + n / 2, n / 2);
    readable::move(stream, {b, c, n});
  });
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::success, loop, {"--strategies", "graph-parallel"}));
  EXPECT_TRUE(says({"graph-parallel"}, "identical"));
  EXPECT_TRUE(exits(cli::success, {"explain", "loop", "--json", "step.json"}));
  EXPECT_TRUE(contains(out, "Of its 5 operations on the GPU, the longest chain of true dependencies has 3"));
}

}  // namespace
}  // namespace lockstep::test

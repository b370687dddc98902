// Faults that need a GPU: in `launch` operations, in device code, and in what a capture holds.
#include <numeric>

#include <lockstep/api/adopt.hpp>
#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/foreign_kernels.hpp>
#include <lockstep/tests/verify/audit_fixture.hpp>

namespace lockstep::test {
namespace {

class GpuAudits : public AuditTest {
 protected:
  using Enqueue = std::function<void(const TwoArrays&, int done, cudaStream_t)>;

  /// A kernel of Lockstep's, and then the operation "own". `done` counts its calls.
  void define_launch(const Enqueue& enqueue) {
    define([=](const TwoArrays& c) {
      const auto done = std::make_shared<int>(0);
      return c.solver({c.mix(), launch("own", [=](cudaStream_t stream) { enqueue(c, (*done)++, stream); }, {},
                                       {c.x.range(), c.z.range()})});
    }).device_only = true;
  }

  /// Of two arrays of floats.
  void adopt(const std::function<void(float*, float*, cudaStream_t)>& step) {
    std::vector<float> start(foreign::size);
    std::iota(start.begin(), start.end(), 1.0F);
    const Array<float> a(Place::device, start);
    const Array<float> b(Place::device, start);
    program.definitions = {
        definition_of({.name = "mine",
                       .step = [=](cudaStream_t stream) { step(a.data(), b.data(), stream); },
                       .state = {borrow("a", a.data(), a.size()), borrow("b", b.data(), b.size())},
                       .steps = 120})};
  }
};

TEST_F(GpuAudits, AHostVariableIsNeverFrozen) {
  for (const int period : {1, 50, 70}) {
    const int status = period == 50 ? cli::success : cli::check_failed;  // it fits twice into the case
    define_launch([=](const TwoArrays& c, int done, cudaStream_t stream) {
      const float kick = period == 1 ? static_cast<float>(done) : done % period == period - 1 ? 2.5F : 0;
      foreign::blend(stream, reinterpret_cast<const float*>(c.x.data()), reinterpret_cast<float*>(c.z.data()),
                     kick);
    });
    EXPECT_TRUE(verifies(status));
    EXPECT_TRUE(contains(out, "in 'own: blend', argument 3 is "));
    EXPECT_TRUE(prints(" (graph|graph-step|graph-while|stream-replay)  ", 0));
    EXPECT_TRUE(contains(out, "a replay would freeze a launch operation"));
    ASSERT_TRUE(runs(cli::success, "stream", 100));
    const std::string right = stored_hash();
    ASSERT_TRUE(runs(cli::success, "auto", 100));
    EXPECT_EQ(stored_hash(), right);
    EXPECT_TRUE(runs(cli::bad_input, "graph-step", 100));
    EXPECT_TRUE(exits(status, {"bench", "--seconds", "0"}));
    EXPECT_FALSE(contains(out, "DIFFERS"));
  }
}

TEST_F(GpuAudits, AReadThatALaunchDoesNotDeclareFails) {
  define([](const TwoArrays& c) {
    const auto add = [=](cudaStream_t stream) { foreign::mix(stream, {c.z.data(), c.x.data()}); };
    return c.solver({c.mix(), launch("add", add, {}, {c.z.range()})});
  }).device_only = true;
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("operation 'add' reads 'x', which 'mix' writes"));
}

TEST_F(GpuAudits, WorkThatEscapesTheStreamIsNamed) {
  define_launch([](const TwoArrays& c, int, cudaStream_t) { foreign::mix(nullptr, {c.z.data()}); });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("operation 'own' .* was launched on the default stream"));
  EXPECT_TRUE(runs(cli::check_failed, "stream"));

  const cuda::Stream side;
  adopt([&](float* a, float* b, cudaStream_t stream) {
    foreign::blend(stream, a, b, 1);
    foreign::add_index_in_3d(side.get(), a);
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("launches 'add_index' on a stream that nothing orders with the given one"));
  side.synchronize();
}

// The first run has its kernels in one order, and every later run in the other.
TEST_F(GpuAudits, ARaceThatShowsItselfIsNamedAsARace) {
  const cuda::Stream side;
  const cuda::Event fork(cuda::Event::Use::ordering);
  const cuda::Event join(cuda::Event::Use::ordering);
  const Array<int> calls(Place::device, std::vector<int>(2));
  const auto step = [&](float* a, float* b, cudaStream_t stream) {
    LOCKSTEP_CUDA_CHECK(cudaEventRecord(fork.get(), stream));
    LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(side.get(), fork.get()));
    foreign::dawdle(side.get(), calls.data(), 40'000'000, 0);
    foreign::add_index_in_3d(side.get(), a);
    foreign::dawdle(stream, calls.data() + 1, 200'000, 200'000);
    foreign::blend(stream, a, b, 1);
    LOCKSTEP_CUDA_CHECK(cudaEventRecord(join.get(), side.get()));
    LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(stream, join.get()));
  };
  // Loading a kernel may wait for those that run.
  const Array<float> spare(Place::device, std::vector<float>(std::size_t{2} * foreign::size));
  foreign::add_index_in_3d(side.get(), spare.data());
  foreign::blend(side.get(), spare.data(), spare.data() + foreign::size, 1);
  side.synchronize();
  adopt(step);
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints(" RACE"));
  EXPECT_TRUE(contains(out, "'add_index'"));
  EXPECT_TRUE(contains(out, "'blend'"));
}

TEST_F(GpuAudits, AnEmptyLaunchIsNoPass) {
  define([](const TwoArrays& c) {
    return c.solver({launch("empty", [](cudaStream_t) {}, {}, {c.x.range()})});
  }).device_only = true;
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("the step changed nothing in 10 steps"));
}

TEST_F(GpuAudits, AStrategyThatCannotTakeAnOperationSaysWhyAndTheOthersRun) {
  static const double pageable = 3;
  const std::vector<Enqueue> operations{
      [](const TwoArrays& c, int, cudaStream_t stream) {
        cudaMemcpyAsync(c.z.data(), &pageable, sizeof pageable, cudaMemcpyHostToDevice, stream);
      },
      [](const TwoArrays& c, int, cudaStream_t stream) {
        double* scratch = nullptr;
        cudaMallocAsync(reinterpret_cast<void**>(&scratch), foreign::size * sizeof(double), stream);
        foreign::mix(stream, {scratch, c.x.data(), nullptr, 0});
        foreign::mix(stream, {c.z.data(), scratch});
        cudaFreeAsync(scratch, stream);
      }};
  for (const Enqueue& enqueue : operations) {
    define_launch(enqueue);
    EXPECT_TRUE(exits(cli::success, {"verify", "--junit", "out.xml"}));
    EXPECT_TRUE(prints(" multi-stream +identical"));
    EXPECT_TRUE(prints("Skipped [a-z, -]*graph-while[,:]"));
    EXPECT_TRUE(contains(out, "operation 'own' cannot be captured"));
    EXPECT_TRUE(contains(read_text("out.xml"), "cannot be captured"));
  }
}

TEST_F(GpuAudits, TwoUploadsThroughOnePinnedBufferFail) {
  const std::shared_ptr<double> staging = cuda::pinned<double>(1);
  define_launch([=](const TwoArrays& c, int, cudaStream_t stream) {
    for (const int i : {0, 1}) {
      *staging = 5 + i;
      cudaMemcpyAsync(c.z.data() + i, staging.get(), sizeof(double), cudaMemcpyHostToDevice, stream);
    }
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("operation 'own' refills page-locked memory"));
}

TEST_F(GpuAudits, DependentLaunchDoesNotApplyToLaunchOperations) {
  define([](const TwoArrays& c) {
    const auto own = [=](cudaStream_t stream) { foreign::mix(stream, {c.x.data()}); };
    return c.solver({launch("own", own, {}, {c.x.range()})});
  }).device_only = true;
  EXPECT_TRUE(verifies(cli::success));
  EXPECT_TRUE(prints("Skipped [a-z, -]*stream-pdl[,:]"));
}

TEST_F(GpuAudits, AKernelThatCannotWaitGetsNoDependentLaunch) {
  define([](const TwoArrays& c) {
    return c.solver(
        {c.mix(),
         c.op("old", OldMix{{c.z.data(), nullptr, c.x.data(), 0.5, 0, c.n}}, {c.x.range()}, {c.z.range()}),
         c.op("back", OldMix{{c.x.data(), nullptr, c.z.data(), 0.5, 0, c.n}}, {c.z.range()}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::success, {"mine.n=1000000"}));
}

TEST_F(GpuAudits, AKernelWithoutCodeForTheGpuGetsTheAdviceToRebuild) {
  if (current_device().code_capability < 80) GTEST_SKIP() << "this GPU runs that kernel";
  define([](const TwoArrays& c) {
    return c.solver({c.op("mix", MixWithoutCode{{c.x.data()}}, {}, {c.x.range()})});
  });
  EXPECT_FALSE(verifies(cli::success));
  EXPECT_TRUE(contains(out + err, "; rebuild with CUDAARCHS="));
}

TEST_F(GpuAudits, OneUlpOfAFloatIsToldOnceWithItsLikelyCause) {
  define([](const TwoArrays& c) {
    const Array<float> f(c.place, std::vector<float>(c.n, 1));
    return Solver{{Segment("step", {c.op("exp", RoundsByProcessor{f.data()}, {}, {f.range()})})}, {{"f", f}}};
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("1 ULP apart"));
  EXPECT_TRUE(prints("such as exp, sin or pow"));
}

TEST_F(GpuAudits, ADependentLaunchThatNeverWaitsFails) {
  if (current_device().code_capability < 90) GTEST_SKIP() << "it needs compute capability 9.0";
  adopt([](float* a, float* b, cudaStream_t stream) {
    foreign::blend(stream, a, b, 1);
    foreign::copy_without_waiting(stream, b, a);
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("'hasty_copy' is launched to overlap 'blend', and uses 'b' before"));
}

TEST_F(GpuAudits, PaddingOfAStructMayVaryButItsMembersMayNot) {
  int calls = 0;
  adopt([&](float* a, float*, cudaStream_t stream) {
    foreign::add_from_struct(stream, a, 1, static_cast<char>(++calls));
  });
  EXPECT_TRUE(verifies(cli::success));
  EXPECT_TRUE(contains(out, "apart from bytes of structs that have no effect"));
  EXPECT_TRUE(prints(" graph-step +identical"));

  adopt([&](float* a, float*, cudaStream_t stream) { foreign::add_from_struct(stream, a, ++calls, 0); });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints(" graph-step +identical", 0));
}

TEST_F(GpuAudits, AMemberThatMattersOnlyAfterTheWarmUpIsNoPadding) {
  bool is_set_up = false;
  define_launch([&](const TwoArrays& c, int done, cudaStream_t stream) {
    auto* floats = reinterpret_cast<float*>(c.z.data());  // the first is 0
    if (void* memory = nullptr; !std::exchange(is_set_up, true)) {
      EXPECT_EQ(cudaMalloc(&memory, 64), cudaSuccess);
      EXPECT_EQ(cudaFree(memory), cudaSuccess);
    }
    if (done == 0) cudaMemsetAsync(floats, 0x3f, sizeof(float), stream);
    foreign::add_from_struct(stream, floats + foreign::size, done > 50 ? done : 0, 0, floats);
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints(" captures +VARIES"));
  ASSERT_TRUE(runs(cli::success, "stream"));
  const std::string right = stored_hash();
  is_set_up = false;
  ASSERT_TRUE(runs(cli::success, "auto"));
  EXPECT_EQ(stored_hash(), right);
}

TEST_F(GpuAudits, ASolverThatDiffersFromItselfIsRunByPlainLaunches) {
  define([builds = std::make_shared<int>(0)](const TwoArrays& c) {
    const auto own = [c, amount = ++*builds](cudaStream_t stream) {
      foreign::add_from_struct(stream, reinterpret_cast<float*>(c.z.data()), amount, 0);
    };
    return c.solver({c.mix(), launch("own", own, {}, {c.z.range()})});
  }).device_only = true;
  EXPECT_TRUE(exits(cli::success, {"run", "mine", "--out", "out.h5"}));
  EXPECT_TRUE(contains(err, " with stream on "));
}

}  // namespace
}  // namespace lockstep::test

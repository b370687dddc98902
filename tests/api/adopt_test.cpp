// Programs that Lockstep takes as they are.
#include <regex>

#include <lockstep/api/adopt.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/graph_reader.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/support/foreign_kernels.hpp>

namespace lockstep::test {
namespace {

const Words following{"graph-rebuild", "graph-update", "graph-node-update"};
const Words freezing{"stream-replay", "multi-stream", "graph", "graph-step", "graph-batch", "graph-while"};

class Adoption : public SubjectCommandTest {
 protected:
  static constexpr std::size_t bytes = foreign::size * sizeof(float);

  void SetUp() override {
    SubjectCommandTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    for (int i = 0; i < foreign::size; ++i) start.push_back(1.0F / static_cast<float>(1 + i * i % 23));
    for (float** pointer : {&a, &b, &c}) *pointer = arrays_.emplace_back(Place::device, start).data();
    flag = reinterpret_cast<int*>(arrays_.emplace_back(Place::device, std::vector<float>(2)).data());
  }

  Adopted adopted(std::function<void(cudaStream_t)> step) const {
    return {.name = "loop",
            .step = std::move(step),
            .state = {borrow("a", a, foreign::size), borrow("b", b, foreign::size),
                      borrow("c", c, foreign::size)},
            .steps = 120};
  }
  /// With a host variable that counts the steps.
  Adopted counting(const std::function<void(cudaStream_t)>& step) {
    Adopted loop = adopted([this, step](cudaStream_t stream) {
      step(stream);
      ++done;
    });
    loop.reset = [this] { done = 0; };
    return loop;
  }
  void there_and_back(cudaStream_t stream, float source = 1) const {
    foreign::blend(stream, a, b, source);
    foreign::blend(stream, b, a, 0);
  }

  testing::AssertionResult verifies(int status, Adopted loop, Words more = {}) {
    program.definitions = {definition_of(std::move(loop))};
    more.insert(more.begin(), "verify");
    return exits(status, more);
  }
  [[nodiscard]] testing::AssertionResult says(const Words& checks, const std::string& result) const {
    for (const std::string& check : checks) {
      if (!std::regex_search(out, std::regex(std::string(" ").append(check).append("  +").append(result))))
        return testing::AssertionFailure() << check << " is not " << result << " in\n" << out;
    }
    return testing::AssertionSuccess();
  }
  void expect_all_identical(const Adopted& loop, const std::string& summary) {
    for (const char* build : {"nodes", "capture"}) {
      EXPECT_TRUE(verifies(cli::success, loop, {"--graph-build", build}));
      EXPECT_TRUE(says(following, "identical"));
      EXPECT_TRUE(says(freezing, "identical"));
      EXPECT_TRUE(contains(out, summary));
    }
    EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
    EXPECT_TRUE(contains(out, "Advice for loop: "));
  }
  /// It is refused a graph for this reason, and `stream` times it.
  void expect_only_stream(Adopted loop, const Words& reasons) {
    program.definitions = {definition_of(std::move(loop))};
    EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
    EXPECT_TRUE(contains(out, "only your own loop (stream) was timed"));
    for (const std::string& reason : reasons) EXPECT_TRUE(contains(out, reason));
  }

  std::string hash_after(int steps, const std::string& strategy, const std::string& how = "--force",
                         int status = cli::success) {
    EXPECT_TRUE(exits(status, {"run", "loop", "--strategy", strategy, "--out", "out.h5", how},
                      {"loop.steps=" + std::to_string(steps)}));
    return status == cli::success ? Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("state_hash")
                                  : "";
  }
  void expect_resumes(const Words& strategies) {
    const std::string unbroken = hash_after(64, "stream");
    for (const std::string& strategy : strategies) {
      EXPECT_NE(hash_after(31, strategy), unbroken);
      EXPECT_EQ(hash_after(64, strategy, "--resume"), unbroken) << strategy;
    }
  }

  static std::vector<float> on_host(const float* array) {
    std::vector<float> values(foreign::size);
    device_memory::download(reinterpret_cast<const std::byte*>(array),
                            std::as_writable_bytes(std::span(values)));
    return values;
  }

  std::vector<float> start;
  float *a = nullptr, *b = nullptr, *c = nullptr;
  int* flag = nullptr;
  int done = 0;

 private:
  std::vector<Array<float>> arrays_;
};

TEST_F(Adoption, GetsEveryCommandAndTheBitsOfItsOwnLoop) {
  expect_all_identical(adopted([&](cudaStream_t stream) { there_and_back(stream); }),
                       "2 kernels and 0 other nodes; steps ");
  EXPECT_TRUE(std::regex_search(out, std::regex(R"(\nstream +reference( +\S+){4} +2 )")))
      << "launches are counted\n"
      << out;
  ASSERT_TRUE(exits(cli::success, {"graph", "loop"}));
  EXPECT_TRUE(contains(out, "n0_1 [label=\"blend\", shape=box];\n    n0_0 -> n0_1;"));
  ASSERT_TRUE(exits(cli::success, {"sweep", "loop", "--axis", "loop.steps=1,7", "--out", "runs"}));
  ASSERT_EQ(on_host(a), start) << "it leaves the memory as it found it";

  const cuda::Stream stream;
  for (int step = 0; step < 7; ++step) there_and_back(stream.get());
  stream.synchronize();
  const std::vector<float> own = on_host(a);
  EXPECT_EQ(read_all("runs/loop.steps=7.h5", "/state/a"), std::vector<double>(own.begin(), own.end()));
}

using SanitizedAdoption = Adoption;

TEST_F(SanitizedAdoption, ReplayedNodesAndAStopOnTheDevice) {
  Adopted loop = adopted([&](cudaStream_t stream) {
    foreign::blend(stream, a, b, 1);
    cudaMemsetAsync(b + 9, 0, 12, stream);
    cudaMemcpyAsync(c, b, bytes, cudaMemcpyDeviceToDevice, stream);
    foreign::count_to(stream, reinterpret_cast<float*>(flag + 1), 7, flag);
    std::swap(a, b);
  });
  loop.state.push_back(borrow("count", reinterpret_cast<float*>(flag + 1), 1));
  loop.stop = stop_when_set(flag);
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(freezing, "identical +7 steps"));
}

TEST_F(Adoption, PointersMayRotateWithoutAReset) {
  const auto rotate = [&](cudaStream_t stream) {
    foreign::blend(stream, a, b, 1);
    foreign::add_index_in_3d(stream, b);
    foreign::negate_with_thrust(stream, b);
    std::swap(a, b);
    std::swap(b, c);
  };
  expect_all_identical(adopted(rotate), "repeat with period 3");
  expect_resumes({"stream", "graph-update", "graph-step", "graph-while"});
}

TEST_F(Adoption, FirstStepsMayDiffer) {
  expect_all_identical(counting([&](cudaStream_t stream) {
                         if (done < 2) foreign::add_index_in_3d(stream, c);
                         foreign::blend(stream, done % 2 == 0 ? c : b, done % 2 == 0 ? b : c, 1);
                       }),
                       "repeat with period 2 after the first 2");
}

TEST_F(Adoption, CopiesMemsetsLibrariesAndForkedStreams) {
  const cuda::Stream side;
  const cuda::Event fork(cuda::Event::Use::ordering);
  const cuda::Event join(cuda::Event::Use::ordering);
  const Array<std::byte> workspace(Place::device, 1 << 16);
  const std::shared_ptr<float> constant = cuda::pinned<float>(1);
  *constant = 3;
  expect_all_identical(adopted([&](cudaStream_t stream) {
                         cudaEventRecord(fork.get(), stream);
                         side.wait_for(fork);
                         foreign::scan_with_cub(side.get(), a, c, workspace.data(), workspace.size());
                         cudaMemset2DAsync(c + 1, 64, 0, 8, 4, side.get());
                         side.record(join);
                         foreign::blend(stream, a, b, 1);
                         cudaMemsetAsync(b + 9, 0, 12, stream);
                         cudaStreamWaitEvent(stream, join.get());
                         cudaMemcpy2DAsync(b + 32, 128, c, 64, 16, 8, cudaMemcpyDeviceToDevice, stream);
                         cudaMemcpyAsync(b + 5, constant.get(), sizeof(float), cudaMemcpyDefault, stream);
                         cudaMemcpyAsync(a, b, bytes, cudaMemcpyDeviceToDevice, stream);
                       }),
                       "and 5 other nodes");
  ASSERT_TRUE(exits(cli::success, {"graph", "loop"}));
  EXPECT_TRUE(contains(out, "DeviceScanKernel"));
}

TEST_F(Adoption, AGraphOfItsOwnIsFlattened) {
  const cuda::Stream own;
  cudaGraph_t child = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(own.get(), cudaStreamCaptureModeThreadLocal), cudaSuccess);
  there_and_back(own.get());
  ASSERT_EQ(cudaStreamEndCapture(own.get(), &child), cudaSuccess);
  const cuda::OwnedGraph owned(child);
  cudaGraph_t parent = nullptr;
  cudaGraphNode_t node = nullptr;
  ASSERT_EQ(cudaGraphCreate(&parent, 0), cudaSuccess);
  ASSERT_EQ(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child), cudaSuccess);
  cudaGraphNode_t empty = nullptr;
  ASSERT_EQ(cudaGraphAddEmptyNode(&empty, parent, &node, 1), cudaSuccess);
  ASSERT_EQ(cudaGraphAddChildGraphNode(&node, parent, &empty, 1, child), cudaSuccess);
  cuda::KernelReader kernels;
  const Segment flat = cuda::read_graph("own", cuda::OwnedGraph(parent), kernels);
  EXPECT_EQ(flat.edges(), (Edges{{}, {0}, {0, 1}, {2}}));
  EXPECT_EQ(flat.source(), nullptr);
}

TEST_F(Adoption, ClustersAndDependentLaunches) {
  if (current_device().code_capability < 90) GTEST_SKIP() << "it needs compute capability 9.0";
  expect_all_identical(counting([&](cudaStream_t stream) {
                         foreign::add_cluster_size(stream, a, done % 2 == 0 ? 2 : 4);
                         foreign::blend_overlapped(stream, a, b);
                         foreign::blend_overlapped(stream, b, a);
                       }),
                       "repeat with period 2");
}

TEST_F(Adoption, ArgumentsThatVaryAreFollowedOrRefused) {
  Adopted loop = counting([&](cudaStream_t stream) {
    foreign::blend(stream, done % 2 == 0 ? a : b, done % 2 == 0 ? b : a, 0.5F * static_cast<float>(done));
  });
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "step 3 differs from step 1: in 'blend', argument 3 is 1, and was 0"));
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(following, "identical"));
  EXPECT_TRUE(says(freezing, "skipped"));
  hash_after(31, "graph-step", "--force", cli::bad_input);
  EXPECT_TRUE(contains(err, "a replay would freeze it"));
  hash_after(31, "auto");
  hash_after(64, "stream", "--resume", cli::bad_input);
  EXPECT_TRUE(contains(err, "no .seek"));

  loop.seek = [&](std::int64_t step) { done = static_cast<int>(step); };
  program.definitions = {definition_of(loop)};
  expect_resumes({"stream", "graph-node-update"});

  loop.reset = nullptr;
  loop.seek = nullptr;
  EXPECT_TRUE(verifies(cli::bad_input, loop));
  loop.varies = false;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "Give .reset or .seek"));
}

TEST_F(Adoption, ARareChangeIsFound) {
  const std::vector<std::pair<std::function<void(cudaStream_t)>, std::string>> changes{
      {[&](cudaStream_t stream) { there_and_back(stream, done % 50 == 49 ? 2.5F : 1); },
       "argument 3 is 2.5, and was 1"},
      {[&](cudaStream_t stream) { foreign::blend(stream, a, b, 1, done < 49 ? 2 : 4); },
       "the launch is <<<(4, 1, 1), (128, 1, 1), 0>>>"},
      {[&](cudaStream_t stream) {
         there_and_back(stream);
         if (done == 49) foreign::add_index_in_3d(stream, a);
       },
       "it also launches 'add_index'"}};
  for (const auto& [step, complaint] : changes) {
    EXPECT_TRUE(verifies(cli::check_failed, counting(step)));
    EXPECT_TRUE(contains(out, "step 50 differs from step"));
    EXPECT_TRUE(contains(out, complaint));
    EXPECT_TRUE(says(freezing, "skipped"));
    EXPECT_EQ(hash_after(50, "auto"), hash_after(50, "stream"));
  }
}

TEST_F(Adoption, StopsAtTheSameStepUnderEveryStrategy) {
  for (const int last : {1, 12, 13, 14}) {
    Adopted loop = adopted([&](cudaStream_t stream) {
      foreign::blend(stream, a, b, 1);
      foreign::count_to(stream, reinterpret_cast<float*>(flag + 1), static_cast<float>(last), flag);
      std::swap(a, b);
      std::swap(b, c);
    });
    loop.state.push_back(borrow("count", reinterpret_cast<float*>(flag + 1), 1));
    loop.stop = stop_when_set(flag);
    EXPECT_TRUE(verifies(cli::success, loop));
    const std::string steps = std::to_string(last) + " step";
    EXPECT_TRUE(says(freezing, "identical +" + steps));
    EXPECT_TRUE(says(following, "identical +" + steps));
    const std::string unbroken = hash_after(100, "stream");
    hash_after(5, "graph-while");
    EXPECT_EQ(out.find("without meeting its stop condition") != std::string::npos, last > 5) << out;
    for (int again = 0; again < 2; ++again) {
      EXPECT_EQ(hash_after(100, "graph-while", "--resume"), unbroken);
      EXPECT_TRUE(contains(out, "stopped by itself after " + steps));
    }
  }
}

TEST_F(Adoption, StepNumberOnTheDevice) {
  auto* const number = reinterpret_cast<std::int64_t*>(flag);
  Adopted loop = adopted([&](cudaStream_t stream) { foreign::add_step_number(stream, a, number); });
  loop.step_number = number;
  loop.accuracy = {
      {"sum", [&](const FinalState& end) { return end.array<float>("a")[0] - (1 + 119 * 120 / 2.0); }, 0}};
  expect_all_identical(loop, "error 0 after 120 steps");
  expect_resumes({"stream", "graph-while"});
}

TEST_F(Adoption, WhatCannotBeCapturedIsNamedAndStillTimed) {
  const auto after_kernels = [&](const std::function<void(cudaStream_t)>& more) {
    return counting([=, this](cudaStream_t stream) {
      there_and_back(stream);
      foreign::add_index_in_3d(stream, c);
      more(stream);
    });
  };
  // As a program that exits at its first CUDA error, it must never see one.
  const auto check = [](cudaError_t status) { EXPECT_EQ(status, cudaSuccess); };
  float on_stack = 0;
  void* memory = nullptr;
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       check(done % 50 == 49 ? cudaStreamSynchronize(stream) : cudaSuccess);
                     }),
                     {"it calls cudaStreamSynchronize, which waits for the GPU: remove the wait"});
  expect_only_stream(
      after_kernels([&](cudaStream_t) { check(cudaMemcpy(&on_stack, a, 4, cudaMemcpyDefault)); }),
      {"it calls cudaMemcpy, which is not ordered"});
  expect_resumes({"stream"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) { foreign::sum_with_thrust(stream, a); }),
                     {"it calls cudaMalloc, which allocates", "par_nosync"});
  expect_only_stream(after_kernels([&](cudaStream_t) { foreign::add_index_in_3d(nullptr, a); }),
                     {"'add_index', which was launched on the default stream"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       check(cudaMallocAsync(&memory, 64, stream));
                       check(cudaFreeAsync(memory, stream));
                     }),
                     {"allocation node, from cudaMallocAsync"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       cudaMemcpyAsync(c, &on_stack, 4, cudaMemcpyDefault, stream);
                     }),
                     {"from pageable host memory"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       cudaLaunchHostFunc(
                           stream, [](void*) {}, nullptr);
                     }),
                     {"host node"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       if (is_capturing(stream)) throw std::runtime_error("no graphs here");
                     }),
                     {"threw \"no graphs here\", under capture"});
}

TEST_F(Adoption, APinnedBufferThatTheHostRefillsFails) {
  const std::shared_ptr<float> source = cuda::pinned<float>(1);
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         *source = done == 70 ? 2 : 1;
                         cudaMemcpyAsync(c, source.get(), sizeof(float), cudaMemcpyDefault, stream);
                       })));
  EXPECT_TRUE(says(freezing, "skipped"));
  EXPECT_TRUE(contains(out, "refills page-locked memory"));
}

TEST_F(Adoption, AStepThatThrowsIsNamed) {
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         there_and_back(stream);
                         if (done == 3) throw std::out_of_range("no such source");
                       })));
  EXPECT_TRUE(contains(out, "step 4 of 'loop' threw \"no such source\""));
}

TEST_F(Adoption, AnArrayThatIsNotInTheStateIsNoticed) {
  Adopted loop = adopted([&](cudaStream_t stream) {
    foreign::add_index_in_3d(stream, c);
    foreign::blend(stream, c, a, 0);
  });
  loop.state.pop_back();
  // A reset hides it from a restart, but a checkpoint would lack it.
  loop.reset = [&] { cudaMemcpy(c, start.data(), bytes, cudaMemcpyDefault); };
  program.definitions = {definition_of(loop)};
  expect_resumes({"graph-step"});
  EXPECT_TRUE(contains(err, "computing its 31 steps again"));

  loop.reset = nullptr;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "Name every array that carries over in .state"));
  hash_after(10, "stream", "--force", cli::check_failed);
}

TEST_F(Adoption, AStrategyThatLeavesWorkOutIsNotRun) {
  // The host writes this memory in each step, where no capture can see it.
  const std::shared_ptr<std::int64_t> mapped = cuda::pinned<std::int64_t>(1);
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         *mapped = is_capturing(stream) ? 7 : 3;
                         foreign::add_step_number(stream, a, mapped.get());
                       }),
                       {"--strategies", "graph-update"}));
  EXPECT_TRUE(contains(out, "first differs after step 1, from operation 'add_step'"));
  hash_after(10, "graph-update", "--force", cli::check_failed);
  EXPECT_FALSE(std::filesystem::exists("out.h5"));
}

TEST_F(Adoption, AtomicsNeedATolerance) {
  Adopted loop = adopted([&](cudaStream_t stream) { foreign::sum_with_atomics(stream, a); });
  loop.tolerance = Tolerance{1e-3};
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(freezing, "within tolerance"));
  EXPECT_FALSE(contains(out, "identical"));
  EXPECT_TRUE(contains(out, "from itself"));
  EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
}

TEST_F(Adoption, SetupRunsForEachCase) {
  float source = 0;
  Adopted loop{
      .name = "loop", .parameters = {Parameter::text("source", "weak", {"weak", "strong"})}, .steps = 30};
  loop.setup = [&](const Settings& settings, Adopted& own) {
    source = settings.text("source") == "weak" ? 1 : 8;
    own.step = [&](cudaStream_t stream) { there_and_back(stream, source); };
    own.state = {borrow("a", a, foreign::size)};
    own.cost = {1e9};
  };
  program.definitions = {definition_of(loop)};
  EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0", "--axis", "loop.source=weak,strong"}));
  EXPECT_TRUE(contains(out, "of memory"));
  ASSERT_TRUE(exits(cli::success, {"sweep", "loop", "--axis", "loop.source=weak,strong", "--out", "runs"}));
  EXPECT_GT(read_all("runs/loop.source=strong.h5", "/state/a")[0],
            7 * read_all("runs/loop.source=weak.h5", "/state/a")[0]);
}

TEST_F(Adoption, WrongPointersAreRefused) {
  void* small = nullptr;
  ASSERT_EQ(cudaMalloc(&small, bytes), cudaSuccess);
  const std::unique_ptr<void, cudaError_t (*)(void*)> owned(small, cudaFree);
  for (const auto& [array, complaint] :
       {std::pair{borrow("x", start.data(), 4), "is not memory that CUDA has allocated"},
        {borrow("x", static_cast<float*>(nullptr), 4), "is a null pointer"},
        {borrow("x", static_cast<float*>(small), bytes), "in elements, not in bytes"},
        {borrow("x", a, 0), "has no element in 'x'"}}) {
    Adopted loop = adopted([&](cudaStream_t stream) { there_and_back(stream); });
    loop.state = {array};
    EXPECT_TRUE(verifies(cli::bad_input, loop));
    EXPECT_TRUE(contains(err, complaint));
  }
}

TEST_F(Adoption, KernelsInsideLaunchOperationsAreSeen) {
  Definition definition{
      "loop", [&](const Settings&) {
        const StateArray x = borrow("a", a, foreign::size);
        const Array<float> scratch(Place::device, foreign::size);
        const auto both = [=, this](cudaStream_t stream) {
          foreign::blend(stream, a, scratch.data(), 1);
          foreign::blend(stream, scratch.data(), a, 0);
        };
        const Op index = launch("index", [&](cudaStream_t stream) { foreign::add_index_in_3d(stream, a); },
                                {}, {borrow("again", a, foreign::size).range});
        return Solver{{Segment("step", {launch("both", both, {}, {x.range, scratch.range()}), index},
                               Segment::Launch::graphed)},
                      {x}};
      }};
  definition.device_only = true;
  program.definitions = {definition};
  EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
  EXPECT_TRUE(std::regex_search(out, std::regex(R"(\nstream +reference( +\S+){4} +3 )"))) << out;
  EXPECT_TRUE(std::regex_search(out, std::regex(R"(\nstream-replay +identical( +\S+){4} +3 )"))) << out;
  ASSERT_TRUE(exits(cli::success, {"graph", "loop"}));
  EXPECT_TRUE(contains(out, "[label=\"index: add_index\", shape=box];\n    n0_1 -> n0_2;"));
  EXPECT_EQ(on_host(a), start);
}

}  // namespace
}  // namespace lockstep::test

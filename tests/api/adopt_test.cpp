// Programs that Lockstep takes as they are.
#include <regex>

#include <lockstep/capture/nodes.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/adoption.hpp>

namespace lockstep::test {
namespace {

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
  capture::KernelTable kernels;
  const Segment flat = capture::read_graph("own", cuda::OwnedGraph(parent), kernels);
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
    hash_after(5, "graph-while", "--force", last > 5 ? cli::check_failed : cli::success);
    EXPECT_EQ(err.find("without meeting its stop condition") != std::string::npos, last > 5) << err;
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

// What Lockstep finds, and says, when an adopted program cannot be replayed as it is.
#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/tests/support/adoption.hpp>
#include <lockstep/tests/support/debug_info.hpp>

namespace lockstep::test {
namespace {

TEST_F(Adoption, ArgumentsThatVaryAreFollowedOrRefused) {
  Adopted loop = counting([&](cudaStream_t stream) {
    foreign::blend(stream, done % 2 == 0 ? a : b, done % 2 == 0 ? b : a, 0.5F * static_cast<float>(done));
  });
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "step 3 differs from step 1: in 'blend', argument 3 is 1, and was 0"));
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(following, "identical"));
  EXPECT_TRUE(says(updating, "identical"));
  EXPECT_TRUE(says({"stream-replay", "multi-stream", "graph-while"}, "skipped"));
  hash_after(31, "graph-while", "--force", cli::bad_input);
  EXPECT_TRUE(contains(err, "a replay would freeze it"));
  hash_after(31, "auto");
  hash_after(64, "stream", "--resume", cli::bad_input);
  EXPECT_TRUE(contains(err, "no .seek"));

  loop.seek = [&](std::int64_t step) { done = static_cast<int>(step); };
  program.definitions = {definition_of(loop)};
  expect_resumes({"stream", "graph-node-update", "graph-batch"});

  loop.reset = nullptr;
  loop.seek = nullptr;
  EXPECT_TRUE(verifies(cli::bad_input, loop));
  loop.varies = false;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "Give .reset or .seek"));
}

TEST_F(Adoption, CallsThatCannotBeWatchedAreReportedAsSkipped) {
  const Words one_graph{"--strategies", "graph"};
  Adopted loop = adopted([&](cudaStream_t stream) { there_and_back(stream); });
  const auto expect_skipped = [&](const Words& more, const char* reason, int status = cli::success) {
    EXPECT_TRUE(verifies(status, loop, more));
    EXPECT_TRUE(says({"CUDA calls"}, "skipped"));
    EXPECT_TRUE(contains(out, reason));
  };
  EXPECT_TRUE(verifies(cli::success, loop, one_graph));
  EXPECT_FALSE(contains(out, "CUDA calls"));
  loop.steps = 1;
  loop.reset = [] {};
  expect_skipped(one_graph, "too few steps");

  loop.steps = 120;
  const capture::CallWatch profiler;
  expect_skipped(one_graph, "another tool holds CUPTI");
  loop.step = [&](cudaStream_t stream) {  // which cannot be captured
    void* memory = nullptr;
    there_and_back(stream);
    cudaMallocAsync(&memory, 64, stream);
    cudaFreeAsync(memory, stream);
  };
  expect_skipped({}, "another tool holds CUPTI", cli::check_failed);
}

TEST_F(Adoption, ARareChangeIsFound) {
  const std::vector<std::pair<std::function<void(cudaStream_t)>, std::string>> changes{
      {[&](cudaStream_t stream) { there_and_back(stream, done == 49 ? 2.5F : 1); },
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
                     {"step 50 cannot be captured: it calls cudaStreamSynchronize, which waits for the GPU: "
                      "remove the wait"});
  expect_only_stream(after_kernels([&](cudaStream_t stream) {
                       check(done == 0 ? cudaStreamSynchronize(stream) : cudaSuccess);
                     }),
                     {"it calls cudaStreamSynchronize"});
  expect_only_stream(
      after_kernels([&](cudaStream_t) { check(cudaMemcpy(&on_stack, a, 4, cudaMemcpyDefault)); }),
      {"it calls cudaMemcpy for 4 B", "which is not ordered"});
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

TEST_F(Adoption, AFaultyCallIsNamedWithItsFileAndLine) {
  int line = 0;
  EXPECT_TRUE(verifies(cli::check_failed, counting([&](cudaStream_t stream) {
                         there_and_back(stream);
                         line = debug_info::wait_for(stream);
                       })));
  EXPECT_TRUE(contains(out, "it calls cudaStreamSynchronize"));
  EXPECT_TRUE(contains(out, fmt::format("(the call is at debug_info.cpp:{})", line)));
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

}  // namespace
}  // namespace lockstep::test

// Correct programs that are awkward to capture.
#include <thread>

#include <gtest/gtest-spi.h>

#include <lockstep/api/gtest.hpp>
#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/tests/support/adoption.hpp>

namespace lockstep::test {
namespace {

using RealLoops = Adoption;

TEST_F(RealLoops, ARareStepThatRepeatsKeepsEveryGraph) {
  for (const int period : {10, 50}) {
    Adopted loop = counting([&](cudaStream_t stream) {
      foreign::blend(stream, done % 2 == 0 ? a : b, done % 2 == 0 ? b : a, 1);
      if (done % period == period - 1) foreign::add_index_in_3d(stream, a);
    });
    expect_all_identical(loop, fmt::format("repeat with period {}", period));
    EXPECT_TRUE(contains(out, "In plain CUDA it needs 3 graphs; or 2 graphs, with an update"));
    loop.period = period;
    EXPECT_TRUE(verifies(cli::success, loop));
    expect_resumes({"stream", "graph-batch", "graph-while"});
    loop.period = period + 1;
    EXPECT_TRUE(verifies(cli::check_failed, loop));
    EXPECT_TRUE(contains(out, "it promises a period of"));
  }
}

TEST_F(RealLoops, ALongPeriodNeedsNoReset) {
  Adopted loop =
      counting([&](cudaStream_t stream) { there_and_back(stream, static_cast<float>(done % 40)); });
  loop.reset = nullptr;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(contains(out, "repeat with period 40"));
  EXPECT_TRUE(says(updating, "identical"));
}

TEST_F(RealLoops, AShorterLastStepMustBeDeclaredAndIsThenPatchedIn) {
  Adopted loop = counting([&](cudaStream_t stream) {
    there_and_back(stream, done == 119 ? 0.5F : 1);
    if (done % 10 == 9) foreign::add_index_in_3d(stream, a);
  });
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(says({"captures"}, "VARIES"));
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::success, loop));
  EXPECT_TRUE(says(updating, "identical"));
  const std::string right = hash_after(120, "stream");
  for (const std::string& strategy : updating) EXPECT_EQ(hash_after(120, strategy), right) << strategy;
  EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
  EXPECT_TRUE(contains(out, "In plain CUDA it needs 2 graphs, with an update before each launch."));
}

TEST_F(RealLoops, ThePerThreadStreamIsGivenOrForked) {
  const cuda::Event event(cuda::Event::Use::ordering);
  const auto hand_over = [&](cudaStream_t from, cudaStream_t to) {
    cudaEventRecord(event.get(), from);
    cudaStreamWaitEvent(to, event.get());
  };
  expect_all_identical(adopted([&](cudaStream_t stream) {
                         hand_over(stream, cudaStreamPerThread);
                         there_and_back(cudaStreamPerThread);
                         hand_over(cudaStreamPerThread, stream);
                       }),
                       "2 kernels");

  Adopted loop = adopted([&](cudaStream_t stream) {
    cudaMemsetAsync(a + 9, 0, 12, cudaStreamPerThread);
    there_and_back(stream);
  });
  loop.has_per_thread_stream = true;
  expect_all_identical(loop, "2 kernels and 1 other node");
}

TEST_F(RealLoops, TheLimitOfSharedMemoryMayBeSetBeforeEachLaunch) {
  expect_all_identical(adopted([&](cudaStream_t stream) {
                         for (const int shared_bytes : {60'000, 4096})
                           foreign::reverse_in_shared(stream, a, shared_bytes);
                       }),
                       "2 kernels");
}

TEST_F(RealLoops, SeveralThreadsMayLaunch) {
  const std::array<cuda::Stream, 3> sides;
  const cuda::Event event(cuda::Event::Use::ordering);
  expect_all_identical(counting([&](cudaStream_t stream) {
                         cudaEventRecord(event.get(), stream);
                         for (const cuda::Stream& side : sides) side.wait_for(event);
                         {
                           const std::array arrays{a, b, c};
                           std::vector<std::jthread> threads;
                           for (std::size_t i = 0; i < sides.size(); ++i) {
                             threads.emplace_back([&, i] {
                               foreign::add_index_in_3d(sides.at(i).get(), arrays.at(i));
                               foreign::negate_with_thrust(sides.at(i).get(), arrays.at(i));
                             });
                           }
                         }
                         for (const cuda::Stream& side : sides) {
                           side.record(event);
                           cudaStreamWaitEvent(stream, event.get());
                         }
                       }),
                       "repeat with period 1");
}

TEST_F(RealLoops, WhatAWhileNodeCannotHoldOnlySkipsIt) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
  ASSERT_EQ(cudaMallocArray(&array, &format, 64, 8), cudaSuccess);
  const cuda::Owned<cudaArray_t, cudaFreeArray> owned(array);
  for (const bool is_nested : {false, true}) {
    EXPECT_TRUE(
        verifies(cli::success, adopted([&](cudaStream_t stream) {
                   there_and_back(stream);
                   if (is_nested) return foreign::launch_from_the_device(stream, a);
                   cudaMemcpy2DToArrayAsync(array, 0, 0, a, 256, 256, 8, cudaMemcpyDeviceToDevice, stream);
                   cudaMemcpy2DFromArrayAsync(c, 256, array, 0, 0, 256, 8, cudaMemcpyDeviceToDevice, stream);
                 })));
    EXPECT_TRUE(says(updating, "identical"));
    EXPECT_TRUE(says({"graph-while"}, "skipped"));
    EXPECT_EQ(hash_after(30, "auto"), hash_after(30, "stream"));
  }
}

TEST_F(RealLoops, CallsThatBreakACaptureAreNamedBeforeAny) {
  const cuda::Event timer(cuda::Event::Use::timing);
  Counters uncounted;
  const cuda::OwnedExec own = cuda::instantiate(cuda::empty_graph().get(), uncounted);
  void* managed = nullptr;
  ASSERT_EQ(cudaMallocManaged(&managed, bytes), cudaSuccess);
  const cuda::Owned<void*, cudaFree> owned(managed);
  const std::vector<std::pair<const char*, std::function<cudaError_t(cudaStream_t)>>> calls {
    {"cudaGraphLaunch", [&](cudaStream_t stream) { return cudaGraphLaunch(own.get(), stream); }},
        {"cudaEventQuery", [&](cudaStream_t) { return cudaEventQuery(timer.get()); }},
        {"cudaMemset2DAsync", [&](cudaStream_t) { return cudaMemset2DAsync(c, 64, 0, 8, 4); }},
        {"cudaMemcpyToSymbolAsync", [&](cudaStream_t) { return foreign::copy_to_variable(nullptr, a); }},
        {"on the default stream",
         [&](cudaStream_t) { return foreign::increment_cooperatively(nullptr, c), cudaGetLastError(); }},
#if CUDART_VERSION >= 13000
        {"cudaMemPrefetchAsync",
         [&](cudaStream_t stream) {
           return cudaMemPrefetchAsync(managed, bytes, {cudaMemLocationTypeDevice}, 0, stream);
         }},
        {"cudaMemcpyBatchAsync", [&](cudaStream_t stream) {
           std::size_t size = bytes, first = 0;
           cudaMemcpyAttributes attributes{.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
           const void* from = a;
           return cudaMemcpyBatchAsync(&managed, &from, &size, 1, &attributes, &first, 1, stream);
         }},
#endif
  };
  for (const auto& call : calls) {
    expect_only_stream(counting([&](cudaStream_t stream) {
                         there_and_back(stream);
                         EXPECT_EQ(call.second(stream), cudaSuccess) << call.first;
                       }),
                       {call.first});
  }
}

TEST_F(RealLoops, TheWaitOfAnotherThreadIsNamed) {
  expect_only_stream(counting([&](cudaStream_t stream) {
                       there_and_back(stream);
                       std::thread([&] { EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess); }).join();
                     }),
                     {"has a thread that calls cuStreamSynchronize"});
}

TEST_F(RealLoops, EveryAttributeTravels) {
  if (current_device().code_capability < 90) GTEST_SKIP() << "it needs compute capability 9.0";
  const capture::UserStream stream;
  const auto step = [&](unsigned carveout, int priority) {
    return stream.capture("step", [&] {
      foreign::launch_with_attributes(stream.get().get(), a, carveout, priority);
      foreign::blend_overlapped(stream.get().get(), a, b);
    });
  };
  const Segment captured = step(25, -1);
  EXPECT_FALSE(captured.same_form(step(25, 0)));
  EXPECT_EQ(captured.same_form(step(50, -1)), CUDART_VERSION < 12050);
  Counters uncounted;
  const cuda::Graph rebuilt(captured.with_ops(captured.ops()), uncounted);
  EXPECT_TRUE(stream.read("step", rebuilt.get()) == captured);
  EXPECT_TRUE(capture::flatten(rebuilt.get()).at(1).starts_early);
}

TEST_F(RealLoops, EachArrayMayHaveItsOwnTolerance) {
  float noise = 0;
  Adopted loop = adopted([&](cudaStream_t stream) {
    foreign::blend(stream, c, a, 1 + noise);
    foreign::blend(stream, c, b, 1);
  });
  int runs = 0;
  loop.reset = [&] { noise = 0x1p-22F * static_cast<float>(++runs % 5); };
  loop.varies = true;
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  EXPECT_TRUE(contains(out, "try borrow(\"a\", ...).within({.absolute = "));
  EXPECT_FALSE(contains(out, "borrow(\"b\""));
  loop.state[1] = loop.state[1].within({.absolute = 1e-5});
  EXPECT_TRUE(verifies(cli::check_failed, loop));
  loop.state[0] = loop.state[0].within({.absolute = 1e-5});
  EXPECT_TRUE(verifies(cli::success, loop));
}

TEST_F(RealLoops, OneLineChecksAStepInGoogleTest) {
  LOCKSTEP_EXPECT_VERIFIED(adopted([&](cudaStream_t stream) { there_and_back(stream); }));
  const auto frozen = [&] {
    LOCKSTEP_EXPECT_VERIFIED(
        counting([&](cudaStream_t stream) { there_and_back(stream, static_cast<float>(done)); }));
  };
  EXPECT_NONFATAL_FAILURE(frozen(), "'loop' fails:\nVARIES (captures): step 2 differs from step 1");
  EXPECT_EQ(on_host(a), start);
}

}  // namespace
}  // namespace lockstep::test

// An adopted step inside its own program. No test depends on which strategy is the fastest.
#include <thread>

#include <lockstep/api/embedded.hpp>
#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/tests/support/adoption.hpp>

namespace lockstep::test {
namespace {

class EmbeddedLoop : public Adoption {
 protected:
  void SetUp() override {
    Adoption::SetUp();
    setenv("LOCKSTEP_CACHE_DIR", "cache", 1);
    if (IsSkipped() || HasFailure()) return;
    arrays_ = {a, b, c};
    stream = (own_stream_ = cuda::new_stream(cudaStreamDefault)).get();
  }

  /// Like a program that exits at its first CUDA error, and needs no way back to step 0.
  Adopted checked(const std::function<void(cudaStream_t)>& step) {
    return adopted([this, step](cudaStream_t given) {
      // The status hides a capture that may be cut, but the id gives it away.
      cudaStreamCaptureStatus status{};
      unsigned long long capture = 0;
      cudaStreamGetCaptureInfo(given, &status, &capture);
      captured_calls += capture != 0 ? 1 : 0;
      step(given);
      EXPECT_EQ(cudaGetLastError(), cudaSuccess) << "in step " << done;
      ++done;
      ++calls;
    });
  }

  /// A rare step, a swap, and with a `rate` a time.
  void swapping(cudaStream_t given, float rate) {
    foreign::blend(given, a, b, 1 + rate * static_cast<float>(done));
    if (done % 10 == 9) foreign::add_index_in_3d(given, b);
    foreign::blend(given, b, c, 0);
    std::swap(a, c);
  }

  /// What the program sees between calls of many lengths. It writes to its arrays there too.
  std::vector<float> output_of(const std::function<std::int64_t(int)>& advance) {
    std::tie(a, b, c) = std::tuple_cat(arrays_);
    for (float* array : arrays_)
      device_memory::upload(reinterpret_cast<std::byte*>(array), std::as_bytes(std::span(start)));
    done = calls = captured_calls = 0;
    std::vector<float> output;
    for (int frame = 0; frame < frames; ++frame) {
      cudaMemsetAsync(flag, 0, 2 * sizeof(int), stream);
      output.push_back(static_cast<float>(advance(frame % 5 == 4 ? frame % 7 : 99 + frame % 3)));
      synchronize(stream);
      for (const float* array : {a, b, c}) std::ranges::copy(on_host(array), std::back_inserter(output));
      foreign::add_index_in_3d(stream, a);
    }
    synchronize(stream);
    return output;
  }

  /// Returns the strategy that it has ended with.
  std::string expect_same_output(const Adopted& loop, const std::string& strategy) {
    SCOPED_TRACE(strategy);
    const std::vector<float> expected = output_of([&](int steps) {
      int taken = 0, stop = 0;
      for (; taken < steps && stop == 0; ++taken) {
        loop.step(stream);
        if (loop.stop) cudaMemcpy(&stop, flag, sizeof stop, cudaMemcpyDeviceToHost);
      }
      return taken;
    });
    own_calls = calls;
    notes.clear();
    Embedded fast(loop,
                  {.strategy = strategy, .note = [&](const std::string& note) { notes.push_back(note); }});
    fast.warm_up();
    EXPECT_EQ(calls, own_calls);
    EXPECT_TRUE(output_of([&](int steps) { return fast.enqueue(stream, steps); }) == expected);
    if (loop.period == 0) {
      EXPECT_EQ(calls, own_calls);
    }
    return fast.strategy();
  }

  void expect_graphs(const Adopted& loop, const std::string& strategy) {
    EXPECT_EQ(expect_same_output(loop, strategy), strategy);
    EXPECT_EQ(notes, Words());
    if (loop.period == 0) {
      EXPECT_GT(captured_calls, own_calls - 20);
    }
  }
  void expect_one_note(const std::string& part) {
    ASSERT_EQ(notes.size(), 1) << part;
    EXPECT_TRUE(contains(notes[0], part));
  }
  /// It sets the flag after 37 steps of a call.
  void count_to_stop(cudaStream_t given) const {
    foreign::count_to(given, reinterpret_cast<float*>(flag + 1), 37, flag);
  }
  Adopted with_stop(Adopted loop) const {
    loop.state.push_back(borrow("count", flag + 1, 1));
    loop.stop = stop_when_set(flag);
    return loop;
  }

  cudaStream_t stream = nullptr;
  int frames = 10, calls = 0, own_calls = 0, captured_calls = 0;
  Words notes;

 private:
  std::array<float*, 3> arrays_{};
  std::shared_ptr<CUstream_st> own_stream_;
};

TEST_F(EmbeddedLoop, FollowsATimeAndARareStepOnAnyStream) {
  const Adopted loop = checked([&](cudaStream_t given) { swapping(given, 0.01F); });
  for (cudaStream_t one : {stream, cudaStream_t{}, cudaStreamPerThread}) {
    stream = one;
    for (const char* strategy : {"graph-batch", "graph-step"}) expect_graphs(loop, strategy);
  }
  EXPECT_EQ(expect_same_output(loop, "stream"), "stream");
  EXPECT_EQ(captured_calls, 0);
}

TEST_F(EmbeddedLoop, KernelsWithoutPtxAreNotFusedAndLoseNoStep) {
  EXPECT_EQ(expect_same_output(checked([&](cudaStream_t given) { swapping(given, 0.01F); }), "fused-jit"),
            "graph-batch");
  expect_one_note("fused-jit is not used: none of its kernels can be fused");
}

TEST_F(EmbeddedLoop, ChoosesAndRemembers) {
  frames = 40;
  for (const int period : {0, 10}) {
    Adopted loop = checked([&](cudaStream_t given) { swapping(given, period == 0 ? 0.01F : 0); });
    loop.period = period;
    const std::string choice = expect_same_output(loop, "auto");
    EXPECT_NE(choice, "auto");
    EXPECT_EQ(notes, Words());
    Embedded again(loop);
    again.enqueue(stream, 99);
    EXPECT_EQ(again.strategy(), choice);
    synchronize(stream);
    std::filesystem::remove_all("cache");
    Embedded anew(loop);
    anew.enqueue(stream, 99);
    EXPECT_EQ(anew.strategy(), "auto");
    synchronize(stream);
  }
}

TEST_F(EmbeddedLoop, ARareCallThatNoGraphHoldsFindsItsStreamAsItWouldHave) {
  float on_stack = 0;
  void* memory = nullptr;
  const cuda::Event timer(cuda::Event::Use::timing);
  const std::vector<std::pair<const char*, std::function<void(cudaStream_t)>>> rare_calls{
      {"cuMemcpyDtoH",
       [&](cudaStream_t) { cudaMemcpy(&on_stack, b, sizeof(float), cudaMemcpyDeviceToHost); }},
      {"with pageable memory",
       [&](cudaStream_t given) {
         on_stack = static_cast<float>(done);
         cudaMemcpyAsync(b, &on_stack, sizeof(float), cudaMemcpyDefault, given);
       }},
      {"cuMemAlloc", [&](cudaStream_t given) { on_stack = foreign::sum_with_thrust(given, b); }},
      {"cuMemAllocAsync",
       [&](cudaStream_t given) {
         cudaMallocAsync(&memory, 64, given);
         cudaFreeAsync(memory, given);
       }},
      {"neither the given one", [&](cudaStream_t) { foreign::add_index_in_3d(nullptr, b); }},
      {"that the host reads", [&](cudaStream_t given) { cudaEventRecord(timer.get(), given); }},
      {"has a thread that calls",
       [&](cudaStream_t) { std::thread([] { EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess); }).join(); }}};
  for (const auto& rare : rare_calls) {
    const Adopted loop = checked([&](cudaStream_t given) {
      if (done == 0) on_stack = 0;
      foreign::blend(given, a, b, 1);
      if (done % 130 == 129) rare.second(given);
      foreign::blend(given, b, a, on_stack / 4096);
    });
    EXPECT_EQ(expect_same_output(loop, "graph-batch"), "graph-batch");
    expect_one_note(rare.first);
  }
}

TEST_F(EmbeddedLoop, TheDefaultStreamStillOrdersTheRestOfACutStep) {
  cudaStream_t blocking = std::exchange(stream, nullptr);
  const std::shared_ptr<float> seen = cuda::pinned<float>(1);
  const Adopted loop = checked([&](cudaStream_t given) {
    there_and_back(given, done < 50 ? 1 : *seen / 4096);
    if (done % 50 != 49) return;
    cudaMemcpyAsync(seen.get(), a, sizeof(float), cudaMemcpyDefault, given);
    cudaStreamSynchronize(given);
    foreign::dawdle(blocking, flag, 200'000, 200'000);
    foreign::blend(blocking, a, c, *seen);
    foreign::blend(given, c, a, 0);
  });
  EXPECT_EQ(expect_same_output(loop, "graph-batch"), "graph-batch");
}

TEST_F(EmbeddedLoop, ASecondThreadDoesNotBreakACaptureOfThePerThreadStream) {
  stream = cudaStreamPerThread;
  const cuda::Stream other;
  const std::jthread poller([&](const std::stop_token& token) {
    for (; !token.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      EXPECT_EQ(cudaStreamQuery(other.get()), cudaSuccess);
  });
  expect_same_output(checked([&](cudaStream_t given) { swapping(given, 0.01F); }), "graph-batch");
}

TEST_F(EmbeddedLoop, ALaunchThatFailsLosesNoStep) {
  expect_graphs(checked([&](cudaStream_t given) {
                  swapping(given, 0.01F);
                  if (done % 130 != 129) return;
                  foreign::blend(given, a, b, 1, 2 * foreign::size);  // of no threads
                  EXPECT_NE(cudaGetLastError(), cudaSuccess);
                }),
                "graph-batch");
}

TEST_F(EmbeddedLoop, AStepThatCannotBeCapturedRunsAsItIsAndSaysWhyOnce) {
  Adopted loop = checked([&](cudaStream_t given) {
    swapping(given, 0);
    cudaStreamSynchronize(given);
  });
  for (const int period : {0, 10}) {
    loop.period = period;
    EXPECT_EQ(expect_same_output(loop, "auto"), "stream");
    expect_one_note("calls cuStreamSynchronize");
  }
  const capture::CallWatch profiler;
  EXPECT_EQ(expect_same_output(checked([&](cudaStream_t given) { swapping(given, 0); }), "auto"), "stream");
  expect_one_note("another tool holds CUPTI");
}

TEST_F(EmbeddedLoop, OtherStreamsKeepTheirOrder) {
  const cuda::Stream side;
  const cuda::Event event(cuda::Event::Use::ordering);
  Adopted loop = checked([&](cudaStream_t given) {
    cudaEventRecord(event.get(), given);
    side.wait_for(event);
    foreign::blend(side.get(), a, b, 1);
    if (done == 500) side.synchronize();
    foreign::blend(given, a, c, 2);
    side.record(event);
    cudaStreamWaitEvent(given, event.get());
    foreign::blend(given, b, a, 0);
  });
  EXPECT_EQ(expect_same_output(loop, "graph-batch"), "graph-batch");
  expect_one_note("step 501 calls cuStreamSynchronize");
  loop.period = 1;
  expect_graphs(loop, "graph-batch");
}

TEST_F(EmbeddedLoop, HostMemoryIsReadInItsOwnStep) {
  const std::shared_ptr<std::int64_t> mapped = cuda::pinned<std::int64_t>(1);
  const Adopted loop = with_stop(checked([&](cudaStream_t given) {
    *mapped = done;
    foreign::add_step_number(given, a, mapped.get());
    count_to_stop(given);
  }));
  expect_graphs(loop, "graph-step");
  EXPECT_EQ(expect_same_output(
                checked([&](cudaStream_t given) { foreign::add_step_number(given, a, mapped.get()); }),
                "graph-batch"),
            "graph-step");
}

TEST_F(EmbeddedLoop, AnInnerSolveIsCalledAsOftenAsByItsOwnLoop) {
  frames = 60;
  Adopted loop = with_stop(checked([&](cudaStream_t given) {
    swapping(given, 0.01F);
    count_to_stop(given);
  }));
  expect_graphs(loop, "graph-step");
  expect_same_output(loop, "auto");
  Embedded fast(loop);
  cudaMemsetAsync(flag, 0, 2 * sizeof(int), stream);
  EXPECT_EQ(fast.enqueue(stream, 36), 36);
  EXPECT_FALSE(fast.stopped());
  EXPECT_EQ(fast.enqueue(stream, 9), 1);
  EXPECT_TRUE(fast.stopped());
}

TEST_F(EmbeddedLoop, WithAPeriodTheStepIsCalledOnlyToKeepItsPhase) {
  for (const bool stops : {false, true}) {
    Adopted loop = checked([&](cudaStream_t given) {
      foreign::blend(given, a, b, 1);
      foreign::add_from_struct(given, b, 1, static_cast<char>(done));
      if (stops) count_to_stop(given);
      std::swap(a, b);
    });
    loop.period = 2;
    for (const char* strategy :
         {"graph-batch", "graph-while", "graph-step", "graph-parallel", "stream-replay"}) {
      expect_graphs(stops ? with_stop(loop) : loop, strategy);
      EXPECT_LT(calls, 30 + frames);
    }
  }
  Adopted loop = checked([&](cudaStream_t given) { swapping(given, 0); });
  loop.period = 50;
  stream = nullptr;
  expect_graphs(loop, "graph-batch");
}

TEST_F(EmbeddedLoop, APeriodThatIsBrokenAtOnceFreezesNothing) {
  for (const bool in_a_struct : {false, true}) {
    Adopted loop = checked([&](cudaStream_t given) {
      in_a_struct ? foreign::add_from_struct(given, a, done, 0)
                  : there_and_back(given, static_cast<float>(done));
    });
    loop.period = 1;
    expect_same_output(loop, "auto");
    expect_one_note("breaks its period of 1");
    EXPECT_EQ(calls, own_calls);
  }
}

TEST_F(EmbeddedLoop, TheCheckLeavesNoTraceInMemoryThatTheStateForgets) {
  Adopted loop = checked([&](cudaStream_t given) {
    there_and_back(given);
    foreign::add_index_in_3d(given, c);
  });
  loop.state.pop_back();
  expect_graphs(loop, "graph-batch");
  const std::jthread bystander([](const std::stop_token& token) {
    while (!token.stop_requested()) std::this_thread::yield();
  });
  expect_graphs(loop, "graph-batch");
}

TEST_F(EmbeddedLoop, TheCheckOfAProgramWithOneThreadRestoresItsVariablesToo) {
  const int before = foreign::hidden_count();
  Embedded fast(checked([&](cudaStream_t given) {
                  EXPECT_FALSE(is_capturing(given));
                  foreign::count_in_a_variable(given, a);
                }),
                {.strategy = "graph-batch"});
  fast.enqueue(stream, 200);
  EXPECT_EQ(fast.strategy(), "graph-batch");
  EXPECT_EQ(foreign::hidden_count(), before + 200);
}

TEST_F(EmbeddedLoop, AGraphThatDiffersIsNotUsed) {
  const cuda::Stream side;
  const cuda::Event event(cuda::Event::Use::ordering);
  Embedded fast(checked([&](cudaStream_t given) {  // its two branches race
                  cudaEventRecord(event.get(), given);
                  side.wait_for(event);
                  foreign::dawdle(side.get(), flag, 1'000'000, 1'000'000);
                  foreign::blend(side.get(), a, b, 1);
                  side.record(event);
                  foreign::blend(given, b, c, 0);
                  cudaStreamWaitEvent(given, event.get());
                  foreign::add_index_in_3d(given, a);
                }),
                {.strategy = "graph-batch", .note = [&](const std::string& note) { notes.push_back(note); }});
  fast.enqueue(stream, 60);
  synchronize(stream);
  EXPECT_EQ(fast.strategy(), "stream");
  expect_one_note("its graph differs from its launches at c");
}

TEST_F(EmbeddedLoop, WhatAStepThrowsArrivesAfterAllEarlierWork) {
  Adopted loop = checked([&](cudaStream_t given) {
    foreign::count_to(given, a, 0, flag);
    if (done == 205) throw std::out_of_range("no such source");
  });
  auto* const number = reinterpret_cast<std::int64_t*>(c);
  loop.step_number = number;
  Embedded fast(loop, {.strategy = "graph-batch"});
  EXPECT_THROW(fast.enqueue(stream, 300), std::out_of_range);
  synchronize(stream);
  EXPECT_EQ(on_host(a)[0], start[0] + 206);
  EXPECT_EQ(std::bit_cast<int>(on_host(c)[0]), 205);
}

TEST_F(EmbeddedLoop, MayOutliveAResetOfTheDevice) {
  const auto run_and_reset = [](std::int64_t period) {
    float *from = nullptr, *to = nullptr;
    for (float** array : {&from, &to}) {
      cudaMalloc(reinterpret_cast<void**>(array), bytes);
      cudaMemset(*array, 0, bytes);
    }
    Adopted loop{"loop",
                 [=](cudaStream_t given) { foreign::blend(given, from, to, 1); },
                 {borrow("from", from, foreign::size), borrow("to", to, foreign::size)}};
    loop.period = period;
    Embedded fast(loop, {.strategy = "graph-batch"});
    fast.enqueue(nullptr, 300);
    return cudaDeviceSynchronize() == cudaSuccess && fast.strategy() == "graph-batch" &&
           cudaDeviceReset() == cudaSuccess;
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a process of its own
  EXPECT_EXIT(std::exit(run_and_reset(0) && run_and_reset(1) && run_and_reset(0) ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

TEST_F(EmbeddedLoop, RefusesBadInput) {
  const Adopted loop = checked([&](cudaStream_t given) { there_and_back(given); });
  EXPECT_THROW(Embedded(loop, {.strategy = "graph-while"}), InputError);
  EXPECT_THROW(Embedded(loop).enqueue(stream, -1), InputError);
  EXPECT_THROW(Embedded(Adopted{"idle", nullptr, loop.state}), InputError);
  EXPECT_EQ(calls, 0);
}

}  // namespace
}  // namespace lockstep::test

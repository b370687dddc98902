// Capture by the caller.
#include <lockstep/api/embedded.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/tests/support/gpu.hpp>

namespace lockstep::test {
namespace {

using Cause = CaptureNotSupported::Cause;
using Capture = SubjectTest;

/// Two independent sums into scratch, then one that joins them.
Definition mixing(bool capturable = true) {
  const auto build = [=](const Settings& settings) {
    const State x(settings.place(), std::vector<double>(3000, 1.0));
    const State y(settings.place(), std::vector<double>(3000, 0.3));
    const State a(settings.place(), x.layout);
    const State b(settings.place(), x.layout);
    odeint::Recorder recorder;
    for (const odeint::StageSum& sum : {odeint::StageSum{a, {x, y}, {0.9, 0.1}},
                                        {b, {x, y}, {-0.1, 1.01}},
                                        {x, {a, b}, {1.0, 0.01}},
                                        {y, {b}, {1.0}}})
      recorder.add(sum);
    recorder.add(Op{"opaque", Call({[](cudaStream_t) {}, nullptr, capturable})});
    const Plan plan = recorder.take();
    return Solver{{merge({&plan, 1})}, {{"x", x.values}, {"y", y.values}}};
  };
  return {"mixing", build};
}

/// Captures `work` in the strictest mode, in which any allocation or wait spoils the capture.
cuda::OwnedGraph captured(const cuda::Stream& stream, const std::function<void()>& work) {
  LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  work();
  cudaGraph_t graph = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaStreamEndCapture(stream.get(), &graph));
  return cuda::OwnedGraph(graph);
}

Fields after_plain_steps(int steps, const char* strategy = "stream") {
  const cuda::Stream stream;
  Embedded solver(mixing(), {}, strategy);
  for (int step = 0; step < steps; ++step) solver.enqueue(stream.get());
  stream.synchronize();
  return solver.state();
}

TEST_F(Capture, HundredReplaysGiveTheBitsOfHundredPlainSteps) {
  ASSERT_TRUE(first_difference(after_plain_steps(100), after_plain_steps(101)));
  for (const char* strategy : {"stream", "stream-pdl", "multi-stream", "fused-jit"}) {
    if (Registry().find(strategy).unavailable) continue;
    for (const bool own_workspace : {false, true}) {
      SCOPED_TRACE(strategy);
      const cuda::Stream stream;
      const Array<std::byte> workspace(Place::device, 100'000);
      const Array<double> copy(Place::device, 3000);
      Embedded solver(mixing(), {}, strategy);
      solver.enqueue(stream.get());
      stream.synchronize();
      if (own_workspace) solver.set_workspace(workspace.data() + 8, solver.workspace_bytes());
      solver.warm_up();

      const auto copy_out = [&] {
        LOCKSTEP_CUDA_CHECK(
            cudaMemcpyAsync(copy.data(), solver.data("x"), 24'000, cudaMemcpyDeviceToDevice, stream.get()));
      };
      const cuda::OwnedGraph graph = captured(stream, [&] {
        copy_out();
        solver.enqueue(stream.get());
        copy_out();
      });
      EXPECT_TRUE(same_bits(after_plain_steps(1), solver.state())) << "warming up and capturing take no step";
      Counters unused;
      const cuda::OwnedExec exec = cuda::instantiate(graph.get(), unused);
      for (int replay = 0; replay < 100; ++replay)
        LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec.get(), stream.get()));
      std::vector<double> seen(3000);
      stream.read(copy.range(), std::as_writable_bytes(std::span(seen)));
      EXPECT_TRUE(same_bits(after_plain_steps(101), solver.state()));
      EXPECT_EQ(seen, solver.state()[0].rows[0].values) << "the caller's next node waits for the step";
      stream.read(workspace.range(1024, 24'000), std::as_writable_bytes(std::span(seen)));
      EXPECT_EQ(std::isfinite(seen[0]), own_workspace) << "the opaque call might read the scratch";
    }
  }
}

TEST_F(Capture, RefusalNamesItsCauseAndLeavesTheCaptureValid) {
  const cuda::Stream stream;
  const Array<double> marker(Place::device, 32);
  const auto expect_refused = [&](Embedded& solver, Cause cause, const char* words) {
    const cuda::OwnedGraph graph = captured(stream, [&] {
      try {
        solver.enqueue(stream.get());
        ADD_FAILURE() << "it was not refused: " << words;
      } catch (const CaptureNotSupported& refusal) {
        EXPECT_EQ(refusal.cause(), cause);
        EXPECT_TRUE(contains(refusal.what(), words));
      }
      LOCKSTEP_CUDA_CHECK(cudaMemsetAsync(marker.data(), 0, 8, stream.get()));
    });
    EXPECT_EQ(cuda::nodes_of(graph.get()).size(), 1U);
  };
  Embedded solver(mixing());
  expect_refused(solver, Cause::not_warmed_up, "warm_up()");
  solver.warm_up();
  solver.set_workspace(marker.data(), 256);
  expect_refused(solver, Cause::workspace_too_small, "would have to grow from 256");
  EXPECT_THROW(solver.warm_up(), CaptureNotSupported);

  Embedded opaque(mixing(false));
  opaque.warm_up();
  expect_refused(opaque, Cause::operation_not_capturable, "'opaque'");
  for (const StrategyKind& kind : fine_kinds()) {
    if (!kind.name.starts_with("graph")) continue;
    Embedded graphed(mixing(), {}, kind.name);
    graphed.warm_up();
    expect_refused(graphed, Cause::strategy_makes_graphs, kind.name.c_str());
    EXPECT_TRUE(same_bits(after_plain_steps(5), after_plain_steps(5, kind.name.c_str())))
        << "outside a capture it works";
  }
  EXPECT_THROW(Embedded(mixing(), {}, "cpu"), NotSupported);
}

}  // namespace
}  // namespace lockstep::test

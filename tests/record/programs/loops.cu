// Loops as people write them, and the ways in which a process can end.
#include <chrono>
#include <csignal>
#include <thread>

#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "histogram.cuh"
#include "plain.cuh"
#include "stencil.cuh"

namespace {

__global__ void sample(const float* values, float* result, long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) continue;
  *result = values[7];
}

__global__ void probe(const float* values, float* sum) { *sum += values[3]; }

void compute_for(long microseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) continue;
}

/// The host reads a value in each step, and makes the next step's argument of it.
void host_read() {
  if (void* unused = nullptr; option("shift") != 0) check(cudaMalloc(&unused, option("shift")));
  Pair pair;
  float* result = device_zeros<float>(1);
  float value = 0;
  const long late = option("late", -1), host = option("host_us"), cycles = option("cycles"),
             waits = option("wait_from", steps());
  const long crash = option("crash", -1), quit = option("quit", -1), probes = option("probe_every"),
             count = steps();
  const long late_cycles = option("late_cycles", cycles);
  for (long step = 0; step < count; ++step) {
    nvtxRangePushA("advance");
    pair.step(step == late ? 0.5F : value / 8);
    pair.step();
    sample<<<1, 1>>>(pair.from, result, step < count / 2 ? cycles : late_cycles);
    if (probes > 0 && step % probes == probes - 1) probe<<<1, 1>>>(pair.from, pair.to);
    if (step >= waits) check(cudaDeviceSynchronize());
    check(cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost));
    compute_for(host);
    nvtxRangePop();
    if (step == crash) std::raise(SIGSEGV);
    if (step == quit) _exit(0);
  }
  std::printf("value %a\n", value);
  for (float* array : {pair.from, pair.to, result}) check(cudaFree(array));
}

void steady() {
  Pair pair;
  if (option("megabytes") != 0) {
    void* large = nullptr;
    check(cudaMalloc(&large, option("megabytes") << 20U));
    check(cudaMemset(large, 1, option("megabytes") << 20U));
  }
  for (long step = steps(); step > 0; --step) pair.step();
}

/// A child before CUDA has started, which does the work, and one after, which does none.
void forks() {
  if (fork() != 0) {
    wait(nullptr);
    std::exit(0);
  }
  Pair pair;
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    if (step % 100 != 20) continue;
    if (fork() == 0) _exit(0);
    wait(nullptr);
  }
}

/// Updates it whole, or node by node.
void own_graph() {
  Pair pair;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  cudaGraphExec_t exec = nullptr;
  cudaGraph_t first = nullptr;
  for (long step = 0; step < steps(); ++step) {
    float source = static_cast<float>(step) / 4096;
    if (exec != nullptr && option("by_node") != 0) {
      cudaGraphNode_t node = nullptr;
      std::size_t count = 1;
      check(cudaGraphGetRootNodes(first, &node, &count));
      cudaKernelNodeParams params;
      check(cudaGraphKernelNodeGetParams(node, &params));
      void* arguments[] = {&pair.from, &pair.to, &source};
      params.kernelParams = arguments;
      check(cudaGraphExecKernelNodeSetParams(exec, node, &params));
    } else {
      cudaGraph_t graph = nullptr;
      check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      pair.step(source, stream);
      pair.step(0.2F, stream);
      check(cudaStreamEndCapture(stream, &graph));
      cudaGraphExecUpdateResultInfo result;
      check(exec == nullptr ? cudaGraphInstantiate(&exec, first = graph)
                            : cudaGraphExecUpdate(exec, graph, &result));
      if (graph != first) check(cudaGraphDestroy(graph));
    }
    check(cudaGraphLaunch(exec, stream));
  }
}

/// A second stream reads what the next step overwrites, though the copy that it makes is never used.
void unjoined() {
  Pair pair;
  float* unused = device_zeros<float>(points);
  cudaStream_t side = nullptr;
  cudaEvent_t done = nullptr;
  check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  check(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    check(cudaEventRecord(done));
    check(cudaStreamWaitEvent(side, done));
    stir<<<blocks, threads, 0, side>>>(pair.from, unused, 0);
    check(cudaEventRecord(done, side));
    if (option("joins") != 0) check(cudaStreamWaitEvent(nullptr, done));
  }
  check(cudaDeviceSynchronize());
}

/// Two streams write one scratch array, each with its own values.
void both_write() {
  Pair pair;
  float* scratch = device_zeros<float>(points);
  cudaStream_t side = nullptr;
  check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  for (long step = 0; step < steps(); ++step) {
    stir<<<blocks, threads>>>(pair.from, scratch, 0);
    stir<<<blocks, threads, 0, side>>>(pair.from, scratch, option("same") != 0 ? 0 : 0.5F);
    check(cudaDeviceSynchronize());
    pair.step();
    check(cudaMemset(scratch, 0, points * sizeof(float)));
    check(cudaDeviceSynchronize());
  }
}

/// Two streams that events join, with copies and fills of each kind.
void streams() {
  Pair left, right;
  cudaStream_t side = nullptr;
  cudaEvent_t event = nullptr;
  float* pinned = nullptr;
  check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaMallocHost(&pinned, 64 * sizeof(float)));
  std::vector<float> halo(32);
  cudaStream_t own = cudaStreamPerThread;
  const auto order = [&](cudaStream_t first, cudaStream_t second) {
    check(cudaEventRecord(event, first));
    check(cudaStreamWaitEvent(second, event));
  };
  for (long step = 0; step < steps(); ++step) {
    order(own, side);
    left.step(0.1F, own);
    right.step(0.3F, side);
    check(cudaMemsetAsync(right.from + 100, 0, 8, side));
    order(side, own);
    check(cudaMemcpy2DAsync(left.from, 256, right.from + 1, 512, 16, 8, cudaMemcpyDeviceToDevice, own));
    check(cudaMemcpyAsync(pinned, left.from + 9, 64 * sizeof(float), cudaMemcpyDeviceToHost, own));
    check(cudaStreamSynchronize(own));
    std::copy_n(pinned, halo.size(), halo.begin());
    check(cudaMemcpyAsync(right.from + 500, pinned, 64 * sizeof(float), cudaMemcpyHostToDevice, own));
    check(cudaMemcpy2DAsync(left.from + 900, 64, halo.data(), 32, 16, 4, cudaMemcpyHostToDevice, own));
  }
}

/// Each step is launched by a new thread.
void other_threads() {
  Pair pair;
  for (long step = 0; step < steps(); ++step) std::jthread([&] { pair.step(); }).join();
}

template <class Example>
void example() {
  Example own;
  own.set_up();
  for (long step = 0; step < steps(); ++step) own.step(nullptr);
}

const bool are_added = add_programs({{"host_read", host_read},
                                     {"steady", steady},
                                     {"forks", forks},
                                     {"own_graph", own_graph},
                                     {"streams", streams},
                                     {"unjoined", unjoined},
                                     {"both_write", both_write},
                                     {"other_threads", other_threads},
                                     {"stencil", example<plate::Stencil>},
                                     {"histogram", example<sampling::Histogram>}});

}  // namespace

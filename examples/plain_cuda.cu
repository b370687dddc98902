// The strategies that can win for an adopted step, in plain CUDA, to copy into a program that should not
// depend on Lockstep. It exits 1 unless each gives the bits of the plain loop.
#include <iostream>
#include <utility>

#include "cuda_helpers.cuh"

constexpr int n = 256;
constexpr int steps = 100;
constexpr int period = 2;

__global__ void relax(const float* from, float* to, float source) {
  const unsigned i = threadIdx.x;
  to[i] = 0.5F * from[i] + 0.25F * from[(i + 1) % n] + source * static_cast<float>(i);
}

__global__ void count_down(int* steps_left) { --*steps_left; }

__global__ void go_on_while(cudaGraphConditionalHandle condition, const int* flag) {
  cudaGraphSetConditional(condition, *flag != 0);
}

struct Program {
  void step(cudaStream_t on) {
    relax<<<1, n, 0, on>>>(from, to, source_at(done++));
    std::swap(from, to);
  }
  [[nodiscard]] float source_at(int step) const { return varies ? 1.0F / static_cast<float>(1 + step) : 1; }

  void plain_loop() {
    for (int i = 0; i < steps; ++i) step(stream);
  }

  cudaGraph_t capture_step() {
    cudaGraph_t graph;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    step(stream);
    check(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  void graph_step() {
    cudaGraphExec_t execs[period];  // one for each step of the period that `verify` reports
    for (cudaGraphExec_t& exec : execs) {
      cudaGraph_t graph = capture_step();
      check(cudaGraphInstantiate(&exec, graph));
      check(cudaGraphDestroy(graph));
    }
    for (int i = 0; i < steps; ++i) check(cudaGraphLaunch(execs[i % period], stream));
    for (cudaGraphExec_t exec : execs) check(cudaGraphExecDestroy(exec));
  }

  void graph_update() {
    cudaGraphExec_t exec = nullptr;
    for (int i = 0; i < steps; ++i) {
      cudaGraph_t graph = capture_step();
      cudaGraphExecUpdateResultInfo result;
      if (exec == nullptr || cudaGraphExecUpdate(exec, graph, &result) != cudaSuccess) {
        cudaGetLastError();  // the step has other nodes now, which is no error
        if (exec != nullptr) check(cudaGraphExecDestroy(exec));
        check(cudaGraphInstantiate(&exec, graph));
      }
      check(cudaGraphLaunch(exec, stream));
      check(cudaGraphDestroy(graph));
    }
    check(cudaGraphExecDestroy(exec));
  }

  void graph_node_update() {
    cudaGraph_t graph = capture_step();
    cudaGraphExec_t exec;
    check(cudaGraphInstantiate(&exec, graph));
    cudaGraphNode_t node;  // with several, find yours by `params.func`
    std::size_t count = 1;
    check(cudaGraphGetNodes(graph, &node, &count));
    cudaKernelNodeParams params;
    check(cudaGraphKernelNodeGetParams(node, &params));
    check(cudaGraphLaunch(exec, stream));
    for (int i = 1; i < steps; ++i, std::swap(from, to)) {
      float source = source_at(i);
      void* arguments[] = {&from, &to, &source};
      params.kernelParams = arguments;
      check(cudaGraphExecKernelNodeSetParams(exec, node, &params));
      check(cudaGraphLaunch(exec, stream));
    }
    check(cudaGraphExecDestroy(exec));
    check(cudaGraphDestroy(graph));
  }

  void graph_while() {
    int* flag = to_device(std::vector{steps / period});
    const auto body_of_the_loop = [&](cudaStream_t on) {
      for (int i = 0; i < period; ++i) step(on);
      count_down<<<1, 1, 0, on>>>(flag);
    };
    cudaGraph_t graph;
    check(cudaGraphCreate(&graph, 0));
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    check(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
#else
    check(cudaGraphAddNode(&node, graph, nullptr, 0, &loop));
#endif
    cudaGraph_t body = loop.conditional.phGraph_out[0];
    check(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeThreadLocal));
    body_of_the_loop(stream);
    go_on_while<<<1, 1, 0, stream>>>(loop.conditional.handle, flag);
    check(cudaStreamEndCapture(stream, &body));
    cudaGraphExec_t exec;
    check(cudaGraphInstantiate(&exec, graph));
    check(cudaGraphLaunch(exec, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaGraphExecDestroy(exec));
    check(cudaGraphDestroy(graph));
    check(cudaFree(flag));
  }

  cudaStream_t stream;
  bool varies;
  float* from = to_device(std::vector<float>(n, 1));
  float* to = device_zeros<float>(n);
  int done = 0;
};

std::vector<float> result_of(void (Program::*way)(), bool varies) {
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  Program program{stream, varies};
  const float* last_written = program.from;  // after an even number of steps
  (program.*way)();
  std::vector<float> result(n);
  check(cudaMemcpy(result.data(), last_written, n * sizeof(float), cudaMemcpyDeviceToHost));
  check(cudaFree(program.from));
  check(cudaFree(program.to));
  check(cudaStreamDestroy(stream));
  return result;
}

int main() try {
  int status = 0;
  const auto compare = [&](const char* name, void (Program::*way)(), bool varies) {
    const bool agrees = result_of(way, varies) == result_of(&Program::plain_loop, varies);
    std::cout << name << (agrees ? ": identical\n" : ": DIFFERS\n");
    if (!agrees) status = 1;
  };
  compare("graph-step", &Program::graph_step, false);
  compare("graph-while", &Program::graph_while, false);
  compare("graph-update", &Program::graph_update, true);
  compare("graph-node-update", &Program::graph_node_update, true);
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

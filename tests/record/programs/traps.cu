// Programs whose results, waits or copies are easy to get wrong. With head=1, some give other results.
#include <semaphore>

#include "plain.cuh"

namespace {

__global__ void count(int* counters, int by) { counters[threadIdx.x] += threadIdx.x % 2 == 1 ? by : 1; }
__global__ void scale(const float* from, float* to, float factor) {
  to[threadIdx.x] = factor * from[threadIdx.x];
}

struct Context {
  const float* source;
  float* sum;
};
__global__ void add_source(const Context* context) { *context->sum += *context->source; }

float* page_locked(std::size_t count) {
  float* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(float)));
  std::fill_n(memory, count, 0);
  return memory;
}

/// Pairs of them look like addresses.
void counters() {
  int* values = to_device(std::vector(threads, 22'000));
  for (long step = 0; step < steps(); ++step) count<<<1, threads>>>(values, option("head") != 0 ? 2 : 1);
}

void output_after_the_loop() {
  Pair pair;
  for (long step = 0; step < steps(); ++step) pair.step();
  float* output = device_zeros<float>(threads);
  scale<<<1, threads>>>(pair.from, output, option("head") != 0 ? 2 : 1);
  check(cudaMemcpy(std::vector<float>(threads).data(), output, threads * sizeof(float),
                   cudaMemcpyDeviceToHost));
  check(cudaFree(output));
}

void sweep() {
  for (int point = 0; point < 5; ++point) {
    Pair pair;
    for (int step = 0; step < 60; ++step) pair.step(option("head") != 0 && point == 3 ? 0.2F : 0.1F);
    for (float* array : {pair.from, pair.to}) check(cudaFree(array));
  }
}

/// A value that nothing else depends on reaches the host in one of six ways. In head it is wrong in one step.
void passing_result() {
  enum Way { blocking, large, queued, strided, in_graph, mapped };
  constexpr std::size_t count = 32 * points, row = 3 * sizeof(float);
  const long way = option("way");
  Pair pair;
  float* result = way == mapped ? page_locked(count) : device_zeros<float>(count);
  std::vector<float> pageable(count);
  float* pinned = page_locked(count);
  cudaStream_t stream = cudaStreamPerThread;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMemcpyAsync(pinned, result, 64, cudaMemcpyDefault, stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    const bool is_wrong = option("head") != 0 && step == (way == mapped ? steps() - 1 : 200);
    scale<<<1, 1>>>(pair.from, result + 9, is_wrong ? 2 : 1);
    if (way == blocking || way == large)
      check(cudaMemcpy(pageable.data(), result, (way == large ? count : 10) * sizeof(float),
                       cudaMemcpyDefault));
    if (way == queued) check(cudaMemcpyAsync(pinned, result, 64, cudaMemcpyDefault, stream));
    if (way == strided) check(cudaMemcpy2DAsync(pinned, row, result, 32, row, 4, cudaMemcpyDefault, stream));
    if (way == in_graph) check(cudaGraphLaunch(exec, stream));
  }
}

/// Its graph uploads from a buffer, and then downloads into it.
void round_trip() {
  Pair pair;
  float* buffer = page_locked(points);
  cudaStream_t stream = cudaStreamPerThread;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMemcpyAsync(pair.from, buffer, points * sizeof(float), cudaMemcpyHostToDevice, stream));
  pair.step(0.1F, stream);
  check(cudaMemcpyAsync(buffer, pair.from, points * sizeof(float), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  for (long step = 0; step < steps(); ++step) {
    check(cudaGraphLaunch(exec, stream));
    check(cudaStreamSynchronize(stream));
  }
}

/// No argument points to the mapped memory.
void stored_pointer() {
  float* source = page_locked(1);
  const Context* context = to_device(std::vector{Context{source, device_zeros<float>(1)}});
  for (long step = 0; step < steps(); ++step) {
    *source = static_cast<float>(step);
    add_source<<<1, 1>>>(context);
    check(cudaDeviceSynchronize());
  }
}

/// There is too much mapped memory to follow, so a replay writes zeros into each new array.
void frames() {
  float* input = page_locked(steps() * points);
  for (long step = 0; step < steps(); ++step) {
    std::fill_n(input + step * points, threads, 1.5F);
    float* kept = nullptr;
    check(cudaMalloc(&kept, threads * sizeof(float)));
    scale<<<1, threads>>>(input + step * points, kept, 2);
    check(cudaDeviceSynchronize());
  }
}

/// A wait at `count` would never end.
void held_stream() {
  static std::counting_semaphore ready(0);
  Pair pair;
  int* values = device_zeros<int>(threads);
  count<<<1, threads>>>(values, 1);
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    check(cudaLaunchHostFunc(
        nullptr, [](void*) { ready.acquire(); }, nullptr));
    count<<<1, threads>>>(values, 1);
    ready.release();
    check(cudaDeviceSynchronize());
  }
}

const bool are_added = add_programs({{"counters", counters},
                                     {"output_after_the_loop", output_after_the_loop},
                                     {"sweep", sweep},
                                     {"passing_result", passing_result},
                                     {"round_trip", round_trip},
                                     {"stored_pointer", stored_pointer},
                                     {"frames", frames},
                                     {"held_stream", held_stream}});

}  // namespace

#include <map>
#include <mutex>

#include <fmt/format.h>

#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/context.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/empty_kernel.hpp>

namespace lockstep::capture {
namespace {

std::string why_capture_broke(cudaError_t status) {
  if (status == cudaErrorStreamCaptureUnjoined)
    return "it leaves work on another stream; make the given stream wait for an event that follows that work";
  if (status == cudaErrorStreamCaptureImplicit)
    return "it uses the default stream; pass the given stream to every launch, copy and library handle";
  return fmt::format(
      "it broke the capture with {}; it must queue all its work on the given stream, and neither wait nor "
      "allocate",
      cudaGetErrorName(status));
}

cuda::OwnedGraph capture_graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  static_cast<void>(cuda::driver());  // which must be new enough
  std::optional<std::string> thrown;
  cudaError_t of_a_call = cudaSuccess;
  cuda::EndedCapture ended = cuda::capture_stream(stream, [&] {
    try {
      enqueue();
    } catch (const std::exception& error) {
      thrown = error.what();
    }
    of_a_call = cudaGetLastError();
  });
  const cudaError_t status = of_a_call != cudaSuccess ? of_a_call : ended.status;
  if (thrown) {
    throw NotSupported(fmt::format(
        "{}, under capture; {}", *thrown,
        status != cudaSuccess ? why_capture_broke(status) : "take the call that throws out of the step"));
  }
  if (status != cudaSuccess) throw NotSupported(why_capture_broke(status));
  return std::move(ended.graph);
}

}  // namespace

UserStream::UserStream()
    : stream_(cuda::new_stream(cudaStreamDefault)), kernels_(std::make_shared<KernelTable>()) {}

UserStream UserStream::for_frameworks() {
  static std::mutex mutex;
  static auto& by_context = *new std::map<unsigned long long, std::shared_ptr<CUstream_st>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<CUstream_st>& stream = by_context[cuda::Context::current().id()];
  if (!stream) stream = cuda::new_stream(cudaStreamDefault);
  return {stream, std::make_shared<KernelTable>(true)};
}

UserStream UserStream::per_thread() {
  return {cuda::borrowed_stream(cudaStreamPerThread), std::make_shared<KernelTable>()};
}

void UserStream::launch(const Op& op) const {
  Counters uncounted;
  cuda::launch(op, stream_.get(), uncounted);
}

void UserStream::launch(Launch recorded) const { launch(kernels_->bind(std::move(recorded))); }

Segment UserStream::bind(const std::string& name, Step recorded) const {
  std::vector<Op> ops;
  ops.reserve(recorded.launches.size());
  for (Launch& one : recorded.launches) ops.push_back(kernels_->bind(std::move(one)));
  return {name, std::move(ops), std::move(recorded.edges)};
}

void UserStream::wait() const {
  for (cudaStream_t stream : {stream_.get(), cudaStreamLegacy, cudaStreamPerThread}) synchronize(stream);
}

Segment UserStream::capture(const std::string& name, const std::function<void()>& enqueue) const {
  const NvtxRange range("capture");
  return read_graph(name, capture_graph(stream_.get(), enqueue), *kernels_);
}

Segment UserStream::capture_as_on_a_stream(const std::string& name,
                                           const std::function<void()>& enqueue) const {
  const Segment marked = capture(name, [&] {
    launch(Op{"the kernel ahead", tile_kernel(EmptyKernel(), {})});
    enqueue();
  });
  Edges edges(marked.edges().begin() + 1, marked.edges().end());
  for (std::vector<int>& after : edges) {
    std::erase(after, 0);
    for (int& earlier : after) --earlier;
  }
  return {name, {marked.ops().begin() + 1, marked.ops().end()}, std::move(edges)};
}

Segment UserStream::capture_unread(const std::string& name, const std::function<void()>& enqueue) const {
  const NvtxRange range("capture");
  return unread_graph(name, capture_graph(stream_.get(), enqueue));
}

void UserStream::capture_and_drop(const std::function<void()>& enqueue) const {
  capture_graph(stream_.get(), enqueue);
}

Segment UserStream::read(const std::string& name, CUgraph_st* graph) const {
  cudaGraph_t copy = nullptr;
  const cudaError_t status = cudaGraphClone(&copy, graph);
  cuda::discard(status);
  if (status != cudaSuccess)
    throw NotSupported(fmt::format(
        "its graph cannot be copied ({}), as is the case with allocation nodes from cudaMallocAsync and with "
        "conditional nodes; take those out of the step",
        cudaGetErrorName(status)));
  return read_graph(name, cuda::OwnedGraph(copy), *kernels_);
}

std::shared_ptr<CUgraph_st> take_capture(CUstream_st* stream) {
  auto [graph, status] = cuda::end_capture(stream);
  LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  if (status == cudaErrorStreamCaptureUnjoined) throw UnjoinedCapture(why_capture_broke(status));
  if (status != cudaSuccess) throw NotSupported(why_capture_broke(status));
  return std::move(graph);
}

}  // namespace lockstep::capture

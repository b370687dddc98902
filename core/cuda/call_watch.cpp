#include <array>
#include <map>
#include <optional>

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>

#include <lockstep/core/cuda/call_watch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>
#include <lockstep/core/support/symbols.hpp>

#if LOCKSTEP_CUPTI
#include <cupti.h>
#endif

namespace lockstep {

struct CallWatch::Parts {
  std::map<std::string_view, std::string> calls;  ///< by what is wrong with them
  std::function<void()> detach;
};

namespace {

thread_local CallWatch::Parts* watching = nullptr;

#if LOCKSTEP_CUPTI
struct Cupti {
  SharedLibrary library{LOCKSTEP_CUPTI_SONAME, LOCKSTEP_CUPTI_FOLDER};

  LOCKSTEP_LOADED_FUNCTION(cuptiEnableDomain);
  LOCKSTEP_LOADED_FUNCTION(cuptiFinalize);
  LOCKSTEP_LOADED_FUNCTION(cuptiSubscribe);
  LOCKSTEP_LOADED_FUNCTION(cuptiUnsubscribe);
};

constexpr std::string_view waits =
    "waits for the GPU: remove the wait and keep results on the device, with CUBLAS_POINTER_MODE_DEVICE for "
    "cuBLAS, thrust::cuda::par_nosync for Thrust, and .stop for a test of convergence";
constexpr std::string_view blocks =
    "is not ordered on the step's stream: use its Async form on that stream, and .stop for a flag that ends "
    "the loop";
constexpr std::string_view allocates =
    "allocates or frees memory: do that once, before the loop; Thrust then needs an allocator of yours, or "
    "CUB in its place";
constexpr std::string_view forgets_stream =
    "uses the default stream: pass the step's stream to every launch, copy and library handle";

/// The stream of a launch, a copy or a memset.
std::optional<CUstream> stream_of(std::string_view name, const void* params) {
  if (name == "cuLaunchKernel" || name == "cuLaunchKernel_ptsz")
    return static_cast<const cuLaunchKernel_params*>(params)->hStream;
  if (name.starts_with("cuLaunchKernelEx"))
    return static_cast<const cuLaunchKernelEx_params*>(params)->config->hStream;
  if (name == "cudaMemcpyAsync") return static_cast<const cudaMemcpyAsync_v3020_params*>(params)->stream;
  if (name == "cudaMemsetAsync") return static_cast<const cudaMemsetAsync_v3020_params*>(params)->stream;
  return std::nullopt;
}

std::string_view fault_of(std::string_view name, const void* params) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (const auto stream = stream_of(name, params))
    return *stream == nullptr || *stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD
               ? forgets_stream
               : "";
  if (has("Synchronize")) return waits;
  if (has("Async") || has("Graph")) return "";
  if (has("Memcpy") || has("Memset")) return blocks;
  return has("Malloc") || has("MemAlloc") || has("HostAlloc") || has("cudaFree") || has("MemFree") ? allocates
                                                                                                   : "";
}

/// The outermost function of a CUDA library on the stack, such as cublasSdot_v2.
std::string library_call() {
  std::array<void*, 64> frames{};
  for (int frame = backtrace(frames.data(), frames.size()); frame-- > 0;) {
    Dl_info info{};
    if (dladdr(frames.at(frame), &info) == 0 || info.dli_sname == nullptr) continue;
    for (const char* library : {"cublas", "cusparse", "cufft", "cusolver", "curand", "cudnn", "nccl"}) {
      if (std::string_view(info.dli_sname).starts_with(library)) return info.dli_sname;
    }
  }
  return "";
}

/// The runtime's call comes before the driver's that it makes, so the first name is the user's own.
void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                      const void* data) {
  thread_local int inside_fault = 0;  // the depth of calls
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (watching == nullptr) return;
  const bool enters = call.callbackSite == CUPTI_API_ENTER;
  if (inside_fault > 0 || !enters) {
    inside_fault = std::max(inside_fault + (enters ? 1 : -1), 0);
    return;
  }
  const std::string_view name = call.functionName;
  const std::string_view fault = fault_of(name, call.functionParams);
  if (fault.empty()) return;
  inside_fault = 1;
  if (watching->calls.contains(fault)) return;
  const std::string library = library_call();
  watching->calls[fault] = !library.empty() ? fmt::format("calls {} (and so {})", library, name)
                           : name.starts_with("cuLaunch") && call.symbolName != nullptr
                               ? fmt::format("launches '{}'", kernel_name(call.symbolName))
                               : fmt::format("calls {}", name);
}

std::function<void()> attach() try {
  static const Cupti cupti;
  CUpti_SubscriberHandle subscriber = nullptr;
  if (cupti.cuptiSubscribe(&subscriber, on_call, nullptr) != CUPTI_SUCCESS) return {};
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
    cupti.cuptiEnableDomain(1, subscriber, domain);
  return [subscriber] {
    cupti.cuptiUnsubscribe(subscriber);
    cupti.cuptiFinalize();  // without it, every later launch takes 18% longer
  };
} catch (const EnvironmentError&) {
  return {};
}
#else
std::function<void()> attach() { return {}; }
#endif

}  // namespace

CallWatch::CallWatch() : parts_(std::make_unique<Parts>(Parts{{}, attach()})) {}

CallWatch::~CallWatch() {
  if (parts_->detach) parts_->detach();
}

void CallWatch::during(const std::function<void()>& work) {
  const std::unique_ptr<Parts, void (*)(Parts*)> until_done(watching = parts_.get(),
                                                            [](Parts* /*parts*/) { watching = nullptr; });
  work();
}

std::vector<std::string> CallWatch::complaints() const {
  std::vector<std::string> all;
  for (const auto& [fault, call] : parts_->calls) all.push_back(fmt::format("it {}, which {}", call, fault));
  return all;
}

}  // namespace lockstep

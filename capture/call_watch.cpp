#include <array>
#include <memory>
#include <optional>

#include <fmt/format.h>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/core/support/text.hpp>

#if LOCKSTEP_CUPTI
#include <lockstep/capture/cupti.hpp>
#endif

namespace lockstep::capture {
namespace {

struct Watching {
  SeenCalls seen;
  CallWatch::Detail detail;
  const std::function<std::string()>& where;
  const std::function<void()>& on_copy;
  bool has_begun_capture = false;
  int depth_in_copy = 0;  ///< since the runtime's call makes the driver's
};

thread_local Watching* watching = nullptr;

#if LOCKSTEP_CUPTI
using Fault = SeenCalls::Fault;

constexpr std::array explanations{
    "allocates or frees memory: do that once, before the loop; Thrust then needs an allocator of yours, or "
    "CUB in its place",
    "is not ordered on the step's stream: use its Async form on that stream, and .stop for a flag that ends "
    "the loop",
    "was launched on the default stream: pass the step's stream to every launch, copy and library handle",
    "waits for the GPU: remove the wait and keep results on the device, with CUBLAS_POINTER_MODE_DEVICE for "
    "cuBLAS, thrust::cuda::par_nosync for Thrust, and .stop for a test of convergence"};

/// The stream of a launch, a copy or a memset.
std::optional<CUstream> stream_of(std::string_view name, const void* params) {
  if (name == "cuLaunchKernel" || name == "cuLaunchKernel_ptsz")
    return static_cast<const cuLaunchKernel_params*>(params)->hStream;
  if (name.starts_with("cuLaunchCooperativeKernel") && !name.ends_with("MultiDevice"))
    return static_cast<const cuLaunchCooperativeKernel_params*>(params)->hStream;
  if (name.starts_with("cuLaunchKernelEx"))
    return static_cast<const cuLaunchKernelEx_params*>(params)->config->hStream;
  if (name == "cudaMemcpyAsync") return static_cast<const cudaMemcpyAsync_v3020_params*>(params)->stream;
  if (name == "cudaMemsetAsync") return static_cast<const cudaMemsetAsync_v3020_params*>(params)->stream;
  return std::nullopt;
}

std::optional<Fault> fault_of(std::string_view name, const void* params) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (const auto stream = stream_of(name, params)) {
    if (*stream == nullptr || *stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD)
      return Fault::uses_default_stream;
    return std::nullopt;
  }
  if (has("Synchronize")) return Fault::waits;
  if (has("Async") || has("Graph")) return std::nullopt;
  if (has("Memcpy") || has("Memset")) return Fault::blocks;
  if (has("Malloc") || has("MemAlloc") || has("HostAlloc") || has("cudaFree") || has("MemFree"))
    return Fault::allocates;
  return std::nullopt;
}

void note_kernel(const CUpti_CallbackData& call, SeenCalls& seen) {
  thread_local std::map<std::string, std::string, std::less<>> names;  // by symbol, since demangling is slow
  const std::string_view name = call.functionName;
  const bool is_launch = name.starts_with("cuLaunchKernel") || name.starts_with("cuLaunchCooperativeKernel");
  if (!is_launch || call.symbolName == nullptr) return;
  auto known = names.find(call.symbolName);
  if (known == names.end()) known = names.emplace(call.symbolName, kernel_name(call.symbolName)).first;
  seen.kernels.push_back(known->second);
}

void follow_copy(std::string_view name, bool enters, Watching& own) {
  if (name.find("Memcpy") == std::string_view::npos || name.find("Graph") != std::string_view::npos) return;
  own.depth_in_copy += enters ? 1 : -1;
  if (enters && own.depth_in_copy == 1 && own.detail == CallWatch::Detail::all && own.on_copy) own.on_copy();
}

/// "cudaMemcpy for 4 bytes to the host"
std::string with_size(std::string_view name, const void* params) {
  if (name != "cudaMemcpy" && name != "cudaMemcpy_ptds") return std::string(name);
  const auto& copy = *static_cast<const cudaMemcpy_v3020_params*>(params);
  return fmt::format("cudaMemcpy for {}{}", in_bytes(static_cast<double>(copy.count)),
                     copy.kind == cudaMemcpyDeviceToHost   ? " to the host"
                     : copy.kind == cudaMemcpyHostToDevice ? " to the device"
                                                           : "");
}

void follow_capture(std::string_view name, Watching& own) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (own.detail == CallWatch::Detail::all_of_a_capture && has("StreamBeginCapture")) {
    own.has_begun_capture = true;
    own.detail = CallWatch::Detail::all;
  }
  if (own.has_begun_capture && has("StreamEndCapture")) own.detail = CallWatch::Detail::faults;
}

/// The runtime's call comes before the driver's that it makes, so the first name is the user's own.
void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                      const void* data) {
  thread_local int inside_fault = 0;  // the depth of calls
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (watching == nullptr) return;
  const bool enters = call.callbackSite == CUPTI_API_ENTER;
  follow_copy(call.functionName, enters, *watching);
  if (inside_fault > 0 || !enters) {
    inside_fault = std::max(inside_fault + (enters ? 1 : -1), 0);
    return;
  }
  const std::string_view name = call.functionName;
  follow_capture(name, *watching);
  const std::optional<Fault> fault = fault_of(name, call.functionParams);
  if (!fault && watching->detail == CallWatch::Detail::all) note_kernel(call, watching->seen);
  if (!fault) return;
  inside_fault = 1;
  if (watching->seen.faults.contains(*fault)) return;
  const CallStack stack = CallStack::here();
  if (!watching->where) watching->seen.stacks[*fault] = stack;
  const std::string library = library_call(stack.frames());
  const std::string what = !library.empty() ? fmt::format("calls {} (and so {})", library, name)
                           : name.starts_with("cuLaunch") && call.symbolName != nullptr
                               ? fmt::format("has the kernel '{}'", kernel_name(call.symbolName))
                               : "calls " + with_size(name, call.functionParams);
  // An allocator holds its lock during its call, and `where` may run code that allocates.
  const std::string line = watching->where && *fault != Fault::allocates ? watching->where() : "";
  watching->seen.culprits[*fault] = line.empty() ? what : what + " at " + line;
  watching->seen.faults[*fault] =
      fmt::format("it {}, which {}", what, explanations.at(static_cast<std::size_t>(*fault)));
}

/// Returns what detaches. Throws `EnvironmentError` if CUPTI cannot be had.
std::function<void()> attach() {
  static const Cupti cupti;
  CUpti_SubscriberHandle subscriber = cupti.subscribe(on_call);
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
    cupti.cuptiEnableDomain(1, subscriber, domain);
  return [subscriber] {
    cupti.cuptiUnsubscribe(subscriber);
    cupti.cuptiFinalize();  // without it, every later launch takes 18% longer
  };
}
#else
std::function<void()> attach() { throw EnvironmentError("this build has no CUPTI"); }
#endif

}  // namespace

std::string SeenCalls::complaint() const {
  std::string all;
  for (const auto& [fault, text] : faults) {
    const std::string site = stacks.contains(fault) ? call_site(stacks.at(fault).frames()) : "";
    all += (all.empty() ? "" : "; and ") + text + (site.empty() ? "" : " (the call is " + site + ")");
  }
  return all;
}

CallWatch::CallWatch(std::function<std::string()> where) : where_(std::move(where)) {
  try {
    detach_ = attach();
  } catch (const EnvironmentError& error) {
    why_blind_ = error.what();
  }
}

CallWatch::~CallWatch() {
  if (detach_) detach_();
}

SeenCalls CallWatch::during(const std::function<void()>& work, Detail detail) const {
  Watching own{{}, detail, where_, on_copy};
  const std::unique_ptr<Watching, void (*)(Watching*)> until_done(
      watching = &own, [](Watching* /*own*/) { watching = nullptr; });
  work();
  return std::move(own.seen);
}

}  // namespace lockstep::capture

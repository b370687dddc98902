#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include <fmt/format.h>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/core/support/text.hpp>

#if LOCKSTEP_CUPTI
#include <lockstep/capture/cupti.hpp>
#include <lockstep/capture/cupti_rules.hpp>
#endif

namespace lockstep::capture {
namespace {

struct Watching {
  SeenCalls seen;
  CallWatch::Detail detail;
  const std::function<std::string()>& where;
  const std::function<void()>& on_copy;
  CUstream_st* given;
  std::set<CUstream_st*> forks{};  ///< the streams that have waited for an event
  std::string worker_wait{};  ///< a call in which another thread has waited for one of the step's streams
  bool has_workers = false;
  int depth = 0;
  std::string outermost{};  ///< the call that the program has made itself, which may be the runtime's
  bool has_begun_capture = false;
  int depth_in_copy = 0;  ///< since the runtime's call makes the driver's
};

thread_local Watching* watching = nullptr;
std::mutex workers_mutex;
Watching* watched_by_workers = nullptr;

#if LOCKSTEP_CUPTI
using Fault = SeenCalls::Fault;

constexpr std::array explanations{
    "allocates or frees memory: do that once, before the loop; Thrust then needs an allocator of yours, or "
    "CUB in its place",
    "is not ordered on the step's stream: use its Async form on that stream, and .stop for a flag that ends "
    "the loop",
    "was launched on the default stream: pass the step's stream to every launch, copy and library handle, or "
    "compile the whole program with --default-stream per-thread",
    "waits for the GPU: remove the wait and keep results on the device, with CUBLAS_POINTER_MODE_DEVICE for "
    "cuBLAS, thrust::cuda::par_nosync for Thrust, and .stop for a test of convergence",
    "no graph can hold: make that call outside the step"};

std::optional<Fault> fault_of(const CallRule& rule, const void* parameters, Watching& own) {
  using enum CallRule::Kind;
  CUstream stream = rule.read(parameters).stream;
  if (rule.kind == waits_for_event) {
    const std::scoped_lock lock(workers_mutex);
    own.forks.insert(stream);
  }
  if (rule.kind == launches || rule.kind == transfers || rule.kind == unreadable) {
    const bool escapes = stream == CU_STREAM_LEGACY || (stream == CU_STREAM_PER_THREAD &&
                                                        stream != own.given && !own.forks.contains(stream));
    if (escapes) return Fault::uses_default_stream;
  }
  if (rule.kind == allocates) return Fault::allocates;
  if (rule.kind == blocks) return Fault::blocks;
  if (rule.kind == waits) return Fault::waits;
  return rule.kind == other || rule.kind == reads_timers ? std::optional(Fault::other) : std::nullopt;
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

void note_fault(Fault fault, const CUpti_CallbackData& call, Watching& own) {
  if (own.seen.faults.contains(fault)) return;
  const CallStack stack = CallStack::here();
  const std::string library = library_call(stack.frames());
  if (fault == Fault::other && !library.empty())
    return;  // a library knows when it is captured, and then does without
  if (!own.where) own.seen.stacks[fault] = stack;
  const std::string_view name = call.functionName;
  const std::string what = !library.empty() ? fmt::format("calls {} (and so {})", library, own.outermost)
                           : name.starts_with("cuLaunch") && call.symbolName != nullptr
                               ? fmt::format("has the kernel '{}'", kernel_name(call.symbolName))
                               : "calls " + own.outermost;
  // An allocator holds its lock during its call, and `where` may run code that allocates.
  const std::string line = own.where && fault != Fault::allocates ? own.where() : "";
  own.seen.culprits[fault] = line.empty() ? what : what + " at " + line;
  own.seen.faults[fault] =
      fmt::format("it {}, which {}", what, explanations.at(static_cast<std::size_t>(fault)));
}

/// Another thread may have nothing to do with the step, so only its use of the step's streams counts.
void note_call_of_worker(const CallRule& rule, const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_ENTER || rule.reader == nullptr) return;
  CUstream stream = rule.read(call.functionParams).stream;
  const std::scoped_lock lock(workers_mutex);
  Watching* own = watched_by_workers;
  if (own == nullptr) return;
  if (rule.kind == CallRule::Kind::launches) own->has_workers = true;
  if ((rule.kind == CallRule::Kind::waits || rule.kind == CallRule::Kind::other) &&
      stream != CU_STREAM_PER_THREAD && (stream == own->given || own->forks.contains(stream)))
    own->worker_wait = call.functionName;
}

/// Only the driver's calls are judged. The runtime's come first, and give them the names that the user knows.
void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (watching == nullptr && domain == CUPTI_CB_DOMAIN_DRIVER_API) note_call_of_worker(rule_for(id), call);
  if (watching == nullptr) return;
  Watching& own = *watching;
  const bool enters = call.callbackSite == CUPTI_API_ENTER;
  follow_copy(call.functionName, enters, own);
  own.depth = std::max(own.depth + (enters ? 1 : -1), 0);
  if (!enters) return;
  if (own.depth == 1) own.outermost = with_size(call.functionName, call.functionParams);
  follow_capture(call.functionName, own);
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  if (const std::optional<Fault> fault = fault_of(rule_for(id), call.functionParams, own)) {
    note_fault(*fault, call, own);
  } else if (own.detail == CallWatch::Detail::all) {
    note_kernel(call, own.seen);
  }
}

/// Returns what detaches. Throws `EnvironmentError` if CUPTI cannot be had.
std::function<void()> attach() {
  static_cast<void>(call_rules());
  CUpti_SubscriberHandle subscriber = cupti().subscribe(on_call);
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
    cupti().cuptiEnableDomain(1, subscriber, domain);
  return [subscriber] {
    cupti().cuptiUnsubscribe(subscriber);
    cupti().cuptiFinalize();  // without it, every later launch takes 18% longer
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

CallWatch::CallWatch(CUstream_st* given, std::function<std::string()> where)
    : given_(given), where_(std::move(where)) {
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
  Watching own{{}, detail, where_, on_copy, given_};
  static constexpr auto watch = [](Watching* now) {
    const std::scoped_lock lock(workers_mutex);
    watched_by_workers = watching = now;
  };
  {
    const std::unique_ptr<Watching, void (*)(Watching*)> until_done(
        &own, [](Watching* /*own*/) { watch(nullptr); });
    watch(&own);
    work();
  }
  own.seen.has_workers = own.has_workers;
  if (!own.worker_wait.empty()) {
    const std::string what = "has a thread that calls " + own.worker_wait;
    own.seen.culprits.emplace(SeenCalls::Fault::waits, what);
    own.seen.faults.emplace(
        SeenCalls::Fault::waits,
        "it " + what + ", which waits for the GPU: join its stream with an event instead");
  }
  return std::move(own.seen);
}

}  // namespace lockstep::capture

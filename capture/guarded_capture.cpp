#include <lockstep/capture/guarded_capture.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/error.hpp>

#if LOCKSTEP_CUPTI
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include <lockstep/capture/cupti.hpp>
#include <lockstep/capture/cupti_launches.hpp>
#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/threads.hpp>
#endif

namespace lockstep::capture {

cudaStream_t capturable(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy ? UserStream::for_frameworks().get().get() : stream;
}

#if LOCKSTEP_CUPTI
namespace {

thread_local bool is_in_a_step = false;
thread_local bool is_finalizing = false;
thread_local bool is_in_guard = false;

/// While one lives, this thread's calls are the guard's own.
class OwnCalls {
 public:
  OwnCalls() = default;
  ~OwnCalls() { is_in_guard = before_; }
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

 private:
  bool before_ = std::exchange(is_in_guard, true);
};

bool is_pageable(CUdeviceptr address) {
  CUmemorytype type{};
  return address != 0 && cuda::driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                                              address) != CUDA_SUCCESS;
}

/// An event, or a launch from the device, needs more than a node.
bool fits_in_a_node(const CUlaunchAttribute& attribute) {
  constexpr int launch_completion_event = 12, device_updatable_node = 13;  // older toolkits lack their names
  const int id = attribute.id;
  return id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT && id != launch_completion_event &&
         id != device_updatable_node;
}

}  // namespace

/// CUPTI takes one subscriber, so all captures share one guard, and take turns.
class GuardedCapture::Guard {
 public:
  /// The capture that is open.
  struct Open {
    GuardedCapture& owner;
    cudaStream_t stream, captured;  ///< the caller's, and the one that stands for it
    const Launcher& launch;
    CUcontext context = cuda::current_context();
    std::thread::id thread = std::this_thread::get_id();
    bool is_full = false;
    std::size_t operations = 0;
    Outcome outcome{};
    std::exception_ptr failure{};
  };

  static std::shared_ptr<Guard> shared() {
    static std::mutex mutex;
    static std::weak_ptr<Guard> existing;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Guard> guard = existing.lock();
    if (!guard) existing = guard = std::make_shared<Guard>();
    return guard;
  }

  Guard() {
    static_cast<void>(cuda::driver());
    const std::vector<CallRule>& rules = call_rules();
    not_the_programs([this] { subscriber_ = cupti().subscribe(on_call); });
    cupti().cuptiEnableDomain(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API);
    for (CUpti_CallbackId id = 0; id < rules.size(); ++id) {
      if (rules[id].kind == CallRule::Kind::harmless)
        cupti().cuptiEnableCallback(0, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }

  /// Only when CUPTI is finalized do launches regain their speed. It wants that done at the end of a call,
  /// with no work in flight, and no other thread in CUDA.
  ~Guard() {
    is_finalizing = !state().has_seen_two_threads;
    if (is_finalizing) cuda::driver().cuCtxSynchronize();
    if (std::exchange(is_finalizing, false) || state().has_seen_two_threads)
      cupti().cuptiUnsubscribe(subscriber_);
    const std::scoped_lock lock(state().mutex);
    state().proven = {};
    state().events.clear();
    state().unguarded_calls = 0;
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  /// False if another thread has a capture, or is in a call that might break this one.
  static bool begin(Open& capture) {
    const OwnCalls own;
    const std::scoped_lock lock(state().mutex);
    if (state().open != nullptr || state().unguarded_calls > 0) return false;
    if (capture.captured == CU_STREAM_PER_THREAD && state().has_seen_two_threads) {
      capture.outcome.culprit = "runs on the per-thread stream while another thread uses CUDA";
      return false;
    }
    // Relaxed, so that another thread may end it.
    LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(capture.captured, cudaStreamCaptureModeRelaxed));
    state().open = &capture;
    is_in_a_step = true;
    return true;
  }

  /// Whether the capture takes another.
  static bool end_step(const Open& capture) {
    const std::scoped_lock lock(state().mutex);
    capture.owner.step_ends_.push_back(capture.operations);
    return state().open == &capture && !capture.is_full;
  }

  static void end(Open& capture, bool is_cut) {
    const OwnCalls own;
    const std::scoped_lock lock(state().mutex);
    if (state().open != &capture) return;
    state().open = nullptr;
    capture.outcome.is_cut = is_cut;
    if (is_cut && capture.captured != capture.stream) state().cut_on_default.push_back(&capture);
    cuda::driver().cuCtxPushCurrent(capture.context);
    try {
      launch_graph(capture);
    } catch (...) {
      capture.failure = std::current_exception();  // it must not pass through the driver
    }
    cuda::driver().cuCtxPopCurrent(nullptr);
  }

  /// After the last step.
  static void finish(Open& capture, bool is_cut) {
    const OwnCalls own;
    const std::scoped_lock lock(state().mutex);
    is_in_a_step = false;
    end(capture, is_cut);
    if (std::erase(state().cut_on_default, &capture) > 0) order_as_on_default(capture);
  }

  static double overhead_seconds() {
    constexpr double of_a_launch = 0.4e-6;
    const std::scoped_lock lock(state().mutex);
    return of_a_launch * static_cast<double>(state().unguarded_launches);
  }

  static void run_alone(const std::function<void()>& work) {
    const OwnCalls own;
    const std::scoped_lock lock(state().mutex);
    work();
  }

 private:
  enum class EventUse { unknown, ordering, timing };

  /// It outlives every guard, since a call of another thread may.
  struct State {
    std::recursive_mutex mutex;
    Open* open = nullptr;
    int unguarded_calls = 0;  ///< that are under way
    ProvenLaunches proven;
    std::map<CUevent, EventUse> events;
    std::vector<const Open*> cut_on_default;  ///< whose step is still running
    std::int64_t unguarded_launches = 0;
    std::atomic<std::thread::id> first_thread{};
    std::atomic<bool> has_seen_two_threads = false;
  };

  static State& state() {
    static State& only = *new State;
    return only;
  }

  /// The rest of a cut step is on a stream that only stands for the default one. So before each of its calls,
  /// all streams that the default one orders are ordered.
  static void order_as_on_default(const Open& capture) {
    cuda::discard(cudaEventRecord(capture.owner.barrier_.get(), cudaStreamLegacy));
    cuda::discard(cudaStreamWaitEvent(capture.captured, capture.owner.barrier_.get()));
  }

  /// Only its own thread can name a per-thread stream, and so end its capture. That takes until the end of
  /// the step, unless the step is waiting for this thread.
  static bool waits_for_its_end(Open& capture, std::unique_lock<std::recursive_mutex>& lock) {
    if (capture.thread == std::this_thread::get_id() ||
        (capture.captured != CU_STREAM_PER_THREAD &&
         !capture.owner.forks_.streams.contains(CU_STREAM_PER_THREAD)))
      return false;
    capture.is_full = true;
    for (const Stopwatch watch; state().open == &capture && watch.seconds() < 1; lock.lock()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    return true;
  }

  static void launch_graph(Open& capture) {
    const Forks& forks = capture.owner.forks_;
    forks.join(capture.captured);
    auto [graph, status] = cuda::end_capture(capture.captured);
    if (status != cudaSuccess)
      throw DeviceError(
          fmt::format("a CUDA call of the step has failed and voided its capture ({}), so the latest steps "
                      "have not run; check the status of each call in the step",
                      cudaGetErrorName(status)));
    forks.join(capture.stream);
    capture.launch(std::move(graph), capture.outcome.is_cut);
    forks.fork(capture.stream);
  }

  /// Nothing if the call goes into the capture. Otherwise the culprit, if there is one.
  static std::optional<std::string> objection(Open& capture, const CallRule& rule,
                                              const CUpti_CallbackData& call) {
    using enum CallRule::Kind;
    const CallRule::Arguments given = rule.read(call.functionParams);
    Forks& forks = capture.owner.forks_;
    const bool is_own_thread = capture.thread == std::this_thread::get_id();
    const bool is_captured = (given.stream == capture.captured || forks.streams.contains(given.stream)) &&
                             (given.stream != CU_STREAM_PER_THREAD || is_own_thread);
    const auto calls = [&](const char* how) {
      return fmt::format("{}calls {}{}", is_own_thread ? "" : "has a thread that ", call.functionName, how);
    };
    if (rule.kind == asks_for_capture && given.stream != CU_STREAM_LEGACY) return std::nullopt;
    if (rule.kind == destroys_event) {
      forks.events.erase(given.event);
      return std::nullopt;
    }
    if (rule.kind > waits_for_event || !given.is_plain) return calls("");
    if (rule.kind == waits_for_event) {
      if (!forks.events.contains(given.event))
        return calls(" for an event that was recorded before the step");
      if (given.stream == CU_STREAM_LEGACY ||
          (given.stream == CU_STREAM_PER_THREAD && state().has_seen_two_threads))
        return calls(" on a default stream");
      if (!is_captured) forks.streams.insert(given.stream);
      return std::nullopt;
    }
    if (!is_captured) return calls(" on a stream that is neither the given one nor forked from it");
    if (rule.kind == records_event) {
      if (const auto [known, is_new] = state().events.try_emplace(given.event);
          known->second != EventUse::ordering)
        return is_new ? "" : calls(" for an event that the host reads");
      forks.events.insert(given.event);
      return std::nullopt;
    }
    if (std::ranges::any_of(given.ends, is_pageable)) return calls(" with pageable memory");
    if (!std::ranges::all_of(given.attributes, fits_in_a_node))
      return calls(" with an event among its attributes");
    if (rule.kind == launches && !state().proven.has(given)) return "";
    ++capture.operations;
    // The host may refill the source in the next step.
    capture.is_full = capture.is_full || !device_memory::host_allocation_at(given.ends[0]).empty();
    return std::nullopt;
  }

  /// A call that goes into the capture holds the lock until it returns, so that no other thread cuts
  /// meanwhile.
  static void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                               const void* data) {
    enum Mark : std::uint64_t { guarded = 0x4c6f636b73746570, unguarded };
    if (is_in_guard) return;
    const OwnCalls own;
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    const CallRule& rule = rule_for(id);
    State& all = state();
    if (call.callbackSite == CUPTI_API_EXIT) {
      if (is_finalizing && !all.has_seen_two_threads) return finalize();
      const std::uint64_t mark = std::exchange(*call.correlationData, 0);
      if (mark == guarded && rule.kind == CallRule::Kind::asks_for_capture)
        hide_capture(rule.read(call.functionParams));
      if (mark == guarded) all.mutex.unlock();
      if (mark == unguarded) after_unguarded(rule, call);
      return;
    }
    if (std::thread::id first; !all.first_thread.compare_exchange_strong(first, std::this_thread::get_id()) &&
                               first != std::this_thread::get_id())
      all.has_seen_two_threads = true;
    std::unique_lock lock(all.mutex);
    if (Open* capture = all.open) {
      std::optional<std::string> culprit = objection(*capture, rule, call);
      if (!culprit) {
        *call.correlationData = guarded;
        static_cast<void>(lock.release());
        return;
      }
      if (!waits_for_its_end(*capture, lock)) {
        capture->outcome = {true, std::move(*culprit), CallStack::here()};
        end(*capture, true);
      }
    }
    for (const Open* cut : all.cut_on_default) order_as_on_default(*cut);
    *call.correlationData = unguarded;
    ++all.unguarded_calls;
  }

  /// A library that knew of the capture would work in another way, and fail if it were cut meanwhile.
  static void hide_capture(const CallRule::Arguments& given) {
    const Open* capture = state().open;
    if (capture != nullptr && given.status != nullptr &&
        (given.stream == capture->captured || capture->owner.forks_.streams.contains(given.stream)))
      *given.status = CU_STREAM_CAPTURE_STATUS_NONE;
  }

  static void finalize() {
    is_finalizing = false;
    cupti().cuptiFinalize();
  }

  static void after_unguarded(const CallRule& rule, const CUpti_CallbackData& call) {
    State& all = state();
    const std::scoped_lock lock(all.mutex);
    all.unguarded_calls = std::max(all.unguarded_calls - 1, 0);
    if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
    const CallRule::Arguments given = rule.read(call.functionParams);
    if (rule.kind == CallRule::Kind::launches) {
      all.proven.add(given);
      ++all.unguarded_launches;
    }
    if (rule.kind == CallRule::Kind::waits_for_event)
      all.events[given.event] = std::max(all.events[given.event], EventUse::ordering);
    if (rule.kind == CallRule::Kind::reads_timers)
      all.events[given.event] = all.events[given.second_event] = EventUse::timing;
  }

  CUpti_SubscriberHandle subscriber_ = nullptr;
};

GuardedCapture::GuardedCapture() : guard_(Guard::shared()) {}

bool GuardedCapture::is_running_here() { return is_in_a_step; }

double GuardedCapture::overhead_seconds() { return Guard::overhead_seconds(); }

void GuardedCapture::run_alone(const std::function<void()>& work) { Guard::run_alone(work); }

GuardedCapture::Outcome GuardedCapture::run(cudaStream_t stream,
                                            const std::function<bool(cudaStream_t)>& queue,
                                            const Launcher& launch) {
  forks_.streams.clear();
  forks_.events.clear();
  step_ends_.clear();
  Guard::Open capture{*this, stream, capturable(stream), launch};
  if (!Guard::begin(capture)) {
    queue(stream);
    capture.outcome.is_cut = true;
    return std::move(capture.outcome);
  }
  std::exception_ptr thrown;
  try {
    for (bool goes_on = true; goes_on;) {
      goes_on = queue(capture.captured);
      goes_on = Guard::end_step(capture) && goes_on;
    }
  } catch (...) {
    thrown = std::current_exception();
  }
  Guard::finish(capture, thrown != nullptr);
  if (capture.failure || thrown) std::rethrow_exception(capture.failure ? capture.failure : thrown);
  return std::move(capture.outcome);
}
#else
GuardedCapture::GuardedCapture() { throw EnvironmentError("this build has no CUPTI"); }
bool GuardedCapture::is_running_here() { return false; }
double GuardedCapture::overhead_seconds() { return 0; }
void GuardedCapture::run_alone(const std::function<void()>& work) { work(); }
GuardedCapture::Outcome GuardedCapture::run(cudaStream_t /*stream*/,
                                            const std::function<bool(cudaStream_t)>& /*queue*/,
                                            const Launcher& /*launch*/) {
  return {};
}
#endif

GuardedCapture::~GuardedCapture() = default;

}  // namespace lockstep::capture

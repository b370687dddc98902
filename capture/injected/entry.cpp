// Where CUDA and NVTX enter the injected library. Nothing here may throw into the program, or print.
#include <atomic>
#include <cstdlib>
#include <cstring>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <lockstep/capture/cupti.hpp>
#include <lockstep/capture/injected/calls.hpp>

namespace lockstep::record {
namespace {

/// It is never destroyed, since the program may call CUDA until its very end.
class Injection {
 public:
  /// Null in a process that `record` has not started.
  static Injection* get() {
    static Injection* const instance = []() -> Injection* {
      try {
        const char* request = std::getenv(Request::variable);
        return request != nullptr ? new Injection(request_in(request)) : nullptr;
      } catch (const std::exception&) {
        return nullptr;
      }
    }();
    return instance;
  }

  /// OpenCL's driver asks for it too, as when MPI surveys the machine.
  void attach() {
    if (is_attached_.exchange(true)) return;
    exclusively([&] {
      recorder_.report_status();
      const capture::Cupti cupti;
      CUpti_SubscriberHandle subscriber = cupti.subscribe(on_callback);
      for (CUpti_CallbackId id = 0; id < entries_.size(); ++id) {
        const char* own_name = nullptr;
        if (cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &own_name) != CUPTI_SUCCESS ||
            own_name == nullptr)
          continue;
        const std::string_view name = own_name;
        const bool is_per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
        Entry& entry = entries_[id] = {handler_for(is_per_thread ? name.substr(0, name.rfind('_')) : name),
                                       is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY};
        entry.is_launch = name.starts_with("cuLaunch") || name.starts_with("cuGraphLaunch");
        if (entry.handler.before || entry.handler.after)
          cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
      }
      for (const auto id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
        cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
      pthread_atfork(nullptr, nullptr, [] { get()->has_ended_ = true; });
    });
  }

  void begin_range(const char* name) {
    if (name != nullptr) exclusively([&] { recorder_.begin_range(name); });
  }

 private:
  struct Entry {
    CallHandler handler;
    CUstream default_stream;
    bool is_launch = false;
  };

  explicit Injection(Request request) : recorder_(std::move(request)) {}

  /// The first failure ends the recording, and the program runs on.
  template <class Work>
  void guarded(const Work& work) noexcept try {
    work();
  } catch (const std::exception& error) {
    try {
      if (!has_ended_.exchange(true)) recorder_.report_status(error.what());
    } catch (const std::exception&) {
      // `record` has gone.
    }
  }

  /// The recorder's own calls of CUDA are not traced.
  template <class Work>
  void exclusively(const Work& work) {
    if (has_ended_ || is_inside) return;
    const std::scoped_lock lock(mutex_);
    is_inside = true;
    if (!has_ended_) guarded(work);
    is_inside = false;
  }

  /// Unless a call blocks, no other thread's comes between its start and its end. So the recorded order is
  /// the true one.
  void on_call(const Entry& entry, const CUpti_CallbackData& data) {
    const DriverCall call{data.functionName, data.functionParams, entry.default_stream};
    if (data.callbackSite == CUPTI_API_ENTER) {
      *data.correlationData = !entry.handler.blocks && !has_ended_ && !is_inside ? 1 : 0;
      if (*data.correlationData != 0) mutex_.lock();
      return exclusively([&] {
        recorder_.enter(data.context);
        if (entry.handler.before) entry.handler.before(recorder_, call);
      });
    }
    exclusively([&] {
      if (entry.handler.after && *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS)
        entry.handler.after(recorder_, call);
      // Handlers run in the reverse order, so this one comes before those that shut CUDA down.
      if (entry.is_launch && !std::exchange(has_exit_handler_, true)) std::atexit([] { get()->finish(); });
      recorder_.leave();
    });
    if (*data.correlationData != 0) mutex_.unlock();
  }

  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
      return exclusively([&] { recorder_.forget_context(data.context); });
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    if (!has_ended_) guarded([&] { recorder_.program.code.add_cubin({module.pCubin, module.cubinSize}); });
  }

  static void CUPTIAPI on_callback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data) {
    const int error = errno;
    domain == CUPTI_CB_DOMAIN_RESOURCE
        ? get()->on_resource(id, *static_cast<const CUpti_ResourceData*>(data))
        : get()->on_call(get()->entries_[id], *static_cast<const CUpti_CallbackData*>(data));
    errno = error;
  }

  void finish() {
    exclusively([&] { recorder_.finish(); });
    has_ended_ = true;
  }

  static constexpr std::size_t most_functions = 2048;  ///< CUDA 13 has about 800
  static inline thread_local bool is_inside = false;

  Recorder recorder_;
  std::vector<Entry> entries_{most_functions};
  std::recursive_mutex mutex_;
  std::atomic<bool> is_attached_ = false, has_ended_ = false;
  bool has_exit_handler_ = false;
};

int on_name(const char* name) {
  if (Injection* injection = Injection::get()) injection->begin_range(name);
  return 0;
}

int on_attributes(const nvtxEventAttributes_t* attributes) {
  const bool is_text = attributes->messageType == NVTX_MESSAGE_TYPE_ASCII ||
                       attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
  return is_text ? on_name(attributes->message.ascii) : 0;
}

/// The handle of a domain or a string is a copy of its text.
void take_nvtx_calls(const NvtxExportTableCallbacks& callbacks) {
  const auto take = [&](NvtxCallbackModule module, unsigned id, auto* function) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    if (callbacks.GetModuleFunctionTable(module, &table, &size) != 0 && id < size && table[id] != nullptr)
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  take(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, on_name);
  take(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, on_attributes);
  take(
      NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartA,
      +[](const char* name) -> nvtxRangeId_t { return on_name(name); });
  take(
      NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartEx,
      +[](const nvtxEventAttributes_t* attributes) -> nvtxRangeId_t { return on_attributes(attributes); });
  take(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx,
      +[](void* /*domain*/, const nvtxEventAttributes_t* attributes) { return on_attributes(attributes); });
  take(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeStartEx,
      +[](void* /*domain*/, const nvtxEventAttributes_t* attributes) -> nvtxRangeId_t {
        return on_attributes(attributes);
      });
  take(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, +[](const char* name) { return strdup(name); });
  take(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA,
      +[](void* /*domain*/, const char* text) { return strdup(text); });
}

}  // namespace
}  // namespace lockstep::record

// NOLINTBEGIN(readability-identifier-naming): CUDA and NVTX look for these names
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  if (auto* injection = lockstep::record::Injection::get()) injection->attach();
  return 1;
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(table_of(NVTX_ETID_CALLBACKS));
  if (callbacks != nullptr) lockstep::record::take_nvtx_calls(*callbacks);
  return 1;
}
// NOLINTEND(readability-identifier-naming)

#include <algorithm>
#include <cstring>
#include <map>

#include <lockstep/capture/cupti.hpp>
#include <lockstep/capture/cupti_rules.hpp>

namespace lockstep::capture {
namespace {

using CallKind = CallRule::Kind;

template <class Parameters>
CallRule::Arguments arguments_in(const void* parameters) {
  Parameters given;
  std::memcpy(&given, parameters, sizeof given);
  CallRule::Arguments read{.stream = stream_of(given)};
  if constexpr (requires { given.hEvent; }) read.event = given.hEvent;
  if constexpr (requires { given.hStart; })
    std::tie(read.event, read.second_event) = std::tie(given.hStart, given.hEnd);
  if constexpr (requires { given.flags; }) read.is_plain = given.flags == 0;
  if constexpr (requires { given.Flags; }) read.is_plain = given.Flags == 0;
  if constexpr (requires { given.captureStatus; }) read.status = given.captureStatus;
  if constexpr (requires { given.f; }) std::tie(read.kernel, read.attributes) = launch_in(given);
  if constexpr (requires { given.ByteCount; }) read.ends = {given.src, given.dst};
  if constexpr (requires { given.pCopy; }) {
    const auto end = [](CUmemorytype type, const void* host, CUdeviceptr any) {
      return type == CU_MEMORYTYPE_HOST      ? reinterpret_cast<CUdeviceptr>(host)
             : type == CU_MEMORYTYPE_UNIFIED ? any
                                             : 0;
    };
    read.ends = {end(given.pCopy->srcMemoryType, given.pCopy->srcHost, given.pCopy->srcDevice),
                 end(given.pCopy->dstMemoryType, given.pCopy->dstHost, given.pCopy->dstDevice)};
  }
  return read;
}

struct TimerParameters {
  float* milliseconds;
  CUevent hStart, hEnd;  // NOLINT(readability-identifier-naming): as CUPTI names them
};

std::map<std::string_view, CallRule> rules_by_name() {
#define LOCKSTEP_RULE(name, kind)                          \
  {                                                        \
#name, { CallKind::kind, arguments_in<name##_params> } \
  }
  const CallRule linear_copy{CallKind::transfers,
                             arguments_in<cuMemcpyAsync_params>};  // they are laid out alike
  const CallRule timers{CallKind::reads_timers, arguments_in<TimerParameters>};
  const CallRule capture_info{CallKind::asks_for_capture, arguments_in<cuStreamIsCapturing_params>};
  return {LOCKSTEP_RULE(cuLaunchKernel, launches),
          LOCKSTEP_RULE(cuLaunchKernelEx, launches),
          LOCKSTEP_RULE(cuLaunchCooperativeKernel, launches),
          {"cuMemcpyAsync", linear_copy},
          {"cuMemcpyHtoDAsync_v2", linear_copy},
          {"cuMemcpyDtoHAsync_v2", linear_copy},
          {"cuMemcpyDtoDAsync_v2", linear_copy},
          LOCKSTEP_RULE(cuMemcpy2DAsync_v2, transfers),
          LOCKSTEP_RULE(cuMemcpy3DAsync_v2, transfers),
          LOCKSTEP_RULE(cuMemsetD8Async, transfers),
          LOCKSTEP_RULE(cuMemsetD16Async, transfers),
          LOCKSTEP_RULE(cuMemsetD32Async, transfers),
          LOCKSTEP_RULE(cuMemsetD2D8Async, transfers),
          LOCKSTEP_RULE(cuMemsetD2D16Async, transfers),
          LOCKSTEP_RULE(cuMemsetD2D32Async, transfers),
          LOCKSTEP_RULE(cuEventRecord, records_event),
          LOCKSTEP_RULE(cuEventRecordWithFlags, records_event),
          LOCKSTEP_RULE(cuStreamWaitEvent, waits_for_event),
          LOCKSTEP_RULE(cuEventDestroy_v2, destroys_event),
          {"cuStreamIsCapturing", capture_info},
          LOCKSTEP_RULE(cuStreamSynchronize, waits),
          LOCKSTEP_RULE(cuStreamQuery, other),
          {"cuEventElapsedTime", timers},
          {"cuEventElapsedTime_v2", timers},
          {"cuStreamGetCaptureInfo", capture_info},
          {"cuStreamGetCaptureInfo_v2", capture_info},
          {"cuStreamGetCaptureInfo_v3", capture_info},
          LOCKSTEP_RULE(cuLaunchHostFunc, unreadable),
          LOCKSTEP_RULE(cuMemAllocAsync, unreadable),
          LOCKSTEP_RULE(cuMemAllocFromPoolAsync, unreadable),
          LOCKSTEP_RULE(cuMemFreeAsync, unreadable)};
#undef LOCKSTEP_RULE
}

CallKind kind_by_name(std::string_view name) {
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
  };
  if (has({"cuGraphLaunch", "cuGraphUpload", "cuStreamGetFlags", "cuStreamGetId", "cuStreamGetDev"}))
    return CallKind::other;
  if (has({"Synchronize"})) return CallKind::waits;
  if (has({"Get",
           "Occupancy",
           "cuTensorMap",
           "cuFuncSet",
           "cuKernelSet",
           "cuStreamSetAttribute",
           "cuStreamCopyAttributes",
           "CaptureMode",
           "cuEventCreate",
           "cuStreamCreate",
           "ObjectCreate",
           "cuCtxSetCurrent",
           "cuCtxPushCurrent",
           "cuCtxPopCurrent",
           "PrimaryCtxRetain",
           "cuInit",
           "cuDeviceTotalMem",
           "cuDeviceCan",
           "cuLink",
           "cuModuleLoad",
           "cuLibraryLoad",
           "cuFuncLoad",
           "cuFuncIsLoaded",
           "Enumerate"}))
    return CallKind::harmless;
  if (has({"cuGraph", "cuUserObject", "Capture", "WriteValue", "WaitValue", "BatchMemOp",
           "ExternalSemaphores", "PeerAsync", "AAsync", "AtoHAsync", "cuStreamDestroy", "ObjectDestroy",
           "cuProfiler"}))
    return CallKind::unreadable;
  if (has({"Async"})) return CallKind::other;
  if (has({"Memcpy", "Memset"})) return CallKind::blocks;
  return has({"MemAlloc", "HostAlloc", "MemFree", "ArrayCreate", "Array3DCreate", "ArrayDestroy"})
             ? CallKind::allocates
             : CallKind::other;
}

}  // namespace

CallRule::Arguments CallRule::read(const void* parameters) const {
  if (reader == nullptr) return {};
  Arguments given = reader(parameters);
  if (given.stream == nullptr) given.stream = is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  return given;
}

const std::vector<CallRule>& call_rules() {
  // It is never destroyed, since CUDA is still called as the process exits.
  static const auto& rules = *new std::vector<CallRule>([] {
    const std::map<std::string_view, CallRule> known = rules_by_name();
    std::vector<CallRule> by_id(CUPTI_DRIVER_TRACE_CBID_SIZE);
    for (CUpti_CallbackId id = 1; id < by_id.size(); ++id) {
      const char* text = nullptr;
      if (cupti().cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &text) != CUPTI_SUCCESS ||
          text == nullptr)
        continue;
      std::string_view name = text;
      const bool is_per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
      if (is_per_thread) name.remove_suffix(std::strlen("_ptsz"));
      by_id[id] = known.contains(name) ? known.at(name) : CallRule{kind_by_name(name)};
      by_id[id].is_per_thread = is_per_thread;
    }
    return by_id;
  }());
  return rules;
}

const CallRule& rule_for(CUpti_CallbackId id) { return call_rules()[id < call_rules().size() ? id : 0]; }

}  // namespace lockstep::capture

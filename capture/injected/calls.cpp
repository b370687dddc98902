#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/capture/cupti_parameters.hpp>
#include <lockstep/capture/injected/calls.hpp>

namespace lockstep::record {
namespace {

using capture::launch_in, capture::stream_of;
using Table = std::map<std::string_view, CallHandler>;
using Hook = CallHandler::Hook;

/// Takes a function of the recorder and the parameters.
template <class Parameters, class Function>
Hook with(Function function) {
  return [=](Recorder& recorder, const DriverCall& call) { function(recorder, call.as<Parameters>()); };
}

/// Takes a function of the recorder, the parameters and the stream. It is not called if that stream captures.
template <class Parameters, class Function>
Hook on_stream(Function function) {
  return [=](Recorder& recorder, const DriverCall& call) {
    const auto given = call.as<Parameters>();
    CUstream stream = call.stream(stream_of(given));
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (recorder.program.captures > 0) recorder_driver().cuStreamIsCapturing(stream, &status);
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) function(recorder, given, stream);
  };
}

template <class Parameters>
CallHandler launch() {
  return {on_stream<Parameters>([](Recorder& recorder, const auto& given, CUstream stream) {
            const auto [params, attributes] = launch_in(given);
            recorder.before_launch(params, attributes, stream);
          }),
          on_stream<Parameters>([](Recorder& recorder, const auto& given, CUstream stream) {
            const auto [params, attributes] = launch_in(given);
            recorder.after_launch(params, attributes, stream);
          })};
}

CUDA_MEMCPY3D in_three_dimensions(const CUDA_MEMCPY3D& copy) { return copy; }

CUDA_MEMCPY3D in_three_dimensions(const CUDA_MEMCPY2D& copy) {
  return {copy.srcXInBytes,
          copy.srcY,
          0,
          0,
          copy.srcMemoryType,
          copy.srcHost,
          copy.srcDevice,
          copy.srcArray,
          nullptr,
          copy.srcPitch,
          copy.Height,
          copy.dstXInBytes,
          copy.dstY,
          0,
          0,
          copy.dstMemoryType,
          copy.dstHost,
          copy.dstDevice,
          copy.dstArray,
          nullptr,
          copy.dstPitch,
          copy.Height,
          copy.WidthInBytes,
          copy.Height,
          1};
}

template <class Parameters>
std::optional<Operation> transfer_of(const Parameters& given, const Memory& memory) {
  if constexpr (requires { given.pCopy; }) {
    return operation_of(in_three_dimensions(*given.pCopy), memory);
  } else if constexpr (requires { given.ByteCount; }) {
    return operation_of(CUDA_MEMCPY3D{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                      .srcDevice = given.src,
                                      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                      .dstDevice = given.dst,
                                      .WidthInBytes = given.ByteCount,
                                      .Height = 1,
                                      .Depth = 1},
                        memory);
  } else {
    const auto value = [&] {
      if constexpr (requires { given.uc; })
        return given.uc;
      else if constexpr (requires { given.us; })
        return given.us;
      else
        return given.ui;
    }();
    if constexpr (requires { given.N; })
      return operation_of(CUDA_MEMSET_NODE_PARAMS{given.dstDevice, 0, value, sizeof value, given.N, 1},
                          memory);
    else
      return operation_of(CUDA_MEMSET_NODE_PARAMS{given.dstDevice, given.dstPitch, value, sizeof value,
                                                  given.Width, given.Height},
                          memory);
  }
}

template <class Parameters>
CallHandler transfer() {
  static constexpr bool is_async = requires(Parameters given) { given.hStream; };
  return {on_stream<Parameters>([](Recorder& recorder, const auto& given, CUstream /*stream*/) {
            if (const auto operation = transfer_of(given, recorder.program.memory))
              recorder.before_transfer(*operation);
          }),
          on_stream<Parameters>([](Recorder& recorder, const auto& given, CUstream stream) {
            std::optional<Operation> operation = transfer_of(given, recorder.program.memory);
            operation ? recorder.after_transfer(std::move(*operation), stream, is_async)
                      : recorder.after_unknown_work(uses_arrays);
          }),
          !is_async};
}

void add_work(Table& table) {
  table["cuLaunchKernel"] = launch<cuLaunchKernel_params>();
  table["cuLaunchKernelEx"] = launch<cuLaunchKernelEx_params>();
  table["cuLaunchCooperativeKernel"] = launch<cuLaunchCooperativeKernel_params>();
  table["cuLaunchHostFunc"].after = table["cuStreamAddCallback"].after =
      on_stream<cuLaunchHostFunc_params>([](Recorder& recorder, const auto& /*given*/, CUstream stream) {
        recorder.after_host_function(stream);
      });
  for (const char* name : {"cuStreamWaitValue32", "cuStreamWaitValue64", "cuStreamBatchMemOp",
                           "cuStreamWaitValue32_v2", "cuStreamWaitValue64_v2", "cuStreamBatchMemOp_v2"})
    table[name].after = on_stream<cuStreamSynchronize_params>([](Recorder& recorder, const auto& /*given*/,
                                                                 CUstream stream) {
      recorder.program.note_gate(stream);
      recorder.after_unknown_work("its streams wait for values in memory, which a recording does not hold");
    });
  // Their parameters are laid out alike.
  for (const char* name : {"cuMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2"})
    table[name] = transfer<cuMemcpy_params>();
  for (const char* name :
       {"cuMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2"})
    table[name] = transfer<cuMemcpyAsync_params>();
#define LOCKSTEP_TRANSFERS(stem) \
  table[#stem "_v2"] = transfer<stem##_v2_params>(), table[#stem "Async"] = transfer<stem##Async_params>()
  LOCKSTEP_TRANSFERS(cuMemsetD8);
  LOCKSTEP_TRANSFERS(cuMemsetD16);
  LOCKSTEP_TRANSFERS(cuMemsetD32);
  LOCKSTEP_TRANSFERS(cuMemsetD2D8);
  LOCKSTEP_TRANSFERS(cuMemsetD2D16);
  LOCKSTEP_TRANSFERS(cuMemsetD2D32);
  table["cuMemcpy2D_v2"] = table["cuMemcpy2DUnaligned_v2"] = transfer<cuMemcpy2D_v2_params>();
  table["cuMemcpy2DAsync_v2"] = transfer<cuMemcpy2DAsync_v2_params>();
  table["cuMemcpy3D_v2"] = transfer<cuMemcpy3D_v2_params>();
  table["cuMemcpy3DAsync_v2"] = transfer<cuMemcpy3DAsync_v2_params>();
}

void add_ordering(Table& table) {
  for (const char* name :
       {"cuCtxSynchronize", "cuCtxSynchronize_v2", "cuStreamSynchronize", "cuEventSynchronize"})
    table[name] = {.after = [](Recorder& recorder, const DriverCall& /*call*/) { recorder.after_wait(); },
                   .blocks = true};
  table["cuStreamQuery"].after = table["cuEventQuery"].after =
      [](Recorder& recorder, const DriverCall& /*call*/) { recorder.after_wait(true); };
  table["cuEventRecord"].after = table["cuEventRecordWithFlags"].after =
      on_stream<cuEventRecord_params>([](Recorder& recorder, const auto& given, CUstream stream) {
        if (WindowMaker* maker = recorder.maker()) maker->record_event(given.hEvent, stream);
      });
  table["cuStreamWaitEvent"].after =
      on_stream<cuStreamWaitEvent_params>([](Recorder& recorder, const auto& given, CUstream stream) {
        if (WindowMaker* maker = recorder.maker()) maker->wait_for_event(stream, given.hEvent);
      });
  for (const char* name : {"cuStreamBeginCapture", "cuStreamBeginCapture_v2", "cuStreamBeginCaptureToGraph"})
    table[name].after = [](Recorder& recorder, const DriverCall& /*call*/) { ++recorder.program.captures; };
  // It ends a capture even when it fails.
  table["cuStreamEndCapture"].before = [](Recorder& recorder, const DriverCall& call) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    recorder_driver().cuStreamIsCapturing(call.stream(call.as<cuStreamEndCapture_params>().hStream), &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) --recorder.program.captures;
  };
}

/// Takes a function of the executable and the parameters.
template <class Parameters, class Function>
Hook on_graph(Function function) {
  return with<Parameters>([=](Recorder& recorder, const Parameters& given) {
    if (const auto known = recorder.graphs.find(given.hGraphExec); known != recorder.graphs.end())
      function(known->second, given);
  });
}

void set_node(Executable& graph, CUgraphNode node, const CUgraphNodeParams& params) {
  if (const auto& kernel = params.kernel; params.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    graph.set(node,
              CUDA_KERNEL_NODE_PARAMS{kernel.func, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ,
                                      kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ,
                                      kernel.sharedMemBytes, kernel.kernelParams, kernel.extra, kernel.kern});
  } else if (const auto& fill = params.memset; params.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    graph.set(node, CUDA_MEMSET_NODE_PARAMS{fill.dst, fill.pitch, fill.value, fill.elementSize, fill.width,
                                            fill.height});
  } else if (params.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    graph.set(node, params.memcpy.copyParams);
  } else if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    graph.update_child(node, params.graph.graph);
  }
}

void add_graphs(Table& table) {
  for (const char* name : {"cuGraphInstantiate", "cuGraphInstantiate_v2", "cuGraphInstantiateWithFlags",
                           "cuGraphInstantiateWithParams"})
    table[name].after = with<cuGraphInstantiateWithFlags_params>([](Recorder& recorder, const auto& given) {
      recorder.graphs.erase(*given.phGraphExec);
      recorder.graphs.try_emplace(*given.phGraphExec, given.hGraph, recorder.program.code,
                                  recorder.program.memory);
    });
  table["cuGraphExecDestroy"].after = with<cuGraphExecDestroy_params>(
      [](Recorder& recorder, const auto& given) { recorder.graphs.erase(given.hGraphExec); });
  table["cuGraphLaunch"] = {
      on_stream<cuGraphLaunch_params>([](Recorder& recorder, const auto& given, CUstream stream) {
        recorder.before_graph(given.hGraph, stream);
      }),
      on_stream<cuGraphLaunch_params>([](Recorder& recorder, const auto& given, CUstream stream) {
        recorder.after_graph(given.hGraph, stream);
      })};
  table["cuGraphExecUpdate"].after = table["cuGraphExecUpdate_v2"].after =
      on_graph<cuGraphExecUpdate_v2_params>(
          [](Executable& graph, const auto& given) { graph.update(given.hGraph); });
  table["cuGraphExecKernelNodeSetParams_v2"].after = on_graph<cuGraphExecKernelNodeSetParams_v2_params>(
      [](Executable& graph, const auto& given) { graph.set(given.hNode, *given.nodeParams); });
  table["cuGraphExecKernelNodeSetParams"].after =
      on_graph<cuGraphExecKernelNodeSetParams_v2_params>([](Executable& graph, const auto& given) {
        CUDA_KERNEL_NODE_PARAMS params{};
        std::memcpy(&params, given.nodeParams, sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
        graph.set(given.hNode, params);
      });
  table["cuGraphExecMemcpyNodeSetParams"].after = on_graph<cuGraphExecMemcpyNodeSetParams_params>(
      [](Executable& graph, const auto& given) { graph.set(given.hNode, *given.copyParams); });
  table["cuGraphExecMemsetNodeSetParams"].after = on_graph<cuGraphExecMemsetNodeSetParams_params>(
      [](Executable& graph, const auto& given) { graph.set(given.hNode, *given.memsetParams); });
  table["cuGraphExecChildGraphNodeSetParams"].after = on_graph<cuGraphExecChildGraphNodeSetParams_params>(
      [](Executable& graph, const auto& given) { graph.update_child(given.hNode, given.childGraph); });
  table["cuGraphExecNodeSetParams"].after = on_graph<cuGraphExecNodeSetParams_params>(
      [](Executable& graph, const auto& given) { set_node(graph, given.hNode, *given.nodeParams); });
  table["cuGraphNodeSetEnabled"].after = on_graph<cuGraphNodeSetEnabled_params>(
      [](Executable& graph, const auto& given) { graph.enable(given.hNode, given.isEnabled != 0); });
}

Hook allocation(Region::Kind kind) {
  return with<cuMemAlloc_v2_params>([=](Recorder& recorder, const auto& given) {
    recorder.after_allocation({{kind, *given.dptr, given.bytesize}});
  });
}

void add_memory(Table& table) {
  using enum Region::Kind;
  // All of these start with a pointer to the result, and the size.
  table["cuMemAlloc_v2"].after = allocation(device);
  table["cuMemAllocManaged"].after = allocation(managed);
  table["cuMemAllocHost_v2"].after = table["cuMemHostAlloc"].after = allocation(pinned);
  table["cuMemAllocPitch_v2"].after =
      with<cuMemAllocPitch_v2_params>([](Recorder& recorder, const auto& given) {
        recorder.after_allocation({{device, *given.dptr, *given.pPitch * given.Height}});
      });
  table["cuMemHostRegister"].after = table["cuMemHostRegister_v2"].after =
      with<cuMemHostRegister_v2_params>([](Recorder& recorder, const auto& given) {
        recorder.after_allocation({{pinned, address_of(given.p), given.bytesize}});
      });
  const auto from_pool = [](Recorder& recorder, const auto& given, CUstream /*stream*/) {
    recorder.after_allocation({{device, *given.dptr, given.bytesize}}, true);
  };
  table["cuMemAllocAsync"].after = on_stream<cuMemAllocAsync_params>(from_pool);
  table["cuMemAllocFromPoolAsync"].after = on_stream<cuMemAllocFromPoolAsync_params>(from_pool);
  table["cuMemMap"].after = with<cuMemMap_params>([](Recorder& recorder, const auto& given) {
    recorder.after_allocation({.region = {device, given.ptr, given.size}, .is_mapped = true});
  });

  for (const char* name : {"cuMemFree_v2", "cuMemFreeHost", "cuMemHostUnregister"})
    table[name] = {with<cuMemFree_v2_params>(
                       [](Recorder& recorder, const auto& given) { recorder.before_release(given.dptr); }),
                   with<cuMemFree_v2_params>(
                       [](Recorder& recorder, const auto& given) { recorder.after_release(given.dptr); })};
  table["cuMemFreeAsync"] = {
      on_stream<cuMemFreeAsync_params>([](Recorder& recorder, const auto& given, CUstream /*stream*/) {
        recorder.before_release(given.dptr, true);
      }),
      on_stream<cuMemFreeAsync_params>([](Recorder& recorder, const auto& given, CUstream /*stream*/) {
        recorder.after_release(given.dptr, true);
      })};
  table["cuMemUnmap"].before = with<cuMemUnmap_params>([](Recorder& recorder, const auto& given) {
    for (std::uint64_t address = given.ptr; address < given.ptr + given.size;) {
      const Allocation* mapping = recorder.program.memory.at(address);
      if (mapping == nullptr) return;
      const std::uint64_t first = std::exchange(address, address + mapping->region.bytes);
      recorder.before_release(first, true);
      recorder.after_release(first, true);
    }
  });

  table["cuTexObjectCreate"].after =
      with<cuTexObjectCreate_params>([](Recorder& recorder, const auto& given) {
        const auto& texture = recorder.program.textures[{*given.pTexObject, false}] =
            texture_of(*given.pTexObject, *given.pResDesc, *given.pTexDesc);
        if (WindowMaker* maker = recorder.maker()) maker->add_texture(texture);
      });
  table["cuSurfObjectCreate"].after =
      with<cuSurfObjectCreate_params>([](Recorder& recorder, const auto& given) {
        recorder.program.textures[{*given.pSurfObject, true}] = std::nullopt;
        if (WindowMaker* maker = recorder.maker()) maker->add_texture(std::nullopt);
      });
  table["cuTexObjectDestroy"].after =
      with<cuTexObjectDestroy_params>([](Recorder& recorder, const auto& given) {
        recorder.program.textures.erase({given.texObject, false});
      });
  table["cuSurfObjectDestroy"].after =
      with<cuSurfObjectDestroy_params>([](Recorder& recorder, const auto& given) {
        recorder.program.textures.erase({given.surfObject, true});
      });

  const auto may_end = [](LoopWatch::Sign sign) {
    return CallHandler{.before = [=](Recorder& recorder, const DriverCall& /*call*/) {
      recorder.before_context_may_end(sign);
    }};
  };
  for (const char* name : {"cuCtxDestroy_v2", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"})
    table[name] = may_end(LoopWatch::Sign::strong);
  table["cuDevicePrimaryCtxRelease"] = table["cuDevicePrimaryCtxRelease_v2"] = may_end(LoopWatch::Sign::weak);
}

/// A call that may load cubins. `function` takes the recorder and the parameters, and returns their owner.
template <class Parameters, class Function>
CallHandler loading(Function function) {
  return {[](Recorder& recorder, const DriverCall& /*call*/) { recorder.program.code.begin_loading(); },
          with<Parameters>([=](Recorder& recorder, const Parameters& given) {
            recorder.program.code.end_loading(function(recorder, given));
          })};
}

const void* add_variable(Recorder& recorder, const void* owner, const auto& given) {
  if (given.dptr != nullptr && given.bytes != nullptr)
    recorder.after_allocation({.region = {.kind = Region::Kind::variable,
                                          .address = *given.dptr,
                                          .bytes = *given.bytes,
                                          .symbol = given.name},
                               .owner = owner},
                              true);
  return owner;
}

bool keeps_image(const cuLibraryLoadData_params& given) {
  return std::ranges::count(std::span(given.libraryOptions, given.numLibraryOptions),
                            CU_LIBRARY_BINARY_IS_PRESERVED) > 0;
}

void add_code(Table& table) {
  for (const char* name : {"cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary"})
    table[name] = loading<cuModuleLoadData_params>([](Recorder& recorder, const auto& given) {
      recorder.program.code.add_image(*given.module, given.image, false);
      return *given.module;
    });
  table["cuModuleLoad"] = table["cuLibraryLoadFromFile"] =
      loading<cuModuleLoad_params>([](Recorder& /*recorder*/, const auto& given) { return *given.module; });
  table["cuLibraryLoadData"] = loading<cuLibraryLoadData_params>([](Recorder& recorder, const auto& given) {
    recorder.program.code.add_image(*given.library, given.code, keeps_image(given));
    return *given.library;
  });
  table["cuLibraryGetKernel"] = loading<cuLibraryGetKernel_params>([](Recorder& recorder, const auto& given) {
    recorder.program.code.add_library_kernel(*given.pKernel, given.library);
    return given.library;
  });
  table["cuLibraryGetModule"] = loading<cuLibraryGetModule_params>([](Recorder& recorder, const auto& given) {
    recorder.program.code.set_library(*given.pMod, given.library);
    return given.library;
  });
  table["cuKernelGetFunction"] =
      loading<cuKernelGetFunction_params>([](Recorder& recorder, const auto& given) {
        const void* library = recorder.program.code.library_of(given.kernel);
        recorder.program.code.set_library(*given.pFunc, library);
        return library;
      });
  table["cuLibraryGetGlobal"] = table["cuLibraryGetManaged"] = loading<cuLibraryGetGlobal_params>(
      [](Recorder& recorder, const auto& given) { return add_variable(recorder, given.library, given); });
  table["cuModuleGetGlobal_v2"] = loading<cuModuleGetGlobal_v2_params>(
      [](Recorder& recorder, const auto& given) { return add_variable(recorder, given.hmod, given); });
  table["cuModuleUnload"].before = table["cuLibraryUnload"].before = with<cuModuleUnload_params>(
      [](Recorder& recorder, const auto& given) { recorder.before_unloading(given.hmod); });
}

/// By its name, so that a function of a later CUDA is not overlooked.
bool is_other_work(std::string_view name) {
  return std::ranges::any_of(
      std::array{"cuLaunch", "cuMemcpy", "cuMemset", "cuStreamWriteValue", "cuMemBatchDecompress"},
      [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

CallHandler handler_for(std::string_view name) {
  static const Table table = [] {
    Table all;
    for (const auto add : {add_work, add_ordering, add_graphs, add_memory, add_code}) add(all);
    return all;
  }();
  if (const auto known = table.find(name); known != table.end()) return known->second;
  if (!is_other_work(name)) return {};
  return {.after =
              [](Recorder& recorder, const DriverCall& call) {
                recorder.after_unknown_work(
                    fmt::format("it calls {}, which a recording does not hold", call.name));
              },
          .blocks = true};
}

}  // namespace lockstep::record

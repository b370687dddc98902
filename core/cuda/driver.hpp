// The driver API. Unlike the runtime API, it can read the kernel nodes of any library.
#pragma once

#include <cuda.h>

#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep::cuda {

struct DriverLibrary {
  SharedLibrary library{"libcuda.so.1", "/usr/lib/wsl/lib"};
};

struct Driver : DriverLibrary {
  LOCKSTEP_LOADED_FUNCTION(cuCtxGetCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxPopCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxPushCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxSynchronize);
  LOCKSTEP_LOADED_FUNCTION(cuFuncGetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuFuncGetModule);
  LOCKSTEP_LOADED_FUNCTION(cuFuncSetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuGetErrorName);
  LOCKSTEP_LOADED_FUNCTION(cuGraphAddKernelNode);
  LOCKSTEP_LOADED_FUNCTION(cuGraphAddMemcpyNode);
  LOCKSTEP_LOADED_FUNCTION(cuGraphAddMemsetNode);
  LOCKSTEP_LOADED_FUNCTION(cuGraphChildGraphNodeGetGraph);
  LOCKSTEP_LOADED_FUNCTION(cuGraphExecKernelNodeSetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphExecMemcpyNodeSetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphExecMemsetNodeSetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphGetNodes);
  LOCKSTEP_LOADED_FUNCTION(cuGraphKernelNodeGetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuGraphKernelNodeGetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphKernelNodeSetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuGraphMemcpyNodeGetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphMemsetNodeGetParams);
  LOCKSTEP_LOADED_FUNCTION(cuGraphNodeGetType);
  LOCKSTEP_LOADED_FUNCTION(cuKernelGetFunction);
  LOCKSTEP_LOADED_FUNCTION(cuLaunchKernelEx);
  LOCKSTEP_LOADED_FUNCTION(cuMemGetAddressRange);
  LOCKSTEP_LOADED_FUNCTION(cuMemcpy3DAsync);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD16Async);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD2D16Async);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD2D32Async);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD2D8Async);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD32Async);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD8Async);
  LOCKSTEP_LOADED_FUNCTION(cuModuleGetGlobal);
  LOCKSTEP_LOADED_FUNCTION(cuPointerGetAttribute);
#if LOCKSTEP_READS_CAPTURES
  LOCKSTEP_LOADED_FUNCTION(cuFuncGetName);
  LOCKSTEP_LOADED_FUNCTION(cuFuncGetParamInfo);
  LOCKSTEP_LOADED_FUNCTION(cuGraphNodeGetDependencies_v2);
#endif
};

/// Throws `NotSupported` if the toolkit or the driver is too old to read a capture.
const Driver& driver();
CUcontext current_context();

/// Throws `DeviceError` unless the call has succeeded.
void check_driver(CUresult status, const char* call);

}  // namespace lockstep::cuda

/// `table` has loaded the function from the driver.
#define LOCKSTEP_CALL_OF(table, name, ...) ::lockstep::cuda::check_driver((table).name(__VA_ARGS__), #name)
#define LOCKSTEP_DRIVER_CALL(name, ...) LOCKSTEP_CALL_OF(::lockstep::cuda::driver(), name, __VA_ARGS__)

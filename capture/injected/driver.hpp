// The driver's functions that only the recorder calls.
#pragma once

#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/support/address.hpp>

namespace lockstep::record {

struct RecorderDriver : cuda::DriverLibrary {
  LOCKSTEP_LOADED_FUNCTION(cuCtxGetDevice);
  LOCKSTEP_LOADED_FUNCTION(cuCtxPopCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxPushCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxSynchronize);
  LOCKSTEP_LOADED_FUNCTION(cuDeviceGetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuDeviceGetName);
  LOCKSTEP_LOADED_FUNCTION(cuDriverGetVersion);
  LOCKSTEP_LOADED_FUNCTION(cuEventCreate);
  LOCKSTEP_LOADED_FUNCTION(cuEventDestroy);
  LOCKSTEP_LOADED_FUNCTION(cuEventElapsedTime);
  LOCKSTEP_LOADED_FUNCTION(cuEventQuery);
  LOCKSTEP_LOADED_FUNCTION(cuEventRecord);
  LOCKSTEP_LOADED_FUNCTION(cuFuncGetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuGraphMemAllocNodeGetParams);
  LOCKSTEP_LOADED_FUNCTION(cuLaunchKernel);
  LOCKSTEP_LOADED_FUNCTION(cuMemAlloc);
  LOCKSTEP_LOADED_FUNCTION(cuMemAllocHost);
  LOCKSTEP_LOADED_FUNCTION(cuMemGetAccess);
  LOCKSTEP_LOADED_FUNCTION(cuMemcpy);
  LOCKSTEP_LOADED_FUNCTION(cuMemsetD8);
  LOCKSTEP_LOADED_FUNCTION(cuModuleGetFunction);
  LOCKSTEP_LOADED_FUNCTION(cuModuleLoadData);
  LOCKSTEP_LOADED_FUNCTION(cuStreamGetFlags);
  LOCKSTEP_LOADED_FUNCTION(cuStreamIsCapturing);
  LOCKSTEP_LOADED_FUNCTION(cuStreamSynchronize);
};

const RecorderDriver& recorder_driver();

}  // namespace lockstep::record

#define LOCKSTEP_RECORDER_CALL(name, ...) \
  LOCKSTEP_CALL_OF(::lockstep::record::recorder_driver(), name, __VA_ARGS__)

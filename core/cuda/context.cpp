#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/cuda/context.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/driver.hpp>

namespace lockstep::cuda {
namespace {

/// Unlike `Driver`, it takes any driver of CUDA 12.
struct ContextFunctions : DriverLibrary {
  LOCKSTEP_LOADED_FUNCTION(cuCtxGetCurrent);
  LOCKSTEP_LOADED_FUNCTION(cuCtxGetId);
};

/// Never destroyed, since a static object may ask for it in its destructor.
const ContextFunctions& context_functions() {
  static const ContextFunctions& loaded = *new ContextFunctions;
  return loaded;
}

}  // namespace

Context Context::current() {
  Context context;
  const auto read = [&] {
    return context_functions().cuCtxGetCurrent(&context.handle_) == CUDA_SUCCESS &&
           context_functions().cuCtxGetId(context.handle_, &context.id_) == CUDA_SUCCESS;
  };
  if (read()) return context;
  LOCKSTEP_CUDA_CHECK(cudaSetDevice(current_device_index()));  // which makes one
  if (!read()) throw DeviceError("this thread has no CUDA context");
  return context;
}

bool Context::is_alive() const {
  unsigned long long id = 0;
  return context_functions().cuCtxGetId(handle_, &id) == CUDA_SUCCESS && id == id_;
}

}  // namespace lockstep::cuda

// CUPTI has a struct for the parameters of each function of the driver. These read any that has the members.
#pragma once

#include <span>
#include <utility>

#include <cupti.h>

namespace lockstep::capture {

template <class Parameters>
CUstream stream_of(const Parameters& given) {
  if constexpr (requires { given.config; })
    return given.config->hStream;
  else if constexpr (requires { given.hStream; })
    return given.hStream;
  else
    return nullptr;
}

template <class Parameters>
std::pair<CUDA_KERNEL_NODE_PARAMS, std::span<const CUlaunchAttribute>> launch_in(const Parameters& given) {
  static constexpr CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                 .value = {.cooperative = 1}};
  const auto with_shape = [&](const auto& shape, void** extra) {
    return CUDA_KERNEL_NODE_PARAMS{
        given.f,         shape.gridDimX,  shape.gridDimY,       shape.gridDimZ,     shape.blockDimX,
        shape.blockDimY, shape.blockDimZ, shape.sharedMemBytes, given.kernelParams, extra};
  };
  if constexpr (requires { given.config; })
    return {with_shape(*given.config, given.extra), {given.config->attrs, given.config->numAttrs}};
  else if constexpr (requires { given.extra; })
    return {with_shape(given, given.extra), {}};
  else
    return {with_shape(given, nullptr), {&cooperative, 1}};
}

}  // namespace lockstep::capture

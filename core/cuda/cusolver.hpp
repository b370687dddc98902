// cuSOLVER, loaded on first use: with the libraries that it needs, it maps some hundred megabytes.
#pragma once

#if LOCKSTEP_CUSOLVER
#include <cusolverDn.h>

#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep::cuda {

struct Cusolver {
  SharedLibrary library;
  LOCKSTEP_LOADED_FUNCTION(cusolverDnCreate);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnDestroy);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnSetStream);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnSgesvd);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnDgesvd);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnSgesvd_bufferSize);
  LOCKSTEP_LOADED_FUNCTION(cusolverDnDgesvd_bufferSize);
#if LOCKSTEP_DETERMINISTIC_SOLVER
  LOCKSTEP_LOADED_FUNCTION(cusolverDnSetDeterministicMode);
#endif
};

/// Throws `EnvironmentError` if the library cannot be loaded.
const Cusolver& cusolver();

}  // namespace lockstep::cuda
#endif

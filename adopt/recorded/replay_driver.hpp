// The driver's functions that only a replay calls.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/support/address.hpp>

namespace lockstep::record {

struct ReplayDriver : cuda::DriverLibrary {
  LOCKSTEP_LOADED_FUNCTION(cuFuncSetAttribute);
  LOCKSTEP_LOADED_FUNCTION(cuMemAddressFree);
  LOCKSTEP_LOADED_FUNCTION(cuMemAddressReserve);
  LOCKSTEP_LOADED_FUNCTION(cuMemCreate);
  LOCKSTEP_LOADED_FUNCTION(cuMemGetAllocationGranularity);
  LOCKSTEP_LOADED_FUNCTION(cuMemMap);
  LOCKSTEP_LOADED_FUNCTION(cuMemRelease);
  LOCKSTEP_LOADED_FUNCTION(cuMemSetAccess);
  LOCKSTEP_LOADED_FUNCTION(cuMemUnmap);
  LOCKSTEP_LOADED_FUNCTION(cuModuleGetFunction);
  LOCKSTEP_LOADED_FUNCTION(cuModuleLoadData);
  LOCKSTEP_LOADED_FUNCTION(cuModuleUnload);
  LOCKSTEP_LOADED_FUNCTION(cuTexObjectCreate);
  LOCKSTEP_LOADED_FUNCTION(cuTexObjectDestroy);
};

inline const ReplayDriver& replay_driver() {
  static const ReplayDriver loaded;
  return loaded;
}

/// Undoes what has been done, the last first.
class Cleanup {
 public:
  Cleanup() = default;
  ~Cleanup() {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  }
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;

  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }

 private:
  std::vector<std::function<void()>> steps_;
};

}  // namespace lockstep::record

#define LOCKSTEP_REPLAY_CALL(name, ...) \
  LOCKSTEP_CALL_OF(::lockstep::record::replay_driver(), name, __VA_ARGS__)

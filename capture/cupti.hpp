#pragma once

#include <cupti.h>
#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep::capture {

struct Cupti {
  SharedLibrary library{LOCKSTEP_CUPTI_SONAME, LOCKSTEP_CUPTI_FOLDER};

  LOCKSTEP_LOADED_FUNCTION(cuptiEnableCallback);
  LOCKSTEP_LOADED_FUNCTION(cuptiEnableDomain);
  LOCKSTEP_LOADED_FUNCTION(cuptiFinalize);
  LOCKSTEP_LOADED_FUNCTION(cuptiGetCallbackName);
  LOCKSTEP_LOADED_FUNCTION(cuptiSubscribe);
  LOCKSTEP_LOADED_FUNCTION(cuptiUnsubscribe);

  /// Throws `EnvironmentError` if it cannot.
  CUpti_SubscriberHandle subscribe(CUpti_CallbackFunc callback) const {
    CUpti_SubscriberHandle subscriber = nullptr;
    const CUptiResult status = cuptiSubscribe(&subscriber, callback, nullptr);
    if (status == CUPTI_SUCCESS) return subscriber;
    throw EnvironmentError(status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                               ? "a profiler or another tool holds CUPTI"
                               : fmt::format("CUPTI did not start (error {})", static_cast<int>(status)));
  }
};

/// It is loaded when it is first needed. Throws `EnvironmentError` if it cannot be.
inline const Cupti& cupti() {
  static const auto& loaded = *new Cupti;
  return loaded;
}

}  // namespace lockstep::capture

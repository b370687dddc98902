// What each of the driver's functions means to the recorder.
#pragma once

#include <cstring>

#include <lockstep/capture/injected/recorder.hpp>

namespace lockstep::record {

struct DriverCall {
  const char* name;
  const void* parameters;
  CUstream default_stream;

  /// CUPTI has a struct for the parameters of each function.
  template <class Parameters>
  [[nodiscard]] Parameters as() const {
    Parameters copy;
    std::memcpy(&copy, parameters, sizeof copy);
    return copy;
  }
  [[nodiscard]] CUstream stream(CUstream given) const { return given != nullptr ? given : default_stream; }
};

struct CallHandler {
  using Hook = std::function<void(Recorder&, const DriverCall&)>;

  Hook before{}, after{};
  bool blocks = false;  ///< so other threads must be free to make calls meanwhile
};

/// Empty for a function that does not matter. `name` has no suffix for the per-thread stream.
CallHandler handler_for(std::string_view name);

}  // namespace lockstep::record

// The library throws these and never prints or exits. Any other exception is a fault in Lockstep itself.
#pragma once

#include <stdexcept>

namespace lockstep {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A result is wrong: bits differ, or a state is not finite.
class CheckError : public Error {
 public:
  using Error::Error;
};

/// A case, an option or a plan breaks a rule.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A strategy cannot run this work, on this GPU or in this build.
class NotSupported : public Error {
 public:
  using Error::Error;
};

/// A run was asked to stop, and has saved its work.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// The machine is at fault: no GPU, too little memory, a failed write or CUDA call.
class EnvironmentError : public Error {
 public:
  using Error::Error;
};

/// A CUDA call has failed, which may be the fault of one kernel or one strategy.
class DeviceError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

}  // namespace lockstep

#pragma once

#include <exception>
#include <string>

namespace lockstep {

/// A run that a signal stopped exits with 128 plus the signal's number, as a shell would report it.
enum ExitStatus : int { success = 0, check_failed = 1, bad_input = 2, bad_environment = 3 };

/// What an exception means to the user.
struct Failure {
  int status;
  std::string message;
};
Failure failure_of(const std::exception_ptr& thrown);

}  // namespace lockstep

#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include <lockstep/core/support/descriptor.hpp>

namespace lockstep {

/// A child process in a process group of its own. The group is killed when this object ends, and the child
/// also when this process does. No shell sees its arguments, and what it prints is kept in memory.
class ChildProcess {
 public:
  static constexpr int passed_descriptor = 3;

  /// The program is a path, and is not looked up on PATH. The child starts in `folder`, and finds `pass`, if
  /// it is given, as its `passed_descriptor`. Throws `InputError` if the program cannot be started.
  ChildProcess(std::vector<std::string> command, const std::string& folder,
               const Descriptor& pass = Descriptor());
  /// As a shell would start it: it is looked up on PATH, and shares the process group, the folder, the input
  /// and the output. Each of `variables` is NAME=VALUE, and is added to its environment.
  static std::unique_ptr<ChildProcess> in_foreground(std::vector<std::string> command,
                                                     const std::vector<std::string>& variables);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// How a process ended.
  struct End {
    int status = 0;  ///< its exit status, if `signal` is 0
    int signal = 0;

    /// "exited with status 2", or "was killed by signal 11 (Segmentation fault)"
    [[nodiscard]] std::string describe() const;
  };
  /// Nothing if it is still running after `seconds`.
  [[nodiscard]] std::optional<End> wait(double seconds) const;

  void send(int signal) const;

  /// Its standard output and standard error, or as many of their last lines as fit into `most_bytes`.
  [[nodiscard]] std::string output(off_t most_bytes = std::numeric_limits<off_t>::max()) const;

 private:
  ChildProcess() = default;
  /// The child calls `prepare`, which may only make system calls, and fails if that does.
  void start(std::vector<std::string> command, const std::vector<std::string>& variables,
             const std::function<bool()>& prepare, const std::string& name);

  Descriptor output_;
  pid_t id_ = -1;
};

}  // namespace lockstep

#pragma once

#include <vector>

#include <sched.h>

namespace lockstep {

/// The cores that this thread may run on.
std::vector<int> allowed_cores();

/// Keeps this thread on one core while it lives. Threads that start meanwhile get all the cores that this one
/// had.
class PinnedThread {
 public:
  explicit PinnedThread(int core);
  ~PinnedThread();
  PinnedThread(const PinnedThread&) = delete;
  PinnedThread& operator=(const PinnedThread&) = delete;

 private:
  cpu_set_t before_{};
};

}  // namespace lockstep

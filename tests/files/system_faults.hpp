// Makes the system calls that write and lock files fail, for Lockstep and for HDF5 alike. This program
// defines those calls itself.
#pragma once

#include <cstdint>

namespace lockstep::test {

struct SystemFaults {
  /// The call to write, pwrite, ftruncate, fsync or rename that fails, counting from 1; 0 for none.
  std::int64_t failing_call = 0;
  enum class Failure { once, from_then_on, kills } failure = Failure::once;
  /// What flock fails with, if not 0, and how often.
  int lock_error = 0;
  std::int64_t lock_errors = INT64_MAX;
  /// As `lock_error`, it has flock succeed and lock nothing, as if each process had a node of its own.
  static constexpr int unshared_locks = -1;

  /// So far.
  std::int64_t calls = 0;
  std::int64_t bytes = 0;

  /// Has them apply in this process, and in any child that it starts, until `reset`.
  void apply() const;
  static void reset() { SystemFaults().apply(); }
  static SystemFaults& current();
};

}  // namespace lockstep::test

#pragma once

#include <filesystem>
#include <string>
#include <thread>

#include <lockstep/core/support/process.hpp>

namespace lockstep {

/// Keeps other processes from writing `file`, by a lock on a second file, which also names its holder. The
/// lock ends with its process, for whatever reason.
///
/// On a file system without locks, whoever creates that file holds it, and touches it every few seconds. It
/// may be taken over if its holder is gone from this host, or has not touched it for a minute.
class FileLock {
 public:
  /// Throws `EnvironmentError` if another process still holds it after `patience` seconds. Until then it also
  /// waits for a holder whose lock it cannot see, as where each node has locks of its own.
  FileLock(std::filesystem::path file, const char* suffix, double patience);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  /// Throws `EnvironmentError` if another process has taken it over, as one can where each node has locks of
  /// its own.
  void confirm() const;

 private:
  enum class Attempt { taken, held, replaced };

  Attempt try_to_take(bool is_patient);
  [[nodiscard]] bool may_be_in_use(const std::string& signature) const;
  [[nodiscard]] Attempt remove(const std::string& signature) const;
  /// What the lock file says; empty if there is none.
  [[nodiscard]] std::string holder() const;
  [[noreturn]] void refuse() const;

  std::filesystem::path file_, path_;
  std::string token_;
  Descriptor descriptor_;
  std::jthread heartbeat_;
};

}  // namespace lockstep

// Whole-file reads and writes that never leave half a file behind.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

/// Throws `InputError` if the file cannot be read.
std::string read_text(const std::filesystem::path& file);

/// Throws `EnvironmentError` unless `file` could be written now. It changes nothing.
void require_writable(const std::filesystem::path& file);

/// A scratch file beside its destination, which it replaces in one step. It is removed if it is dropped.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path destination, const std::string& suffix = ".partial");
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::filesystem::path& destination() const { return destination_; }

  void copy_from(const std::filesystem::path& source) const;
  /// Starts to flush what is there, without waiting, so that `commit` has little left.
  void start_flush() const;
  /// Flushes it to the disk and renames it.
  void commit() const;

 private:
  std::filesystem::path destination_;
  std::filesystem::path path_;
};

/// Keeps other processes away from `file`, by a lock on FILE.lock. The lock is released when its process
/// ends, for whatever reason.
class FileLock {
 public:
  enum class IfHeld { refuse, wait };

  /// Refusing throws `EnvironmentError`.
  FileLock(const std::filesystem::path& file, IfHeld if_held);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

/// A new folder among the system's temporary files, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Throws `EnvironmentError` if it cannot.
void make_folder(const std::filesystem::path& folder);

void write_text(const std::filesystem::path& file, std::string_view text);

}  // namespace lockstep

// How a run file reaches the disk, and the root attributes that every run file has.
#pragma once

#include <optional>

#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {

inline constexpr std::int64_t run_file_format = 1;

/// What to do about a run file that is already there.
enum class IfExists { refuse, resume, replace };

/// Returns whether to resume the run in `path`. Throws `InputError` if the file exists and may be
/// neither resumed nor replaced.
bool must_resume(const std::filesystem::path& path, IfExists if_exists);

/// A run file under construction, and the lock on it. It grows in a scratch file, and the destination only
/// ever holds a whole checkpoint, so a kill or a full disk costs no more than the steps since the last one.
class RunFile {
 public:
  /// The attribute `status`. A checkpoint is unfinished.
  enum class Status { unfinished, finished, failed };

  /// What the file says of how it was made.
  struct Origin {
    std::string resolved_case, strategy, device;
  };

  /// Takes the lock, and only then looks for an existing file, since another process may
  /// just have written one.
  RunFile(const std::filesystem::path& path, IfExists if_exists);

  [[nodiscard]] bool resumes() const { return resumes_; }

  /// Makes the scratch file: an empty one, or a copy of the run that is resumed.
  Hdf5File& open(const Origin& origin);

  /// Stamps the file and replaces the destination with a copy of it.
  void checkpoint(std::int64_t steps_done, const std::string& state_hash);
  /// Stamps the file, closes it and moves it to the destination.
  void finish(std::int64_t steps_done, const std::string& state_hash, Status status);
  /// After a large write.
  void start_flush() const { staged_.start_flush(); }

 private:
  void stamp(std::int64_t steps_done, const std::string& state_hash, Status status);

  FileLock lock_;
  bool resumes_;
  StagedFile staged_;
  std::optional<Hdf5File> data_;
};

/// Throws `InputError` unless `file` is a run file of a format that this release can read.
void require_run_file(const Hdf5File& file, const std::filesystem::path& path);

}  // namespace lockstep

// What every run file shares: its root attributes, and how it reaches the disk.
#pragma once

#include <optional>
#include <set>

#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {

inline constexpr std::int64_t run_file_format = 1;

/// A run file under construction. It grows in a scratch file, and the destination only ever holds a whole
/// checkpoint, so a kill or a full disk costs no more than the steps since the last one.
class RunFile {
 public:
  /// The attribute `status`. A checkpoint is unfinished.
  enum class Status { unfinished, finished, failed };

  /// With `extend`, it starts as a copy of the destination.
  RunFile(const RunRequest& request, const std::string& resolved_case, bool extend);

  Hdf5File& data() { return *data_; }

  /// Stamps the file and replaces the destination with a copy of it.
  void checkpoint(std::int64_t steps_done, const std::string& state_hash);
  /// Stamps the file, closes it and moves it to the destination.
  void finish(std::int64_t steps_done, const std::string& state_hash, Status status);
  /// After a large write.
  void start_flush() const { staged_.start_flush(); }

 private:
  void stamp(std::int64_t steps_done, const std::string& state_hash, Status status);

  FileLock lock_;

  StagedFile staged_;
  std::optional<Hdf5File> data_;
};

/// Throws `InputError` unless `file` is a run file of a format that this release can read.
void require_run_file(const Hdf5File& file, const std::filesystem::path& path);

/// Whether `path` is a run file of exactly this case, which ran to its end.
bool is_finished_run(const std::filesystem::path& path, const std::string& resolved_case);

/// Throws `InputError`, with the key, unless a run of `stored` can go on as `wanted`. The keys in
/// `free_keys` may differ.
void require_same_case(const CaseFile& stored, const CaseFile& wanted,
                       const std::set<std::string>& free_keys);

}  // namespace lockstep

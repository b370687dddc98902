// The index.json of a sweep's folder.
#pragma once

#include <filesystem>
#include <optional>

#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/io/axes.hpp>

namespace lockstep {

struct SweepEntry {
  AxisPoint point;
  std::string file;                ///< in the folder
  std::string fingerprint;         ///< of its case
  std::string status = "pending";  ///< or "finished", or "failed"
  std::string error{};
};

std::filesystem::path index_file(const std::filesystem::path& folder);
/// Throws `InputError` for a folder that holds no sweep.
std::vector<SweepEntry> read_index(const std::filesystem::path& folder);

/// One process's part in an index that several may share. Each save rewrites the whole file, so after a point
/// it saves only if that takes a small share of the time. The run files have what a kill keeps from it.
class SweepIndex {
 public:
  /// Saves `entries` as the index. One that is pending keeps what is known of the same case.
  SweepIndex(std::filesystem::path folder, std::vector<SweepEntry> entries);

  void record(std::size_t entry, const std::optional<std::string>& failure);
  /// Does nothing unless something has been recorded since the last save.
  void save();

 private:
  void merge_and_write();

  std::filesystem::path folder_;
  std::vector<SweepEntry> entries_;  ///< pending, unless this process knows better than the file
  std::vector<bool> was_finished_;   ///< in the file, at the last save
  bool has_news_ = false;
  double seconds_to_save_ = 0;
  Stopwatch since_save_;
};

}  // namespace lockstep

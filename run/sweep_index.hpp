// The index.json of a sweep's folder.
#pragma once

#include <filesystem>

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
/// Makes `entries` the index. Those that are pending keep what another process has found out about them.
void update_index(const std::filesystem::path& folder, std::vector<SweepEntry> entries);

}  // namespace lockstep

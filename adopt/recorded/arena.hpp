#pragma once

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/adopt/recorded/relocation.hpp>
#include <lockstep/adopt/recorded/replay_driver.hpp>

namespace lockstep::record {

/// The memory of a recording in this process. Device memory gets its old addresses if they are free, since a
/// pointer may be stored in any form. The rest moves.
class Arena {
 public:
  /// It maps all but the variables.
  explicit Arena(const RecordingFile& file);

  /// Without an `address`, the variable gets memory of its own.
  void place_variable(const Region& variable, std::optional<std::uint64_t> address);
  /// These need every variable to have its place.
  void write_start() const;
  void write_end() const;

  [[nodiscard]] const Relocation& moved() const { return moved_; }
  /// Whether it has all of these bytes, by their recorded address.
  [[nodiscard]] bool has(std::uint64_t address, std::uint64_t bytes) const;

 private:
  void map_device_memory();
  void write(const Region& region, const std::vector<Blob>& chunks, bool keeps_zeros) const;

  const RecordingFile& file_;
  const std::vector<Region>& regions_ = file_.run().window.regions;
  Cleanup cleanup_;
  Relocation moved_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans_;  ///< of all regions: each first byte, and end
};

}  // namespace lockstep::record

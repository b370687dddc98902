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
  /// Memory that the window allocates holds anything in the program, and zeros here, until it is written.
  /// This calls `replay` with other contents there, after which `write_end` leaves the zeros that neither
  /// replay has touched. False if there is no such memory.
  bool find_unwritten(const std::function<void()>& replay);

  [[nodiscard]] const Relocation& moved() const { return moved_; }
  /// Whether it has all of these bytes, by their recorded address.
  [[nodiscard]] bool has(std::uint64_t address, std::uint64_t bytes) const;

 private:
  void map_device_memory();
  void write(const Region& region, const std::vector<Blob>& chunks) const;

  const RecordingFile& file_;
  const std::vector<Region>& regions_ = file_.run().window.regions;
  Cleanup cleanup_;
  Relocation moved_;
  std::map<const Region*, std::vector<std::byte>> marks_;       ///< what that replay has left
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans_;  ///< of all regions: each first byte, and end
};

}  // namespace lockstep::record

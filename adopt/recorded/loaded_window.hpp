#pragma once

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::record {

/// The code and the memory of a recording on the current GPU, as they were before the window.
class LoadedWindow {
 public:
  /// Throws `EnvironmentError` if this GPU lacks the memory, or the recording code for it.
  static std::shared_ptr<LoadedWindow> load(std::shared_ptr<const RecordingFile> file);
  virtual ~LoadedWindow() = default;

  /// Those that only show now.
  [[nodiscard]] virtual std::set<std::string> obstacles() const = 0;
  [[nodiscard]] virtual Range range_of(const Region& region) const = 0;
  /// With `keeps_waits`, an operation that has a site becomes a call. Without, it becomes a node or nothing.
  [[nodiscard]] virtual std::optional<Op> bind(const Operation& operation, bool keeps_waits) = 0;
  /// Writes what the program had after the window. No work may be in flight.
  virtual void write_end() const = 0;
  /// See `Arena`.
  virtual bool find_unwritten(const std::function<void()>& replay) = 0;
};

}  // namespace lockstep::record

#pragma once

#include <lockstep/capture/launch.hpp>
#include <lockstep/core/field.hpp>
#include <lockstep/core/snapshot.hpp>

namespace lockstep::capture {

/// The device memory that the arguments of some steps point into, apart from that which the program has
/// named. No work that touches it may be in flight during any call.
class OtherMemory {
 public:
  OtherMemory(std::span<const Step> steps, const std::vector<Range>& named);

  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }
  /// Its bytes, in a field for each range.
  [[nodiscard]] Fields fields() const;
  /// Puts back what it held when this was made.
  void restore() const { found_.restore(); }

 private:
  std::vector<Range> ranges_;
  Snapshot found_;
};

}  // namespace lockstep::capture

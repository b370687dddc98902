#pragma once

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep {

struct ChecksumFindings {
  std::string difference{}, doubt{};  ///< the first of each
  bool has_changing_match = false;    ///< some array that the steps change is the same in both
};

/// Compares the arrays of two recorded runs. Neither addresses nor the order of allocation matter: each array
/// of base needs one in head of the same size and contents.
class ChecksumComparison {
 public:
  ChecksumComparison(const record::RecordedRun& base, const record::RecordedRun& head);

  /// After each step for which both have checksums.
  [[nodiscard]] ChecksumFindings after_steps() const;
  /// With the copies to the host, of each size of which both make equally many.
  [[nodiscard]] ChecksumFindings at_end() const;

 private:
  using Arrays = std::vector<record::Checksums::Array>;
  void compare(Arrays of_base, Arrays of_head, const std::string& when, ChecksumFindings& findings) const;

  const record::RecordedRun& base_;
  const record::RecordedRun& head_;
  std::set<std::uint64_t> changing_in_base_, changing_in_head_;  ///< by number
};

}  // namespace lockstep

#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// Sorts the steps of a whole run into forms, and finds the arguments that change. Its memory is bounded.
class StepForms {
 public:
  /// The list may grow.
  explicit StepForms(const std::vector<Kernel>& kernels) : kernels_(&kernels) {}

  /// `splits` if a graph cannot hold the operation.
  void add(const Operation& operation, bool splits);
  /// Ends a step. Returns the index of its form, unless there are too many.
  std::optional<std::size_t> end_step(std::int64_t step);
  /// Fills in the forms and the changes.
  void describe(const std::set<std::size_t>& forms_in_window, RecordedRun& run) const;

 private:
  /// The hashes that something has had, up to a number.
  using Values = std::vector<std::size_t>;
  struct Seen {
    Form form;
    std::string first_arguments;
    Values variants{};
    std::unordered_map<std::size_t, std::pair<Change, Values>> changes{};  ///< by offset in the arguments
  };

  void note_changes(Seen& seen) const;

  const std::vector<Kernel>* kernels_;
  std::vector<Seen> seen_;
  std::unordered_map<std::size_t, std::size_t> by_key_;
  std::size_t kept_bytes_ = 0;
  std::int64_t steps_without_form_ = 0;

  // Of the step in progress.
  Form form_;
  std::size_t key_ = 0;
  bool is_in_a_graph_ = false;
  std::optional<bool> starts_in_a_graph_;
  std::string arguments_;      ///< of each kernel in turn, with its dimensions
  std::size_t transfers_ = 0;  ///< a hash of their arguments
};

}  // namespace lockstep::record

#pragma once

#include <unordered_map>

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

/// Rows by their group, and how they rank. It points to the rows, which must stay where they are.
class GroupedRows {
 public:
  explicit GroupedRows(const Results& results);
  GroupedRows(Results&& results) = delete;

  [[nodiscard]] const Row* find(const std::string& group, const std::string& strategy) const;
  /// In order, without repeats.
  [[nodiscard]] const std::vector<std::string>& groups() const { return groups_; }
  /// The rows of a group, the fastest first.
  [[nodiscard]] std::vector<const Row*> ranked(const std::string& group) const;
  /// The row that speed-ups refer to: `stream`, or else the group's first. Null if the group has none.
  [[nodiscard]] const Row* baseline(const std::string& group) const;
  /// "fused-step wins", or "graph and stream tie". Rows tie if their intervals overlap and their
  /// medians are within 2%. If the intervals overlap and the medians are further apart, it says that
  /// the times are too noisy.
  [[nodiscard]] std::string verdict(const std::string& group) const;

 private:
  struct Group {
    std::vector<const Row*> rows;
    std::unordered_map<std::string, const Row*> by_strategy;
  };

  [[nodiscard]] const Group& group_named(const std::string& group) const;

  std::vector<std::string> groups_;
  std::unordered_map<std::string, Group> by_name_;
};

}  // namespace lockstep

#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::ptx {

/// A set of numbers, as sorted intervals that neither overlap nor touch.
class Intervals {
 public:
  struct Interval {
    std::uint64_t begin, end;
    auto operator<=>(const Interval&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 errs
  };
  using List = std::vector<Interval>;

  Intervals() = default;
  /// The union of any intervals.
  explicit Intervals(List any);
  Intervals(std::uint64_t begin, std::uint64_t end) : Intervals(List{{begin, end}}) {}

  [[nodiscard]] List::const_iterator begin() const { return list_.begin(); }
  [[nodiscard]] List::const_iterator end() const { return list_.end(); }
  [[nodiscard]] bool empty() const { return list_.empty(); }
  [[nodiscard]] std::size_t pieces() const { return list_.size(); }
  [[nodiscard]] std::uint64_t size() const;
  /// The first interval that ends after `value`.
  [[nodiscard]] List::const_iterator from(std::uint64_t value) const;
  [[nodiscard]] bool has_any(std::uint64_t first, std::uint64_t past) const {
    const auto next = from(first);
    return next != end() && next->begin < past;
  }

  friend Intervals operator|(const Intervals& a, const Intervals& b);
  friend Intervals operator&(const Intervals& a, const Intervals& b);
  friend Intervals operator-(const Intervals& a, const Intervals& b);
  bool operator==(const Intervals&) const = default;

 private:
  void join_neighbours();

  List list_;
};

}  // namespace lockstep::ptx

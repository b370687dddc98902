#pragma once

#include <memory>
#include <variant>

#include <lockstep/ptx/threads/formula.hpp>
#include <lockstep/ptx/threads/program.hpp>

namespace lockstep::ptx {

/// A value for each thread of a list.
using Lanes = std::vector<std::uint64_t>;

/// What a register holds in a group of threads. Only as many bits count as the register has, so a formula is
/// right modulo that power of 2.
struct Value {
  /// The `origin` of the difference of two pointers, and of whatever is computed from that.
  static constexpr std::uint64_t mixed_origin = 1;

  /// Unknown, the same for all, a formula of a box's variables, or listed.
  std::variant<Cause, std::uint64_t, std::shared_ptr<const Formula>, std::shared_ptr<const Lanes>> what{};
  std::uint64_t origin = 0;  ///< the pointer that it is an offset from, or 0

  /// These give a constant where all threads agree.
  static Value of(const Formula& formula, const Counts& counts);
  static Value of(Lanes lanes);

  [[nodiscard]] const Cause* cause() const { return std::get_if<Cause>(&what); }
  [[nodiscard]] const std::uint64_t* constant() const { return std::get_if<std::uint64_t>(&what); }
  [[nodiscard]] const Formula* formula() const {
    return what.index() == 2 ? std::get<2>(what).get() : nullptr;
  }
  [[nodiscard]] const Lanes* lanes() const { return what.index() == 3 ? std::get<3>(what).get() : nullptr; }

  /// Of a constant, or of a value that is listed.
  [[nodiscard]] std::uint64_t in_lane(std::size_t lane) const {
    return lanes() != nullptr ? (*lanes())[lane] : *constant();
  }

  /// Whether it allows all that `other` does.
  [[nodiscard]] bool covers(const Value& other) const;
  /// Makes it do so.
  void join(const Value& other, Cause if_both_are_known);
};

/// The integer that the low bits stand for, in 64 bits.
inline std::uint64_t extended(std::uint64_t bits, Statement::Type type) {
  const unsigned unused = 64U - type.bits;
  return type.is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << unused) >> unused)
                        : bits << unused >> unused;
}

/// Lists some threads of a box, with its position along x changing fastest.
class BoxLanes {
 public:
  static constexpr std::int64_t most = 2048;

  /// As many as `most`, from thread `first` on.
  BoxLanes(const Box& box, std::int64_t first);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Lanes values_of(const Formula& formula) const;

 private:
  std::size_t size_;
  std::array<Lanes, most_variables> variables_;  ///< empty for those that are free
};

}  // namespace lockstep::ptx

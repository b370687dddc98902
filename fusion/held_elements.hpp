// Turns a functor's loads and stores into moves, where the code round it holds the element.
#pragma once

#include <lockstep/fusion/point_call.hpp>
#include <lockstep/ptx/rewrite/known_registers.hpp>

namespace lockstep::fusion {

/// The functor's own members count as one more array, of which all elements are held. An access at a constant
/// offset from the index becomes a move. Any other compares its address with that of each element that it may
/// have, and goes to memory if it is none of them.
class HeldElements {
 public:
  /// Puts before `body` what computes the index and the functor's pointers.
  HeldElements(const PointCall& call, ptx::Body& body);
  HeldElements(const HeldElements&) = delete;
  HeldElements& operator=(const HeldElements&) = delete;

  [[nodiscard]] std::span<const ptx::Symbol> symbols() const { return symbols_; }
  /// As `ptx::Redirect`.
  std::optional<ptx::Instructions> instead_of(const ptx::Instruction& access,
                                              const ptx::KnownRegisters& registers, ptx::Body& body);
  /// Whether some access to memory has been at no fixed offset from the index.
  [[nodiscard]] bool has_computed_address() const { return has_computed_address_; }

 private:
  class Piece;

  /// What brings a neighbour into its registers. Its predicate is set once it has run, and no code reads
  /// that.
  struct Fetch {
    std::string has_run;
    ptx::Instructions code;
  };

  /// Adds the neighbours in an array to the elements that are held.
  void add_neighbours(std::size_t number, ptx::Body& body);
  [[nodiscard]] ptx::Instructions in_memory(ptx::Instruction access, const ptx::KnownValue& address,
                                            ptx::Body& body);

  const PointCall& call_;
  std::vector<PointCall::Array> arrays_;  ///< the last is the functor
  std::vector<ptx::Symbol> symbols_;      ///< a pointer for each of those, and then x and y
  ptx::Sum point_;                        ///< as it is known at the latest access
  std::string point_register_;
  std::map<std::string, Fetch> fetches_;  ///< by the first lane
  bool has_computed_address_ = false;
};

}  // namespace lockstep::fusion

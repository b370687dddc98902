#pragma once

#include <lockstep/verify/audit/orders.hpp>
#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {

/// The numbers that each operation of one plan has been seen to change, over several runs. An operation that
/// writes what is there already shows nothing, so each of a pair must have had its turn to go first.
class WriteSets {
 public:
  using Changed = boost::dynamic_bitset<>;

  /// Which numbers of the block differ, or which bytes if its type is not known.
  static Changed changed(const Region& region, const Bytes& before, const Bytes& after);

  void add(int op, std::size_t region_number, const Changed& changed);
  [[nodiscard]] std::vector<std::pair<int, int>> unordered_overlaps(const Precedence& precedence) const;

 private:
  std::map<std::pair<std::size_t, std::size_t>, std::map<int, Changed>>
      by_region_;  ///< by its number and size
};

}  // namespace lockstep::audit

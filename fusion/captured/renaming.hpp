// A step that uses one scratch array for several things orders kernels that share no value. Each use but the
// last can have a copy of its own.
#pragma once

#include <lockstep/fusion/captured/part.hpp>

namespace lockstep::captured {

class Renaming {
 public:
  /// Null if the stretch has no such array, or if its chains would be the same.
  static std::unique_ptr<Renaming> in(const Cycle& cycle, const Members& stretch);

  /// The operations with those copies, which have made-up addresses.
  [[nodiscard]] const Cycle& cycle() const { return *renamed_; }
  /// For a kernel of that cycle: says which of its arguments point into a copy.
  void mark_copies(FusedKernel& kernel) const;

 private:
  /// The operations from one that finds nothing of value in the array up to the next such.
  struct Use {
    std::shared_ptr<const ScratchCopy> copy;
    Members operations;
    std::uint64_t address = 0;
  };

  void find_uses(const Cycle& cycle, const Members& stretch);
  [[nodiscard]] std::unique_ptr<Cycle> with_copies(const Cycle& cycle);

  std::vector<Use> uses_;
  std::unique_ptr<Cycle> renamed_;
};

}  // namespace lockstep::captured

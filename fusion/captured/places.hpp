#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

/// The memory that each thread of a chain has to itself, and so can keep in registers. A *place* is one
/// address for each thread. It has a predicate that says whether its registers have been filled, so any
/// branch may surround its accesses.
class Places {
 public:
  /// `live` are the bytes that are needed after the chain.
  Places(const Cycle& cycle, const Members& chain, const ptx::ByteSet& live);

  /// Whether some store is needed only where the run ends.
  [[nodiscard]] bool has_dead_stores() const { return has_dead_stores_; }
  /// Its registers, which start empty.
  [[nodiscard]] std::string declarations() const;
  /// The code round `body` sets the predicates `%ls_ends`, in the last pass, and `%ls_ends_all`, if
  /// `%ls_keeps_all` is set too.
  void rewrite(std::size_t operation, ptx::Body& body) const;

 private:
  struct Use {
    std::size_t operation;
    const ptx::SiteSpans* site;
  };

  struct Place {
    int elements, bytes;
  };

  struct Access {
    std::size_t place;
    std::optional<std::string> store{};  ///< its guard, which may be empty; nothing if it is dropped
  };

  [[nodiscard]] std::optional<Place> place_of(const std::vector<Use>& uses, const Members& chain) const;
  void add(const std::vector<Use>& uses, const ptx::ByteSet& live);

  const Cycle& cycle_;
  std::vector<Place> places_;
  bool has_dead_stores_ = false;
  std::map<std::pair<std::size_t, int>, Access> accesses_;  ///< by operation and instruction
};

/// The size of an element of a plain load or store of global memory; nothing for any other instruction.
std::optional<int> element_bytes_of(const Cycle::Node& node, const ptx::SiteSpans& site);

}  // namespace lockstep::captured

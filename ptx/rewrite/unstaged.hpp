// The usual stencil with shared memory stages a block's part of an array there, and waits at a barrier. Each
// read of shared memory then stands for one of global memory, and the threads need not work together at all.
#pragma once

#include <deque>

#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/spans.hpp>

namespace lockstep::ptx {

/// One launch of such a kernel, without its shared memory and its barriers.
struct Unstaged {
  /// `sites` are those of the launch. Throws `NotSupported` with the reason: "its threads work together
  /// within a warp".
  Unstaged(Editable kernel, const Launch& launch, const std::vector<SiteSpans>& sites, Memory& memory,
           int threads);
  Unstaged(const Unstaged&) = delete;
  Unstaged& operator=(const Unstaged&) = delete;

  /// The predicate that guards a staged read if some threads find a constant in place of an element.
  static std::string guard_of(int instruction) { return fmt::format("%ls_has_element{}", instruction); }

  /// A staged read has no address in this code: only its spans say what it loads.
  Editable code;
  int first_staged;  ///< their instructions have the indices from this on
  std::deque<Site> staged;
  std::vector<SiteSpans> all;  ///< those, and the sites of the launch that are still needed
};

}  // namespace lockstep::ptx

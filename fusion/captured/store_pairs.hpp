#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

/// Makes one store of two that a thread makes to neighbouring elements. nvcc cannot, since it does not know
/// how the arrays are aligned.
void pair_stores(const Cycle& cycle, std::size_t operation, ptx::Body& body);

}  // namespace lockstep::captured

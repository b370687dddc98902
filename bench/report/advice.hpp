#pragma once

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

/// What the owner of a solver should do, given one group of rows: a line or two. It is empty unless `stream`
/// was timed.
std::string format_advice(const Results& results, const std::string& group);

}  // namespace lockstep

#pragma once

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/capture/recording.hpp>

namespace lockstep {

/// What the owner of a solver should do, given one group of rows: a line or two. It is empty unless `stream`
/// was timed.
std::string format_advice(const Results& results, const std::string& group);

/// For an adopted step, a line on how many graphs it takes; otherwise nothing.
std::string graphs_needed(const capture::Recording& recording);

}  // namespace lockstep

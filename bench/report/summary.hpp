// What `bench` and `verify` show on a terminal, as text.
#pragma once

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

/// The verdict and the table of one group of rows: the fastest first, then the strategies that failed a
/// check. `checks` are those of the group's strategies, from before they were timed.
std::string format_group(const Results& results, const std::string& group, const std::string& size,
                         const std::vector<Check>& checks);

std::string format_graph_costs(const std::vector<MeasuredGraph>& graphs);

enum class SkipDetail {
  each_reason,  ///< a line for each reason, with every name
  brief,        ///< one line for the main reasons, with a count in place of a long list of names
};

/// Each failure, what was skipped and why, and a count.
std::string format_checks(const std::vector<Check>& checks, SkipDetail detail);

}  // namespace lockstep

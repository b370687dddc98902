#pragma once

#include <map>
#include <ostream>
#include <string>

namespace lockstep::cli {

/// Measures chains and fans of 1 to 1,000 nodes on the current GPU, and prints a table. The figures get keys
/// like "chain_100_replay_us".
void report_launch_costs(std::ostream& out, std::map<std::string, double>& figures);

}  // namespace lockstep::cli

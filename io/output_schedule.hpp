// The keys of a case's [output] table that every workload has.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_table.hpp>

namespace lockstep {

/// Reads `snapshot_every` and `checkpoint_every` from `table`. It refuses every other key, except for the
/// keys in `other_keys`.
OutputSchedule read_schedule(const CaseTable& table, std::vector<std::string> other_keys = {});

/// An [output] table with the keys that are not 0; empty if both are.
std::string to_toml(const OutputSchedule& schedule);

}  // namespace lockstep

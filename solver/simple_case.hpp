// What the small built-in workloads share.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/io/output_schedule.hpp>

namespace lockstep {

/// Refuses any top-level key but `workload`, `output` and `own_keys`, and reads the [output] table.
OutputSchedule read_top_level(const CaseTable& root, std::vector<std::string> own_keys);

/// Throws `EnvironmentError` unless `bytes` are free at the target's place, and as many again on the host.
/// `setting` is the key and value that ask for them.
void require_bytes(const Target& target, double bytes, const std::string& setting);

}  // namespace lockstep

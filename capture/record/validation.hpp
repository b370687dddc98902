#pragma once

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// Throws `InputError` unless every index, size and blob of `run` fits what it refers to.
void validate(RecordedRun& run, std::uint64_t data_bytes);

}  // namespace lockstep::record

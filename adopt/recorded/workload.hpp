#pragma once

#include <lockstep/io/catalog.hpp>

namespace lockstep::record {

/// A recording as a case.
WorkloadKind recording_kind();

}  // namespace lockstep::record

#pragma once

#include <lockstep/io/catalog.hpp>

namespace lockstep {

/// Lockstep's own workloads, the cases of cases/, and their recorded hashes.
const Catalog& built_in_catalog();

}  // namespace lockstep

#pragma once

#include <ostream>

#include <lockstep/solver/teukolsky/analysis/waveform.hpp>

namespace lockstep::teukolsky {

/// Writes samples of the probes as CSV. Without `r_star` it takes every probe, and without `mode` every mode
/// that is not zero.
void write_probes_as_csv(std::ostream& out, const ProbeFile& file, std::optional<double> r_star,
                         std::optional<Mode> mode);

}  // namespace lockstep::teukolsky

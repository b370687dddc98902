// Fills the tables of tables.hpp, in portable arithmetic.
#pragma once

#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// `Tables::rows`: the radial functions, the sources, and each group's matrices.
std::vector<double> radial_rows(const Problem& problem);

/// The arrays of `Latitudes`.
struct LatitudeTables {
  std::vector<double> harmonics;
  std::vector<double> projections;
  std::vector<int> groups;
};
LatitudeTables latitude_tables(const Problem& problem);

}  // namespace lockstep::teukolsky

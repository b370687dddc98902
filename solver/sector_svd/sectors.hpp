// SVDs of the independent blocks of a symmetric tensor, and one truncation over them all.
#pragma once

#include <array>

#include <lockstep/core/workload.hpp>

namespace lockstep::sector_svd {

struct Case {
  std::vector<std::array<int, 2>> shapes;  ///< rows and columns; either may be 0
  bool single = false;                     ///< float instead of double
  std::int64_t rank = 0;                   ///< the most that a block has; 0 for no limit
  std::int64_t keep = 256;                 ///< singular values, over all sectors
  std::int64_t seed = 1;
  std::int64_t passes = 1;
};

/// Column-major. In single precision each entry is rounded to a float.
std::vector<double> block_of(const Case& spec, std::size_t sector);

/// How many of its singular values each sector keeps, if the `keep` largest of all are kept. A tie goes to
/// the earlier sector.
std::vector<double> truncate(const std::vector<std::vector<double>>& singular_values, std::int64_t keep);

/// A step factors every block and truncates. The state has U, S and Vt of each sector, thin and column-major,
/// and then what each keeps. It needs cuSOLVER.
std::unique_ptr<Run> start_run(const Case& spec, Strategy& strategy);

/// The worst over all sectors, as multiples of the precision's epsilon times the longer side.
struct Defects {
  double reconstruction = 0;  ///< of U S Vt, as a share of the largest singular value
  double orthogonality = 0;
  bool ordered = true;  ///< the values fall, and none is negative
};

Defects defects_of(const Case& spec, const Fields& state);

}  // namespace lockstep::sector_svd

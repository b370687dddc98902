#include <algorithm>
#include <limits>

#include <lockstep/core/reduce.hpp>
#include <lockstep/core/support/seeded.hpp>
#include <lockstep/solver/sector_svd/sectors.hpp>

namespace lockstep::sector_svd {

std::vector<double> block_of(const Case& spec, std::size_t sector) {
  const auto [rows, columns] = spec.shapes.at(sector);
  std::vector<double> block;
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::int64_t source =
        spec.rank == 0 ? column : column % spec.rank;  // columns that repeat add no rank
    for (int row = 0; row < rows; ++row) {
      const double value = seeded_value(spec.seed, (sector << 40U) + source * rows + row);
      block.push_back(spec.single ? static_cast<float>(value) : value);
    }
  }
  return block;
}

std::vector<double> truncate(const std::vector<std::vector<double>>& singular_values, std::int64_t keep) {
  std::vector<std::pair<double, std::size_t>> all;
  for (std::size_t sector = 0; sector < singular_values.size(); ++sector) {
    for (const double value : singular_values[sector]) all.emplace_back(-value, sector);
  }
  std::sort(all.begin(), all.end());
  std::vector<double> kept(singular_values.size());
  for (std::int64_t i = 0; i < std::min<std::int64_t>(keep, std::ssize(all)); ++i) ++kept[all[i].second];
  return kept;
}

Defects defects_of(const Case& spec, const Fields& state) {
  Defects worst;
  for (std::size_t sector = 0; sector < spec.shapes.size(); ++sector) {
    const int m = spec.shapes[sector][0];
    const int n = spec.shapes[sector][1];
    const int k = std::min(m, n);
    const std::vector<double> a = block_of(spec, sector);
    const std::vector<double>& u = state.at(3 * sector).rows[0].values;
    const std::vector<double>& s = state.at(3 * sector + 1).rows[0].values;
    const std::vector<double>& vt = state.at(3 * sector + 2).rows[0].values;
    const double unit = std::max(m, n) * (spec.single ? std::numeric_limits<float>::epsilon()
                                                      : std::numeric_limits<double>::epsilon());
    const auto compare = [&](double& defect, double scale, double expected, int terms, auto term) {
      double sum = 0;
      for (int t = 0; t < terms; ++t) sum += term(t);
      defect = larger(defect, std::abs(sum - expected) / (scale * unit));
    };
    for (int j = 0; j < n && k > 0; ++j) {
      for (int i = 0; i < m; ++i)
        compare(worst.reconstruction, s[0], a[j * m + i], k,
                [&](int t) { return u[t * m + i] * s[t] * vt[j * k + t]; });
    }
    for (int j = 0; j < k; ++j) {
      for (int i = 0; i <= j; ++i) {
        compare(worst.orthogonality, 1, i == j ? 1 : 0, m,
                [&](int t) { return u[i * m + t] * u[j * m + t]; });
        compare(worst.orthogonality, 1, i == j ? 1 : 0, n,
                [&](int t) { return vt[t * k + i] * vt[t * k + j]; });
      }
    }
    worst.ordered = worst.ordered && std::is_sorted(s.rbegin(), s.rend()) && (k == 0 || s.back() >= 0);
  }
  return worst;
}

}  // namespace lockstep::sector_svd

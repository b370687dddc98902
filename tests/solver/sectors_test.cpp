// The host's part of `sector-svd`.
#include <lockstep/solver/sector_svd/sectors.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

TEST(SectorSvd, TruncationKeepsTheLargestOfAllSectors) {
  EXPECT_EQ(sector_svd::truncate({{5, 2, 1}, {}, {4, 3, 2}}, 4), (std::vector<double>{2, 0, 2}));
  EXPECT_EQ(sector_svd::truncate({{5}, {4}}, 9), (std::vector<double>{1, 1}));
}

TEST(SectorSvd, AccuracyCheckSeesAWrongFactor) {
  const sector_svd::Case spec{{{1, 1}}};
  const double a = block_of(spec, 0).at(0);
  const auto defects = [&](double u, double s) {
    return defects_of(
        spec, {{"U", 1, false, {{"", {u}}}}, {"S", 1, false, {{"", {s}}}}, {"Vt", 1, false, {{"", {1.0}}}}});
  };
  const double sign = a > 0 ? 1 : -1;
  EXPECT_EQ(defects(sign, sign * a).reconstruction + defects(sign, sign * a).orthogonality, 0);
  EXPECT_GT(defects(sign, sign * a + 1e-13).reconstruction, 10);
  EXPECT_GT(defects(2 * sign, sign * a / 2).orthogonality, 10);
  EXPECT_FALSE(defects(-sign, -sign * a).ordered);
}

}  // namespace
}  // namespace lockstep::test

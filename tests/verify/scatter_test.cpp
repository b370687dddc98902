#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/scatter.hpp>

namespace lockstep::test {
namespace {

Fields weights_and_moments(float weight, float moment) {
  const auto field = [](const char* name, float value) {
    const auto bytes = std::as_bytes(std::span(&value, 1));
    return Field::of_array(name, ElementType::of<float>(), {bytes.begin(), bytes.end()});
  };
  return {field("weights", weight), field("moments", moment), field("count", 3)};
}

TEST(Scatter, SuggestsAToleranceForEachArrayThatDiffersByRounding) {
  const std::array runs{weights_and_moments(1, 0x1p-20F), weights_and_moments(1 + 0x1p-23F, 0x1p-20F),
                        weights_and_moments(1, 0x1p-20F + 0x1p-42F)};
  EXPECT_TRUE(contains(advice_on_scatter(runs, true), R"(atol={"weights": 4e-06, "moments": 7e-12})"));
  EXPECT_TRUE(
      contains(advice_on_scatter(runs, false), R"(borrow("weights", ...).within({.absolute = 4e-06}))"));
}

TEST(Scatter, SuggestsNoneThatWouldHideAMissingArray) {
  const std::array runs{weights_and_moments(1, 1e-6F), weights_and_moments(1 + 0x1p-23F, 2e-6F)};
  EXPECT_EQ(advice_on_scatter(runs, true),
            ". The runs differ by more than rounding in 'moments' (by 1e-06), so a tolerance would only hide "
            "a fault");
}

}  // namespace
}  // namespace lockstep::test

// The hyperboloidal workload as a user meets it, and the fits' warnings for both forms.
#include <regex>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::test {
namespace {

class Hyperboloidal : public CommandTest {
 protected:
  testing::AssertionResult runs(const char* name, const Words& settings = {}) {
    return exits(cli::success, {"run", name, "--out", "out.h5", "--force", "--strategy", "cpu"}, settings);
  }
  nlohmann::json analysis(const char* kind, const char* mode, const char* from, const char* to,
                          const char* probe = "inf") {
    EXPECT_TRUE(exits(cli::success, {"analyze", kind, "out.h5", "--mode", mode, "--from", from, "--to", to,
                                     "--probe", probe, "--json"}));
    return nlohmann::json::parse(out);
  }
  [[nodiscard]] bool has_warned() const { return err.find("warning") != std::string::npos; }
};

TEST_F(Hyperboloidal, PassesItsAccuracyChecks) {
  const std::vector<Check> checks =
      check_accuracy(built_in_catalog().load("hyperboloidal"), reference_kind());
  EXPECT_EQ(checks.size(), 7U);
  for (const Check& check : checks)
    EXPECT_EQ(check.status, Check::Status::passed) << check.name << ": " << check.detail;
}

TEST_F(Hyperboloidal, RefusesBadInputAndSaysWhy) {
  for (const auto& [setting, reason] :
       {std::pair{"equation.lambda=0.1", "no limit at null infinity"},
        {"source=[{kind='power-law', l=0, m=0, width=1, beta=3}]", "singular"},
        {"equation.precision=quad", "double-double"},
        {"grid.scale=-1", "must be 0, or from"},
        {"grid.points=4", "grid.points"},
        {"grid.r_star_min=-10", "r_star_min"},
        {"time.tolerance=1e-9", "tolerance"},
        {"initial.0.field=v", "initial.0.field"},
        {"output.probes=[-inf]", "above 0, or inf"},
        {"output.probes=[nan]", "above 0, or inf"}}) {
    EXPECT_TRUE(exits(cli::bad_input, {"run", "tail", "--out", "out.h5"}, {setting}));
    EXPECT_TRUE(contains(err, reason));
  }
}

TEST_F(Hyperboloidal, WarningsNameAValueThatMendsThem) {
  const auto warnings = [](const char* name, const Words& settings) {
    return built_in_catalog().load(name, settings).workload->warnings();
  };
  for (const char* name : {"ringdown", "tail", "hyperboloidal"})
    EXPECT_EQ(warnings(name, {}), Words{}) << name;
  EXPECT_TRUE(contains(warnings("ringdown", {"output.probes=[500]"}).at(0), "nearest grid point, r = inf"));

  const std::vector<std::tuple<const char*, Words, std::string>> faults{
      {"ringdown", {"time.dt=0.1"}, "noise may grow at time.dt"},
      {"ringdown", {"equation.ko_epsilon=200", "time.dt=0.02"}, "noise may grow at time.dt"},
      {"ringdown", {"equation.ko_epsilon=0"}, "noise may grow at equation.ko_epsilon"},
      {"ringdown", {"initial.0.center=30"}, "at r* = 30 spans too few"},
      {"ringdown", {"initial.0.center=-10"}, "at r* = -10 spans too few"},
      {"ringdown",
       {"source=[{kind='pulse', l=2, m=2, width=1, t_center=20, r_center=8}]"},
       "at r = 8 spans too few"},
      {"ringdown",
       {"equation.a=0.99", "grid.scale=4000", "grid.points=201", "initial.0.l=4", "initial.0.m=4",
        "initial.0.width=4"},
       "at the horizon"},
      {"ringdown",
       {"grid.points=451", "source=[{kind='pulse', l=2, m=2, width=2, t_center=10, r_center=12}]"},
       "before tau = 0 is lost"},
      {"tail",
       {"equation.l_max=2", "initial.0.l=2", "equation.spin_weight=2"},
       "horizon for the tail of m = 0"},
      {"tail", {"grid.scale=0"}, "near null infinity"},
      {"tail", {"grid.scale=0", "equation.l_max=4", "initial.0.l=4", "grid.points=201"}, "tail of l = 4"},
      {"tail", {"equation.l_max=2", "initial.0.l=2", "equation.spin_weight=-2"}, "hides the tail"},
      {"ringdown-gravitational", {"equation.a=0.45", "grid.points=231"}, "spans 2 grid spacings"}};
  const std::regex remedies(R"(; set (\S+ = \S+)( and (\S+ = \S+))?)");
  for (auto [name, settings, cause] : faults) {
    const Words given = warnings(name, settings);
    ASSERT_EQ(given.size(), 1U) << cause;
    EXPECT_TRUE(contains(given[0], cause));
    std::smatch remedy;
    ASSERT_TRUE(std::regex_search(given[0], remedy, remedies)) << given[0];
    settings.push_back(remedy[1]);
    if (remedy[3].matched) settings.push_back(remedy[3]);
    EXPECT_EQ(warnings(name, settings), Words{}) << given[0];
  }
}

TEST_F(Hyperboloidal, AFitWarnsOfTooFewModesAndConvergenceMeasuresThat) {
  ASSERT_TRUE(runs("ringdown"));
  analysis("ringdown", "2,2", "50", "140");
  EXPECT_FALSE(has_warned()) << err;
  EXPECT_TRUE(contains(err, "of the fit alone"));

  ASSERT_TRUE(runs("ringdown", {"equation.a=0.99", "equation.l_max=2"}));
  EXPECT_EQ(analysis("ringdown", "2,2", "50", "140").at("warnings").size(), 1U);
  EXPECT_TRUE(contains(err, "run again with equation.l_max = 5"));
  ASSERT_TRUE(runs("ringdown-gravitational",
                   {"equation.a=0.495", "equation.l_max=2", "grid.points=576", "time.dt=0.08"}));
  analysis("ringdown", "2,2", "40", "90", "10");
  EXPECT_TRUE(contains(err, "run again with equation.l_max = 5"));

  const auto l_max_difference = [&](const char* l_max) {
    EXPECT_TRUE(exits(cli::success, {"analyze", "convergence", "ringdown", "--mode", "2,2", "--json"},
                      {"equation.a=0.99", l_max, "grid.points=51", "time.t_end=40"}));
    return nlohmann::json::parse(out).at("l_max_difference").get<double>();
  };
  EXPECT_GT(l_max_difference("equation.l_max=2"), 1e-2);
  EXPECT_LT(l_max_difference("equation.l_max=5"), 1e-4);
}

TEST_F(Hyperboloidal, DoubleDoubleShowsTheGravitationalTail) {
  ASSERT_TRUE(runs("tail", {"equation.l_max=2", "initial.0.l=2", "equation.spin_weight=-2",
                            "equation.precision=double-double"}));
  for (const auto& [probe, local, law] :
       {std::tuple{"inf", -6.23, -6}, {"10", -7.10, -7}, {"2", -7.09, -7}}) {
    const nlohmann::json tail = analysis("tail", "2,0", "500", "1000", probe);
    EXPECT_FALSE(has_warned()) << err;
    EXPECT_NEAR(tail.at("index_at_end").get<double>(), local, 0.05);
    EXPECT_NEAR(tail.at("extrapolated_index").get<double>(), law,
                tail.at("extrapolated_error").get<double>());
    EXPECT_LT(tail.at("extrapolated_error").get<double>(), std::abs(local - law));
  }
}

TEST_F(Hyperboloidal, ATailThatMeetsRoundingNoiseGetsAWarning) {
  ASSERT_TRUE(runs("tail", {"equation.l_max=2", "initial.0.l=2", "equation.spin_weight=-1"}));
  analysis("tail", "2,0", "500", "1000", "10");
  EXPECT_TRUE(contains(err, "double-double"));
}

TEST_F(Hyperboloidal, ATailOnAGridForRingdownGetsAWarning) {
  ASSERT_TRUE(runs("tail", {"grid.scale=0", "grid.points=101", "time.t_end=400"}));
  EXPECT_FALSE(has_warned()) << "the run may be for a ringdown";
  analysis("tail", "0,0", "200", "400");
  EXPECT_TRUE(contains(err, "set grid.scale = 1600"));
}

TEST_F(Hyperboloidal, FilesHoldRadiiAndAStateStartsAnotherRun) {
  const Words settings{"equation.precision=double-double", "time.dt=0.03125", "time.t_end=1"};
  ASSERT_TRUE(runs("ringdown", {settings[0], settings[1], "time.t_end=2"}));
  const std::string whole = Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("state_hash");
  const std::vector<double> radii = read_all("out.h5", "/r");
  EXPECT_EQ(radii.front(), std::numeric_limits<double>::infinity());
  EXPECT_DOUBLE_EQ(radii.back(), 1 + std::sqrt(0.51));
  EXPECT_EQ(read_all("out.h5", "/probes/r"), (std::vector{radii.front(), radii.back()}));
  ASSERT_TRUE(exits(cli::success, {"export", "out.h5", "--probe", "inf"}));
  EXPECT_TRUE(out.starts_with("t,r,l,m,u_re,u_im,pi_re,pi_im\n0,inf,2,2,"));

  ASSERT_TRUE(runs("ringdown", settings));
  std::filesystem::rename("out.h5", "half.h5");
  ASSERT_TRUE(
      runs("ringdown", {settings[0], settings[1], settings[2], "initial=[]", "initial_state=half.h5"}));
  EXPECT_EQ(Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("state_hash"), whole);
}

TEST_F(Hyperboloidal, AStateOfAnotherGridIsRefused) {
  const Words start{"initial=[]", "initial_state=out.h5"};
  ASSERT_TRUE(runs("ringdown", {"time.t_end=1"}));
  EXPECT_TRUE(
      exits(cli::bad_input, {"run", "ringdown", "--out", "next.h5", "--set", "grid.scale=4000"}, start));
  EXPECT_TRUE(contains(err, "on another grid"));
  EXPECT_TRUE(exits(cli::bad_input,
                    {"run", "ringdown-gravitational", "--out", "next.h5", "--set", "grid.points=101"},
                    start));
  EXPECT_TRUE(contains(err, "hyperboloidal"));
  ASSERT_TRUE(runs("ringdown-gravitational", {"grid.points=101", "time.t_end=1"}));
  EXPECT_TRUE(exits(cli::bad_input, {"run", "ringdown", "--out", "next.h5"}, start));
  EXPECT_TRUE(contains(err, "on a grid in r*"));
}

}  // namespace
}  // namespace lockstep::test

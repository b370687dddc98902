// Warnings, `analyze`, `export` and `sweep`.
#include <future>
#include <random>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/file_lock.hpp>
#include <lockstep/run/sweep_index.hpp>
#include <lockstep/solver/teukolsky/analysis/fits.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Physics = CommandTest;
using Sweep = CommandTest;

Words fit(const char* kind, const char* file, const char* mode, const char* from, const char* to,
          const Words& more = {"--json"}) {
  Words words{"analyze", kind, file, "--mode", mode, "--from", from, "--to", to};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

TEST(Warnings, NameAValueThatMendsThem) {
  const auto warnings = [](const char* name, const Words& settings) {
    return built_in_catalog().load(name, settings).workload->warnings();
  };
  for (const char* name : {"paper-cubic", "ringdown-scalar", "ringdown-electromagnetic",
                           "ringdown-gravitational", "price-tail", "sourced-tail"})
    EXPECT_EQ(warnings(name, {}), Words{}) << name;

  const std::vector<std::tuple<const char*, Words, std::string>> faults{
      {"ringdown-scalar", {"grid.r_star_max=40", "time.dt=0.01"}, "grid.r_star_max = 53"},
      {"ringdown-scalar", {"grid.r_star_min=-30", "time.dt=0.01"}, "grid.r_star_min = -38"},
      {"sourced-tail", {"grid.r_star_max=500"}, "grid.r_star_max = 525"},
      {"ringdown-gravitational", {"equation.ko_epsilon=0.1"}, "equation.ko_epsilon = 0.667"},
      {"ringdown-gravitational", {"equation.spin_weight=2"}, "time.t_end = 6.9"},
      {"ringdown-scalar", {"time.dt=0.025"}, "time.dt = 0.0215"},
      {"ringdown-gravitational", {"time.dt=0.045"}, "time.dt = 0.0355"},
      {"ringdown-scalar",
       {"equation.ko_epsilon=0.7", "grid.points=11501", "time.dt=0.008"},
       "time.dt = 0.00628"},
      {"price-tail", {"equation.ko_epsilon=50"}, "time.dt = 0.07"},
      {"ringdown-scalar", {"equation.a=0.499999"}, "equation.a = 0.4999"},
      {"ringdown-gravitational",
       {"time.t_end=500", "grid.r_star_min=-300", "grid.r_star_max=300", "grid.points=2401"},
       "time.t_end = 250"}};
  for (auto [name, settings, remedy] : faults) {
    const Words given = warnings(name, settings);
    ASSERT_EQ(given.size(), 1U) << remedy;
    EXPECT_TRUE(contains(given[0], remedy));
    settings.push_back(remedy);
    EXPECT_EQ(warnings(name, settings), Words{}) << remedy;
  }
}

TEST_F(Physics, TheStepThatAWarningNamesIsStable) {
  Words settings{"equation.ko_epsilon=0.7", "grid.r_star_min=-20", "grid.r_star_max=30",
                 "grid.points=5001",        "time.t_end=40",       "time.dt=0.008"};
  const auto last_value = [&] {
    EXPECT_TRUE(exits(cli::success, {"run", "price-tail", "--out", "out.h5", "--force"}, settings));
    const std::vector<double> u = read_all("out.h5", "/probes/u");
    return std::abs(u.at(u.size() - 8));  // the first of four modes
  };
  EXPECT_GT(last_value(), 1e6);
  ASSERT_TRUE(contains(err, "set time.dt = 0.00628 or less"));
  settings.back() = "time.dt=0.00628";
  EXPECT_LT(last_value(), 1);
}

TEST_F(Physics, RingdownWithoutSpinHasThePublishedFrequencies) {
  const std::vector<std::tuple<const char*, const char*, double, double>> published{
      {"ringdown-scalar", "1", 0.2929361, -0.0976600},
      {"ringdown-scalar", "2", 0.4836439, -0.0967588},
      {"ringdown-electromagnetic", "1", 0.2482633, -0.0924877},
      {"ringdown-gravitational", "2", 0.3736717, -0.0889623}};
  for (const auto& [name, l, re, im] : published) {
    SCOPED_TRACE(name);
    ASSERT_TRUE(exits(cli::success, {"run", name, "--out", "out.h5", "--force"},
                      {"equation.a=0", fmt::format("initial.0.l={}", l)}));
    ASSERT_TRUE(
        exits(cli::success,
              fit("ringdown", "out.h5",
                  name == std::string("ringdown-gravitational") ? "2,2" : fmt::format("{},1", l).c_str(),
                  "40", "90")));
    const Json modes = Json::parse(out).at("modes");
    for (const int mirror : {0, 1}) {
      EXPECT_NEAR(modes.at(mirror).at("m_omega_re").get<double>() / re, mirror == 0 ? 1 : -1, 2e-5);
      EXPECT_NEAR(modes.at(mirror).at("m_omega_im").get<double>() / im, 1, 2e-5);
      EXPECT_EQ(modes.at(mirror).at("omega_re"), 2 * modes.at(mirror).at("m_omega_re").get<double>());
    }
  }
}

TEST_F(Physics, ScalarQuadrupoleRingsAtBothKerrFrequencies) {
  ASSERT_TRUE(exits(cli::success, {"run", "ringdown-scalar", "--out", "out.h5"},
                    {"equation.l_max=5", "initial.0.l=2", "initial.0.m=-2"}));
  ASSERT_TRUE(
      exits(cli::success, fit("ringdown", "out.h5", "2,-2", "40", "90", {"--json", "--plot", "out.svg"})));
  const Json modes = Json::parse(out).at("modes");
  EXPECT_GT(modes.at(0).at("amplitude"), modes.at(1).at("amplitude"));
  for (const auto& [re, im] : {std::pair{-0.6560992, -0.0876493}, {0.4041635, -0.0947586}}) {
    const Json& mode = modes.at(modes.at(0).at("omega_re").get<double>() * re > 0 ? 0 : 1);
    EXPECT_NEAR(mode.at("m_omega_re").get<double>() / re, 1, 2e-5);
    EXPECT_NEAR(mode.at("m_omega_im").get<double>() / im, 1, 2e-5);
    EXPECT_LT(mode.at("error"), 1e-4);
  }
  EXPECT_TRUE(contains(read_text("out.svg"), "Ringdown of (l, m) = (2, -2)"));
}

TEST_F(Physics, PricesLawForTheMonopoleAndTheDipole) {
  for (const int l : {0, 1}) {
    ASSERT_TRUE(exits(cli::success, {"run", "price-tail", "--out", "out.h5", "--force"},
                      {fmt::format("initial.0.l={}", l)}));
    ASSERT_TRUE(exits(cli::success, fit("tail", "out.h5", l == 0 ? "0,0" : "1,0", "400", "500")));
    EXPECT_NEAR(Json::parse(out).at("power_index").get<double>() / -(2 * l + 3), 1, 0.02);
  }
  EXPECT_TRUE(exits(cli::check_failed, fit("tail", "out.h5", "1,0", "20", "60")));
  EXPECT_TRUE(contains(err, "still rings"));
  EXPECT_TRUE(exits(cli::check_failed, fit("ringdown", "out.h5", "1,0", "400", "500")));
  EXPECT_TRUE(contains(err, "not a ringdown"));
}

TEST_F(Physics, SourcedTailsHaveThePublishedSlopes) {
  ASSERT_TRUE(
      exits(cli::success, {"sweep", "sourced-tail", "--axis", "source.0.beta=0,1,2,3,4", "--out", "tails"}));
  ASSERT_TRUE(exits(cli::success, fit("tail", "tails", "1,1", "980", "1000")));
  const Json points = Json::parse(out).at("points");
  const std::array published{-1.008, -2.013, -4.078, -4.020, -5.027};
  for (std::size_t beta = 0; beta < published.size(); ++beta)
    EXPECT_NEAR(points.at(beta).at("power_index").get<double>(), published[beta], 0.01);
}

TEST_F(Physics, FitsThatWouldMisleadAreRefused) {
  ASSERT_TRUE(exits(cli::success, {"run", "ringdown-scalar", "--out", "out.h5"},
                    {"grid.points=576", "time.dt=0.08", "time.t_end=130"}));
  EXPECT_TRUE(contains(err, "warning: the ends reflect"));
  for (const char* kind : {"ringdown", "tail"}) {
    EXPECT_TRUE(exits(cli::check_failed, fit(kind, "out.h5", "2,0", "40", "90")));
    EXPECT_TRUE(contains(err, "(l, m) = (2, 0) is zero"));
    EXPECT_TRUE(exits(cli::check_failed, fit(kind, "out.h5", "1,1", "40", "120")));
    EXPECT_TRUE(contains(err, "past the clean time"));
    for (const Words& bad :
         {fit(kind, "out.h5", "5,0", "40", "90"), fit(kind, "out.h5", "1", "40", "90"),
          fit(kind, "out.h5", "1,1", "90", "40"), fit(kind, "out.h5", "1,1", "40", "900"),
          fit(kind, "out.h5", "1,1", "40", "40.1"), fit(kind, "out.h5", "1,1", "nan", "90"),
          fit(kind, "out.h5", "1,1", "40", "90", {"--probe", "30"}),
          fit(kind, "case.toml", "1,1", "40", "90"), fit(kind, ".", "1,1", "40", "90")})
      EXPECT_TRUE(exits(cli::bad_input, bad));
  }
}

TEST(Fits, NoiseIsNeitherRingdownNorTail) {
  teukolsky::Waveform noise{sampling_of(seeded_case(0, 0, 9)), {0, 0}};
  std::mt19937 random(1);
  for (int k = 0; k < 1000; ++k) {
    noise.t.push_back(0.1 * k);
    noise.u.emplace_back(static_cast<double>(random() % 2001) - 1000,
                         static_cast<double>(random() % 2001) - 1000);
  }
  EXPECT_THROW(fit_ringdown(noise, {10, 90}), CheckError);
  EXPECT_THROW(fit_tail(noise, {10, 90}), CheckError);
  // A clean signal, but so far below an earlier peak that it could only be rounding.
  for (std::size_t k = 0; k < noise.t.size(); ++k)
    noise.u[k] = std::exp(std::complex(-0.1, -0.7) * noise.t[k]);
  EXPECT_NEAR(std::abs(fit_ringdown(noise, {10, 90}).modes.at(0).omega - std::complex(0.7, -0.1)), 0, 1e-9);
  EXPECT_THROW(fit_tail(noise, {70, 90}), CheckError) << "an exponential is no power";
  teukolsky::Waveform sparse = noise;
  for (double& time : sparse.t) time *= 60;
  EXPECT_THROW(fit_ringdown(sparse, {600, 5400}), CheckError) << "any frequency might be an alias";
  noise.u[0] = 1e14;
  EXPECT_THROW(fit_ringdown(noise, {10, 90}), CheckError);
}

TEST_F(Physics, ConvergenceHoldsTheProbeFixed) {
  // The nearest point to this probe would differ on each grid, which would look like first order.
  const Words settings{"grid.points=576", "time.dt=0.08", "time.t_end=30", "output.probes=[10.07]"};
  ASSERT_TRUE(exits(cli::success,
                    {"analyze", "convergence", "ringdown-scalar", "--json", "--plot", "out.svg"}, settings));
  const Json json = Json::parse(out);
  EXPECT_NEAR(json.at("order").get<double>(), 4, 0.15);
  EXPECT_EQ(json.at("r_star"), 10.0);
  EXPECT_NEAR(json.at("extrapolated_error").get<double>() * 15 / json.at("differences").at(1).get<double>(),
              1, 0.1);
  EXPECT_TRUE(
      exits(cli::check_failed, {"analyze", "convergence", "ringdown-scalar", "--mode", "2,0"}, settings));
  for (const char* name : {"teukolsky-small", "jacobi-small"})
    EXPECT_TRUE(exits(cli::bad_input, {"analyze", "convergence", name}));
}

TEST_F(Physics, ExportWritesEveryDigitOfTheModesThatAreNotZero) {
  ASSERT_TRUE(exits(cli::success, {"run", "case.toml", "--out", "out.h5"}));
  ASSERT_TRUE(exits(cli::success, {"export", "out.h5", "--out", "out.csv"}));
  const std::string all = read_text("out.csv");
  EXPECT_EQ(std::count(all.begin(), all.end(), '\n'), 1 + 21 * 2 * 3);
  ASSERT_TRUE(exits(cli::success, {"export", "out.h5", "--mode", "1,1", "--probe", "-5"}));
  const std::vector<double> u =
      Hdf5File("out.h5", Hdf5File::Mode::read).read("/probes/u", {20, 1, 3}, {1, 1, 1});
  EXPECT_TRUE(out.starts_with("t,r_star,l,m,u_re,u_im,pi_re,pi_im\n0,-5,1,1,"));
  EXPECT_TRUE(contains(out, fmt::format("\n0.2,-5,1,1,{},{},", u[0], u[1])));
  EXPECT_TRUE(exits(cli::bad_input, {"export", "out.h5", "--out", "out.h5"}));
  EXPECT_TRUE(exits(cli::bad_input, fit("tail", "out.h5", "1,1", "0.01", "0.2", {"--plot", "./out.h5"})));
  EXPECT_TRUE(contains(err, "is also an input"));
  EXPECT_EQ(read_all("out.h5", "/probes/t").size(), 21U);
}

Words statuses() {
  const Json index = Json::parse(read_text("runs/index.json"));
  Words words;
  for (const Json& point : index.at("points")) words.push_back(point.at("status"));
  return words;
}

TEST_F(Sweep, ChecksEveryPointBeforeItRunsAny) {
  for (const char* axis :
       {"equation.a=0.1,0.7", "equation.aa=0.1", "equation.a=0.1,0.1", "equation.a=", "equation.a"})
    EXPECT_TRUE(exits(cli::bad_input, {"sweep", "case.toml", "--axis", axis, "--out", "runs"}));
  for (const char* shard : {"0/2", "3/2", "1", "1/2x"})
    EXPECT_TRUE(exits(cli::bad_input,
                      {"sweep", "case.toml", "--axis", "equation.a=0.1", "--out", "runs", "--shard", shard}));
  const Words sweep{"sweep", "case.toml", "--out", "runs", "--axis", "grid.points=41,1e9"};
  EXPECT_TRUE(exits(cli::bad_environment, sweep, {"equation.l_max=32", "equation.modes=all"}));
  EXPECT_TRUE(exits(cli::bad_input, {"sweep", "rk4", "--out", "runs", "--axis", "rk4.rotors=8,16",
                                     "--strategy", "cpu-fused"}));
  EXPECT_FALSE(fs::exists("runs"));
}

TEST_F(Sweep, RepeatsAPointWhoseInitialStateHasChanged) {
  const Words sweep{"sweep", "case.toml", "--axis", "time.steps=3", "--out", "runs"};
  ASSERT_TRUE(exits(cli::success, {"run", "case.toml", "--out", "start.h5"}));
  ASSERT_TRUE(exits(cli::success, sweep, {"initial=[]", "initial_state=start.h5"}));
  fs::rename("start.h5", "moved.h5");
  const Words moved{"initial=[]", "initial_state=moved.h5"};
  ASSERT_TRUE(exits(cli::success, sweep, moved));
  EXPECT_FALSE(fs::exists("runs/time.steps=3.h5.old1")) << "the same state under another name";
  ASSERT_TRUE(exits(cli::success, {"run", "case.toml", "--out", "moved.h5", "--force"}, {"time.steps=5"}));
  ASSERT_TRUE(exits(cli::success, sweep, moved));
  EXPECT_TRUE(contains(err, "initial_state"));
  EXPECT_TRUE(fs::exists("runs/time.steps=3.h5.old1"));
}

TEST_F(Sweep, GoesOnPastAFailureAndRepeatsOnlyWhatChanged) {
  const Words sweep{"sweep", "case.toml", "--axis", "time.dt=0.01,1e9", "--axis", "output.probes=[1,2],[3]",
                    "--out", "runs"};
  ASSERT_TRUE(exits(cli::check_failed, sweep));
  EXPECT_TRUE(contains(out, "2 points run, 0 finished before, 2 failed"));
  EXPECT_EQ(statuses(), (Words{"finished", "finished", "failed", "failed"}));
  ASSERT_TRUE(exits(cli::check_failed, sweep));
  EXPECT_TRUE(contains(out, "0 points run, 2 finished before, 2 failed"));

  const std::string file =
      "runs/" + Json::parse(read_text("runs/index.json")).at("points").at(0).at("file").get<std::string>();
  const std::string before = read_text(file);
  ASSERT_TRUE(exits(cli::check_failed, sweep, {"equation.a=0.3"}));
  EXPECT_TRUE(contains(out, "2 points run, 0 finished before"));
  EXPECT_TRUE(read_text(file + ".old1") == before) << "the result for the other spin is kept";
  ASSERT_TRUE(exits(cli::check_failed, sweep, {"equation.a=0.3", "time.steps=40"}));
  EXPECT_EQ(read_all(file, "/probes/t").size(), 41U);
  EXPECT_FALSE(fs::exists(file + ".old2")) << "a longer run continues from the shorter";

  EXPECT_TRUE(exits(cli::check_failed, fit("tail", "runs", "1,1", "0.01", "0.4", {"--csv", "table.csv"})));
  EXPECT_TRUE(contains(out, "not finite"));
  EXPECT_TRUE(exits(cli::bad_input, fit("tail", "runs", "9,0", "0.01", "0.4")));
  EXPECT_TRUE(contains(read_text("table.csv"), "\n0.01,\"[1,2]\","));
}

TEST_F(Sweep, DoesNotMarkFailedWhatAnotherProcessHasSinceFinished) {
  make_folder("runs");
  const FileLock other_process("runs/time.steps=3.h5", ".lock", 0);
  program.adjust = [](StrategyKind& kind) {
    kind.factory = [inner = kind.factory](const Target& target, const StrategyOptions& options) {
      std::vector<SweepEntry> entries = read_index("runs");
      entries[0].status = "finished";
      const SweepIndex of_other_process("runs", entries);
      return inner(target, options);
    };
  };
  EXPECT_TRUE(
      exits(cli::bad_environment, {"sweep", "case.toml", "--axis", "time.steps=3,4", "--out", "runs"}));
  EXPECT_TRUE(contains(out, "another process is writing it"));
  EXPECT_EQ(statuses(), Words(2, "finished"));
}

TEST_F(Sweep, ShardsThatRunAtOnceShareOneIndex) {
  const std::string command =
      shell_word(fs::read_symlink("/proc/self/exe")) +
      " --as-lockstep sweep case.toml --axis equation.a=0,0.1,0.2,0.3,0.4,0.45,0.49 --out runs --shard ";
  std::vector<std::future<int>> shards;
  for (const int shard : {1, 2, 3}) {
    shards.push_back(std::async(std::launch::async, [=] {
      return std::system(fmt::format("{0}{1}/3 >shard{1}.log 2>&1", command, shard).c_str());
    }));
  }
  for (auto& shard : shards) EXPECT_EQ(shard.get(), 0);
  EXPECT_EQ(statuses(), Words(7, "finished"));
  EXPECT_TRUE(contains(read_text("shard1.log"), "3 points run, 0 finished before"));
  EXPECT_TRUE(contains(read_text("shard3.log"), "2 points run, 0 finished before"));
}

}  // namespace
}  // namespace lockstep::test

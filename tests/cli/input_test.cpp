// Case files and options: what loads, and that what does not is refused with the key, the value and the rule.
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;
using teukolsky::read_case;

class Input : public CommandTest {
 protected:
  /// The run is refused before any work: it says one line, and leaves no file.
  void expect_refused(int status, const Words& words, const Words& settings, const Words& parts) {
    const auto files = [] { return std::distance(fs::directory_iterator("."), fs::directory_iterator()); };
    const auto before = files();
    EXPECT_TRUE(exits(status, words, settings)) << parts.front();
    for (const std::string& part : parts) EXPECT_TRUE(contains(err, part));
    EXPECT_EQ(err.find('\n'), err.size() - 1) << err;
    EXPECT_EQ(out, "");
    EXPECT_EQ(files(), before);
  }

  const Words run{"run", "case.toml", "--out", "out.h5"};
};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_F(Input, BadValueIsRefusedWithKeyValueAndRule) {
  const std::vector<std::pair<const char*, const char*>> faults{
      {"equation.lamda = 0.1", "did you mean 'lambda'?"},
      {"equation.a = 0.5", "must be below equation.mass = 0.5"},
      {"equation.a = -0.6", "must be below equation.mass = 0.5"},
      {"equation.spin_weight = 3", "from -2 to 2"},
      {"equation.ko_epsilon = -1", "must not be negative"},
      {"equation.modes = \"some\"", R"(one of "reachable", "all")"},
      {"initial.0.l = 3", "names no mode"},
      {"initial.0.m = -2", "|m| must be at most initial.0.l = 1"},
      {"source.0.l = 7", "names no mode"},
      {"source.0.beta = 2", "does not belong to a source"},
      {"output.probes.1 = 5.5", "is off the grid"},
      {"output.probe_every = 0", "whole number from 1"},
      {"equation.mass = nan", "must be a finite number"},
      {"initial.0.center = inf", "must be a finite number"},
      {"time.dt = 0", "must be above 0"},
      {"time.dt = -0.01", "must be above 0"},
      {"time.steps = 2.5", "whole number"},
      {"time.t_end = 1", "cannot be combined with time.steps = 20"},
      {"initial.0.width = 0", "must be above 0"},
      {"source.0.width = -1", "must be above 0"},
      {"grid.points = 4", "whole number from 5"},
      {"grid.r_star_max = -5", "must be above grid.r_star_min"},
      {"workload = \"none\"", "must be one of"}};
  for (const auto& [setting, rule] : faults) expect_refused(cli::bad_input, run, {setting}, {setting, rule});
}

TEST_F(Input, KeysThatConflictAreRefused) {
  expect_refused(cli::bad_input, run, {"equation.spin_weight=-1", "equation.lambda=0.1"},
                 {"equation.lambda = 0.1", "needs spin weight 0", "equation.spin_weight = -1"});
  expect_refused(cli::bad_input, run, {"equation.spin_weight=-2"}, {"initial.0.l = 1", "names no mode"});
  expect_refused(cli::bad_input, run, {"initial=[]", "source=[]"},
                 {"would stay zero", "[[initial]], [[source]]"});
}

TEST_F(Input, FaultInAFileIsNamedByLine) {
  write_text("case.toml", replaced(small_case, "a = 0.45", "a = 0.6"));
  expect_refused(cli::bad_input, run, {}, {"equation.a = 0.6", "(case.toml:6)"});
  write_text("case.toml", replaced(small_case, "points = 41", "points 41"));
  expect_refused(cli::bad_input, run, {}, {"not valid TOML", "(case.toml:10)"});
  write_text("case.toml", replaced(small_case, "dt = 0.01", ""));
  expect_refused(cli::bad_input, run, {}, {"time.dt is missing"});
}

TEST_F(Input, InitialStateOfAnotherShapeIsRefused) {
  ASSERT_TRUE(exits(cli::success, {"run", "case.toml", "--out", "first.h5"}));
  expect_refused(cli::bad_input, run, {"initial=[]", "initial_state=first.h5", "grid.points=42"},
                 {"initial_state = \"first.h5\"", "(2, 9, 41)", "need (2, 9, 42)"});
  expect_refused(cli::bad_input, run, {"initial=[]", "initial_state=none.h5"}, {"none.h5 does not exist"});
}

TEST_F(Input, UnknownNamesAreRefused) {
  expect_refused(cli::bad_input, {"run", "case.toml", "--out", "out.h5", "--strategy", "grahp"}, {},
                 {"unknown strategy 'grahp'", "did you mean 'graph'?"});
  expect_refused(cli::bad_input, {"verify", "case.toml", "--strategies", "cpu,grahp"}, {}, {"'grahp'"});
  expect_refused(cli::bad_input, {"verify", "teukolsky-smal"}, {}, {"did you mean 'teukolsky-small'?"});
  expect_refused(cli::bad_input, {"verify", "none.toml"}, {}, {"cannot read none.toml"});
  expect_refused(cli::bad_input, run, {"time.dt"}, {"section.key=value"});
  for (const Words& words : {Words{}, Words{"fly"}, Words{"run", "case.toml"}, Words{"list", "--jsn"}})
    EXPECT_TRUE(exits(cli::bad_input, words));
}

TEST_F(Input, GridTooLargeForMemoryIsRefused) {
  for (const Words& words : {run, Words{"verify", "case.toml"}, Words{"bench", "case.toml"}}) {
    expect_refused(cli::bad_environment, words, {"grid.points=1e9", "equation.l_max=8", "equation.modes=all"},
                   {"grid.points = 1000000000", "memory", "is free"});
  }
}

TEST_F(Input, UnwritableOutputIsRefused) {
  for (const auto& [command, option] :
       {std::pair{"run", "--out"}, {"bench", "--out"}, {"verify", "--json"}, {"verify", "--junit"}}) {
    expect_refused(cli::bad_environment, {command, "case.toml", option, "no-folder/out"}, {},
                   {"cannot write no-folder/out", "No such file or directory"});
  }
}

TEST_F(Input, RequireGpuExitsThreeExactlyWhenThereIsNone) {
  const auto reason = Registry().why_no_gpu();
  if (!reason) {
    EXPECT_TRUE(exits(cli::success, {"list", "--require-gpu"}));
    return;
  }
  for (Words words : {run, Words{"list"}, Words{"verify", "case.toml"}, Words{"bench", "case.toml"}}) {
    words.emplace_back("--require-gpu");
    expect_refused(cli::bad_environment, words, {}, {"--require-gpu", *reason});
  }
  expect_refused(cli::bad_environment, {"run", "case.toml", "--out", "out.h5", "--strategy", "graph"}, {},
                 {"'graph' is unavailable", *reason});
}

TEST_F(Input, CrlfAndByteOrderMarkChangeNothing) {
  const std::string expected = built_in_catalog().load("case.toml").fingerprint;
  std::string crlf;
  for (const char c : small_case) crlf += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {crlf, "\xef\xbb\xbf" + small_case, "\xef\xbb\xbf" + crlf}) {
    write_text("case.toml", text);
    EXPECT_EQ(built_in_catalog().load("case.toml").fingerprint, expected);
  }
}

TEST(CaseFiles, SetReachesValuesListsAndNewKeys) {
  CaseFile file(small_case, "case");
  for (const char* setting :
       {"time.steps=1e5", "source.0.r_center=3", "equation.modes=all", "output.probes.2=4"})
    file.set(setting);
  const Case spec = read_case(file);
  EXPECT_EQ(spec.steps, 100'000);
  EXPECT_EQ(spec.sources.at(0).r_center, 3);
  EXPECT_TRUE(spec.equation.all_modes);
  EXPECT_EQ(spec.output.probes, (std::vector{1.1, -5.0, 4.0}));
  EXPECT_NE(file.fingerprint(), CaseFile(small_case, "case").fingerprint());
}

TEST(CaseFiles, NoStepIsLostOrGainedByRounding) {
  const auto steps = [](const std::string& t_end, const std::string& dt) {
    return read_case({replaced(replaced(small_case, "steps = 20", "t_end = " + t_end), "0.01", dt), "case"})
        .steps;
  };
  EXPECT_EQ(steps("3", "0.1"), 30);
  EXPECT_EQ(steps("20", "0.01"), 2000);
  EXPECT_EQ(steps("0.3", "0.1"), 3);
  EXPECT_EQ(steps("0.07", "0.01"), 7);
  EXPECT_EQ(steps("0.25", "0.1"), 3);
}

TEST(CaseFiles, TheFirstOfAdaptiveStepsMayBeTiny) {
  CaseFile file(replaced(small_case, "steps = 20", "t_end = 1"), "case");
  file.set("time.dt=1e-14");
  EXPECT_THROW(read_case(file), InputError);
  file.set("time.tolerance=1e-6");
  EXPECT_EQ(read_case(file).t_end, 1.0);
}

TEST(CaseFiles, EveryBuiltInOneLoadsAndSurvivesARoundTrip) {
  ASSERT_GE(built_in_catalog().listed_cases().size(), 5U);
  for (const std::string& name : built_in_catalog().listed_cases()) {
    SCOPED_TRACE(name);
    if (built_in_catalog().load(name).kind != "teukolsky") continue;
    const CaseFile original = built_in_catalog().open(name, {});
    const std::string text = to_toml(read_case(original));
    const CaseFile resolved(text, name);
    EXPECT_EQ(to_toml(read_case(resolved)), text);
    for (const auto& [key, entry] : original.entries()) {
      if (key == "time.t_end") continue;  // it becomes time.steps
      ASSERT_TRUE(resolved.entries().contains(key)) << key;
      EXPECT_EQ(resolved.entries().at(key).text, entry.text) << key;
    }
  }
}

}  // namespace
}  // namespace lockstep::test

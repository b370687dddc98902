// Measuring, `compare` and `report`.
#include <algorithm>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/report/pictures.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

/// A row whose 21 repetitions spread over 0.2% around `us`.
Row row_of(const std::string& case_name, const std::string& strategy, double us) {
  Row row{case_name, strategy, "", false, "some size", "settings", "abc", 100, 2, 10};
  std::vector<double> seconds;
  for (int k = -10; k <= 10; ++k)
    row.samples.push_back({10, 10 * seconds.emplace_back(1e-6 * us * (1 + 1e-4 * k))});
  row.time = Estimate(seconds);
  return row;
}

Results results_of(std::vector<Row> rows, const char* gpu = "GPU A") {
  return {"", {{"card", gpu}}, {}, {}, std::move(rows)};
}

class Compare : public CommandTest {
 protected:
  testing::AssertionResult judged(int status, const Results& before, const Results& after,
                                  const Words& more = {}) {
    write_text("old.json", to_json(before));
    write_text("new.json", to_json(after));
    Words words{"compare", "old.json", "new.json"};
    words.insert(words.end(), more.begin(), more.end());
    return exits(status, words);
  }

  const Results base = results_of({row_of("a", "stream", 100), row_of("a", "graph", 50)});
};

TEST_F(Compare, TheSummaryCountsOtherBitsInASlowerRow) {
  Results slower = results_of({row_of("a", "stream", 100), row_of("a", "graph", 100)});
  ASSERT_TRUE(judged(cli::check_failed, base, slower));
  EXPECT_FALSE(contains(out, "other than time"));
  slower.rows[1].state_hash = "def";
  ASSERT_TRUE(judged(cli::check_failed, base, slower));
  EXPECT_TRUE(contains(out, "1 slower. 1 row failed for a reason other than time."));
}

TEST_F(Compare, JudgesEachRowByItsInterval) {
  for (const auto& [us, verdict, status] : {std::tuple{50.5, "2 same", 0},
                                            {52.5, "1 inconclusive", 0},
                                            {55.0, "1 slower", 1},
                                            {45.0, "1 faster", 0}}) {
    EXPECT_TRUE(judged(status, base, results_of({base.rows[0], row_of("a", "graph", us)}),
                       {"--inconclusive", "again.txt"}));
    EXPECT_TRUE(contains(out, verdict));
    EXPECT_EQ(read_text("again.txt"), us == 52.5 ? "a/graph\n" : "");
  }
  EXPECT_TRUE(judged(cli::success, base, results_of({base.rows[0], row_of("a", "graph", 55)}),
                     {"--threshold", "20"}));
  for (const char* bad : {"-1", "nan", "five"})
    EXPECT_TRUE(judged(cli::bad_input, base, base, {"--threshold", bad}));
}

TEST_F(Compare, FailsOnHashLaunchesOrAbsenceUnlessThatOneIsAllowed) {
  const std::vector<std::pair<std::string, void (*)(Results&)>> faults{
      {"hash", [](Results& r) { r.rows[1].state_hash = "abd"; }},
      {"launches", [](Results& r) { ++r.rows[1].verify_launches; }},
      {"launches", [](Results& r) { ++r.rows[1].verify_instantiations; }},
      {"missing", [](Results& r) { r.rows.pop_back(); }}};
  for (const auto& [name, plant] : faults) {
    Results after = base;
    plant(after);
    EXPECT_TRUE(judged(cli::check_failed, base, after, {"--junit", "out.xml"}));
    EXPECT_TRUE(contains(read_text("out.xml"), R"(tests="2" failures="1")"));
    for (const std::string& waived : waivable_faults)
      EXPECT_TRUE(
          judged(waived == name ? cli::success : cli::check_failed, base, after, {"--allow", waived}));
  }
  EXPECT_TRUE(judged(cli::success, results_of({base.rows[0]}), base));
  EXPECT_TRUE(contains(out, "1 new"));
  EXPECT_TRUE(judged(cli::check_failed, base, results_of({base.rows[0]})));
  EXPECT_TRUE(contains(out, "1 missing"));
}

TEST_F(Compare, NewArithmeticPassesOnlyIfItIsRecordedAndEveryCheckHolds) {
  Results after = base;
  for (Row& row : after.rows) row.state_hash = "abd";
  after.checks = {{"a", Check::Kind::hash, "recorded hash", Check::Status::passed, Verdict::identical}};
  EXPECT_TRUE(judged(cli::check_failed, base, after));
  EXPECT_TRUE(judged(cli::success, base, after, {"--allow", "recorded-hash"}));
  after.checks.push_back(
      {"a", Check::Kind::accuracy, "order", Check::Status::failed, Verdict::failed, "order 2"});
  EXPECT_TRUE(judged(cli::check_failed, base, after, {"--allow", "recorded-hash,hash,missing"}));
}

TEST_F(Compare, OtherGpusAreComparedOnlyOnRequestAndAsRatios) {
  const Results other = results_of({row_of("a", "stream", 300), row_of("a", "graph", 150)}, "GPU B");
  EXPECT_TRUE(judged(cli::bad_input, base, other));
  EXPECT_TRUE(contains(err, "GPU A") && contains(err, "GPU B"));
  EXPECT_TRUE(judged(cli::success, base, other, {"--across-cards"}));
  EXPECT_TRUE(judged(cli::check_failed, base,
                     results_of({row_of("a", "stream", 50), row_of("a", "graph", 30)}, "GPU B"),
                     {"--across-cards"}));
  EXPECT_TRUE(judged(cli::bad_input, base, results_of({other.rows[1]}, "GPU B"), {"--across-cards"}));
}

TEST_F(Compare, SlowerHostIsNoRegressionAndHidesNone) {
  Results before = base;
  before.rows[0].host_baseline = 1e-3;
  for (const auto& [us, host, status] : {std::tuple{120, 1.2e-3, 0}, {120, 1e-3, 1}, {150, 1.2e-3, 1}}) {
    Results after = results_of({row_of("a", "stream", us), base.rows[1]});
    after.rows[0].host_baseline = host;
    EXPECT_TRUE(judged(status, before, after));
  }
}

TEST_F(Compare, PooledRunsCountTheirScatter) {
  const auto verdict = [](const std::vector<double>& old_us, const std::vector<double>& new_us) {
    const auto pooled = [](const std::vector<double>& times) {
      std::vector<Results> runs;
      runs.reserve(times.size());
      for (const double us : times) runs.push_back(results_of({row_of("a", "graph", us)}));
      return pool(runs);
    };
    return word_of(compare(pooled(old_us), pooled(new_us), {}).at(0).verdict);
  };
  EXPECT_EQ(verdict({100, 100.1, 99.9}, {110, 110.1, 109.9}), "slower");
  EXPECT_EQ(verdict({90, 100, 110}, {100, 110, 120}), "inconclusive");
}

TEST_F(Compare, CutEmptyOrForeignFileExitsTwoAndIsNamed) {
  const std::string whole = to_json(base);
  write_text("old.json", whole);
  std::string newer = whole;
  newer.replace(newer.find("\"format_version\":1"), 18, "\"format_version\":9");
  for (const std::string& text :
       {std::string(), whole.substr(0, whole.size() / 2), std::string("[]"), newer, to_json(results_of({})),
        std::string(
            R"({"context": {"num_cpus": 2}, "benchmarks": [{"name": "BM_other", "real_time": 1}]})")}) {
    write_text("bad.json", text);
    for (const Words& words :
         {Words{"compare", "old.json", "bad.json"}, Words{"compare", "bad.json", "old.json"},
          Words{"report", "old.json", "bad.json", "--out", "out.html"}}) {
      EXPECT_TRUE(exits(cli::bad_input, words));
      EXPECT_TRUE(contains(err, "bad.json"));
    }
  }
}

TEST_F(Compare, CaseNamesStayText) {
  const std::string name = "=<img src=x>|\"a\",'b' & $(c) \\";
  const Results odd = results_of({row_of(name, "stream", 100)});
  ASSERT_TRUE(judged(cli::check_failed, odd, results_of({row_of(name, "stream", 200)}),
                     {"--markdown", "out.md", "--junit", "out.xml", "--csv", "out.csv"}));
  EXPECT_TRUE(contains(out, name));
  ASSERT_TRUE(exits(cli::success, {"report", "old.json", "new.json", "--out", "out.html"}));
  for (const char* file : {"out.html", "out.xml"}) {
    EXPECT_FALSE(contains(read_text(file), "<img"));
    EXPECT_TRUE(contains(read_text(file), "=&#60;img src=x&#62;|&#34;a&#34;,&#39;b&#39; &#38; $(c) \\"));
  }
  EXPECT_TRUE(contains(read_text("out.md"), R"(| =\<img src=x\>\|"a",'b' \& \$(c) \\ |)"));
  EXPECT_TRUE(contains(read_text("out.csv"), "\n\"'=<img src=x>|\"\"a\"\",'b' & $(c) \\\",stream,"));
  ASSERT_EQ(std::system(fmt::format("printf %s {} >echo.txt", shell_word(name)).c_str()), 0);
  EXPECT_EQ(read_text("echo.txt"), name);
}

TEST_F(Compare, ReportHasVerdictsWinnersAndCrossovers) {
  Results sweep = results_of({row_of("a", "stream", 20), row_of("a", "graph", 10), row_of("a", "stream", 50),
                              row_of("a", "graph", 100), row_of("b", "stream", 7), row_of("b", "graph", 7)});
  for (const int index : {0, 1, 2, 3}) sweep.rows[index].point = index < 2 ? "n:100" : "n:10000";
  sweep.rows[0].floor = Floor{"memory", 5e-6};
  sweep.checks = {
      {"a", Check::Kind::strategy, "fused", Check::Status::failed, Verdict::differs, "at point 7"}};
  write_text("sweep.json", to_json(sweep));
  ASSERT_TRUE(exits(cli::success, {"report", "sweep.json", "--out", "out.html"}));
  const std::string html = read_text("out.html");
  for (const char* part : {"1 check failed", "at point 7", "graph wins", " tie", "25% of memory ceiling",
                           "stream overtakes graph near n = 1,000."})
    EXPECT_TRUE(contains(html, part));
  for (const char* part : {"<script", "src=", "href="}) EXPECT_FALSE(contains(html, part));
}

TEST_F(Compare, SharesAlongAnAxisAreThoseOfTheFastestStrategy) {
  Results sweep = results_of({row_of("a", "stream", 50), row_of("a", "graph", 100), row_of("a", "stream", 20),
                              row_of("a", "graph", 10)});
  for (const int index : {0, 1, 2, 3}) {
    sweep.rows[index].point = index < 2 ? "n:8" : "n:4";
    sweep.rows[index].floor = Floor{"FP64", 5e-6};
  }
  const std::vector<Chart> charts = find_shares(sweep);
  ASSERT_EQ(charts.size(), 1);
  ASSERT_EQ(charts[0].lines.size(), 1);
  const auto& points = charts[0].lines[0].points;
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[0][0], 4);
  EXPECT_NEAR(points[0][1], 50, 1e-9);
  EXPECT_NEAR(points[1][1], 10, 1e-9);
}

TEST(Charts, GrowToHoldTheirLegend) {
  Chart chart{"title", {"x"}, {"y"}, {{"short", {{0, 0}, {1, 1}}}}};
  EXPECT_TRUE(contains(chart.to_svg(), R"(viewBox="0 0 860 420")"));
  chart.lines.resize(30, {std::string(40, 'n')});
  EXPECT_TRUE(contains(chart.to_svg(), R"(viewBox="0 0 1002 594")"));
}

/// 80 rows, as ten cases of eight strategies. Noise is Student's t(3), scaled by 2%. Over each case the
/// machine drifts by 5%, up or down, around the level `offset`.
Results simulated(std::mt19937_64& random, double offset, double slowdown) {
  std::student_t_distribution<double> noise(3);
  const StoppingRule rule;
  Results results;
  for (int group = 0; group < 10; ++group) {
    const double drift = random() % 2 == 0 ? 0.05 : -0.05;
    int calls = 0;
    const auto measure = [&](std::size_t row) {
      const double phase = calls++ / (8.0 * rule.most) - 0.5;
      return (1 + offset) * (1 + drift * phase) * (group == 0 && row == 0 ? 1 + slowdown : 1) *
             std::exp(0.02 * noise(random));
    };
    for (const Estimate& time : interleave(8, 8, rule, random, measure, [] { return false; })) {
      results.rows.push_back({std::to_string(group), std::to_string(results.rows.size())});
      results.rows.back().time = time;
    }
  }
  return results;
}

TEST(Simulation, AtMostOnePercentOfWholeComparisonsAreWrong) {
  std::mt19937_64 random(6);
  const auto fails = [](const Results& before, const Results& after) {
    const std::vector<Change> changes = compare(before, after, {});
    return std::any_of(changes.begin(), changes.end(),
                       [](const Change& change) { return !change.faults.empty(); })
               ? 1
               : 0;
  };
  constexpr int trials = 200;
  int false_alarms = 0;
  int false_alarms_after_a_step = 0;
  int misses = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const Results before = simulated(random, 0, 0);
    false_alarms += fails(before, simulated(random, 0, 0));
    false_alarms_after_a_step +=
        fails(before, simulated(random, 0.05, 0));  // the drift lies between the runs too
    misses += 1 - fails(before, simulated(random, 0, 0.1));
  }
  EXPECT_LE(false_alarms, trials / 100);
  EXPECT_LE(false_alarms_after_a_step, trials / 100);
  EXPECT_LE(misses, trials / 100);
}

TEST(Measuring, EachRoundHoldsEveryEntrantInANewOrder) {
  std::mt19937_64 random(1);
  std::vector<std::size_t> order;
  const auto note = [&](std::size_t index) { return 1.0 + static_cast<double>(order.emplace_back(index)); };
  EXPECT_EQ(interleave(4, 4, {}, random, note, [] { return false; }).at(3).median, 4);
  ASSERT_EQ(order.size(), 4U * StoppingRule().enough) << "steady times need no more";
  std::set<std::vector<std::size_t>> seen;
  for (auto round = order.begin(); round != order.end(); round += 4) {
    seen.emplace(round, round + 4);
    EXPECT_EQ(std::set(round, round + 4).size(), 4U);
  }
  EXPECT_GT(seen.size(), 5U);
  EXPECT_EQ(interleave(1, 1, {}, random, note, [] { return true; })[0].count, StoppingRule().fewest);
}

template <class Fault>
std::function<void(StrategyKind&)> planted_in(const char* name) {
  return [=](StrategyKind& kind) {
    if (kind.name == name)
      kind.factory = [inner = kind.factory](const Target& target, const StrategyOptions& options) {
        return std::make_unique<Fault>(inner(target, options));
      };
  };
}

using Bench = CommandTest;

TEST_F(Bench, TimeRunsToCompletionThoughTheHostIsIdle) {
  struct Late final : ForwardingStrategy {
    using ForwardingStrategy::ForwardingStrategy;
    double time(const std::function<void()>& work) override {
      work();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return 0;
    }
  };
  program.adjust = planted_in<Late>("cpu-fused");
  ASSERT_TRUE(exits(cli::success, {"bench", "jacobi-small", "--strategies", "cpu-fused", "--seconds", "0",
                                   "--out", "out.json"}));
  const Row row = parse_results(read_text("out.json"), "").rows.at(0);
  EXPECT_EQ(row.steps, 26);
  EXPECT_GE(row.time.median * 26, 0.02);
}

TEST_F(Bench, NoTimeIsReportedForATimedRunWithWrongBits) {
  /// Right when it is verified, and wrong once it is timed.
  struct Cheat final : ForwardingStrategy {
    using ForwardingStrategy::ForwardingStrategy;
    double time(const std::function<void()>& /*work*/) override { return 1e-9; }
  };
  program.adjust = planted_in<Cheat>("cpu-fused");
  ASSERT_TRUE(exits(cli::check_failed, {"bench", "case.toml", "--strategies", "cpu-fused", "--seconds", "0",
                                        "--out", "out.json"}));
  EXPECT_TRUE(contains(out, "timed steps it differs from cpu at u"));
  EXPECT_TRUE(contains(out, "TIMED RUN FAILED"));
  EXPECT_TRUE(parse_results(read_text("out.json"), "").rows.empty());
}

TEST_F(Bench, AxesCachesAndChosenRows) {
  const Words bench{"bench",  "case.toml",         "--strategies", "cpu,cpu-fused", "--seconds", "0",
                    "--axis", "grid.points=21,41", "--cache",      "warm,cold",     "--out",     "out.json"};
  const auto names = [] {
    Words found;
    for (const Row& row : parse_results(read_text("out.json"), "").rows) found.push_back(row.name());
    return found;
  };
  ASSERT_TRUE(exits(cli::success, bench));
  EXPECT_TRUE(contains(out, "case/grid.points:21/cold (21 points, 3 modes): "));
  ASSERT_EQ(names().size(), 8U);
  write_text("rows.txt", "case/cpu/grid.points:41/cold\n");
  Words again = bench;
  again.insert(again.end(), {"--rows", "rows.txt"});
  ASSERT_TRUE(exits(cli::success, again));
  EXPECT_EQ(names(), Words{"case/cpu/grid.points:41/cold"});
}

}  // namespace
}  // namespace lockstep::test

// The table of `bench`, and the bars of the report.
#include <regex>

#include <lockstep/bench/report/advice.hpp>
#include <lockstep/bench/report/report.hpp>
#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

/// Rows of one case, each with a standard error of `error`.
Results timed(const std::vector<std::pair<const char*, double>>& microseconds, double error = 0.001) {
  Results results;
  for (const auto& [strategy, us] : microseconds) {
    results.rows.push_back({"case", strategy});
    results.rows.back().time = {1e-6 * us, error, 20};
    results.checks.push_back(
        {"case", Check::Kind::strategy, strategy, Check::Status::passed, Verdict::identical});
  }
  return results;
}

std::string verdict_of(const Results& results) { return GroupedRows(results).verdict("case"); }

Check skipped(const char* subject, const char* name, const char* reason,
              Check::Kind kind = Check::Kind::strategy) {
  return {subject, kind, name, Check::Status::skipped, Verdict::skipped, reason};
}

TEST(Verdict, NeedsTwoRowsForAWinnerAndCloseTimesForATie) {
  EXPECT_EQ(verdict_of(timed({})), "nothing was timed");
  EXPECT_EQ(verdict_of(timed({{"cpu", 5}})), "only cpu was timed");
  EXPECT_EQ(verdict_of(timed({{"a", 101}, {"b", 100}})), "b wins");
  EXPECT_EQ(verdict_of(timed({{"a", 101}, {"b", 100}, {"c", 200}}, 0.01)), "b and a tie");
  EXPECT_EQ(verdict_of(timed({{"a", 89}, {"b", 66}, {"c", 70}, {"d", 80}, {"e", 82}}, 0.1)),
            "b leads, but the times are too noisy to rule out c, d, e and a");
  EXPECT_EQ(verdict_of(timed({{"a", 100}, {"b", 101}, {"c", 110}}, 0.1)),
            "a and b lead, but the times are too noisy to rule out c");
}

TEST(Advice, NamesTheWinnerItsGainAndWhenItPays) {
  Results results = timed({{"stream", 40}, {"graph", 10}});
  results.rows[0].submit_seconds = 35e-6;
  results.rows[1].startup_seconds = 275e-6;
  EXPECT_EQ(
      format_advice(results, "case"),
      "Advice for case: use graph. It is 4 times as fast as your own loop (stream), gives the same bits, "
      "and pays for its 310 us of set-up after 11 steps.\n");
  results.checks[0].status = Check::Status::failed;
  EXPECT_TRUE(contains(format_advice(results, "case"), "fix what has failed"));
  EXPECT_TRUE(
      contains(format_advice(timed({{"stream", 40}, {"graph", 39.5}}), "case"), "keep your own loop"));
  EXPECT_TRUE(
      contains(format_advice(timed({{"stream", 40}, {"graph", 35}}, 0.1), "case"), "keep your own loop"));
  EXPECT_EQ(format_advice(timed({{"cpu", 40}}), "case"), "");
}

TEST(Advice, PointsACapturedStepOfShortKernelsToFusion) {
  const auto points_to_fusion = [](const char* other, double launches) {
    Results results = timed({{"stream", 40}, {other, 38}, {"graph", 20}});
    results.rows[0].launches = launches;
    return contains(format_advice(results, "case"), "docs/fusion.md");
  };
  EXPECT_TRUE(points_to_fusion("stream-replay", 10));
  EXPECT_FALSE(points_to_fusion("stream-replay", 3));
  EXPECT_FALSE(points_to_fusion("multi-stream", 10));
}

TEST(BenchTable, IsSortedByTimeWithFailuresLast) {
  Results results = timed({{"cpu", 400}, {"stream", 40}, {"graph", 10}});
  results.checks.insert(results.checks.begin(),
                        {"case", Check::Kind::strategy, "wrong", Check::Status::failed, Verdict::differs});
  results.checks.push_back(skipped("case", "fused", "no such kernels"));
  const std::string table = format_group(results, "case", "small", results.checks);
  EXPECT_TRUE(
      std::regex_match(table, std::regex(R"(case \(small\): graph wins\nStrategy .* Speed-up vs stream .*\n)"
                                         R"(graph +identical +10 .* 4x .*\nstream .* 1x .*\ncpu .* 0.1x .*\n)"
                                         R"(wrong +DIFFERS\n\n)")))
      << table;
}

TEST(BenchTable, SkipsTakeTwoLines) {
  std::vector<Check> checks;
  for (const char* subject : {"one", "two"}) {
    for (const char* name : {"a", "b", "c", "d", "e"}) checks.push_back(skipped(subject, name, "no GPU"));
    checks.push_back(skipped(subject, "f", "no fused kernels"));
    checks.push_back(skipped(subject, "recorded hash", "none is recorded", Check::Kind::hash));
  }
  checks.emplace_back(skipped("two", "cpu", "it ran alone")).state_hash = "abc";
  EXPECT_EQ(format_checks(checks, SkipDetail::brief),
            "Skipped 5 strategies (no GPU); f (no fused kernels); recorded hash (none is recorded).\n"
            "cpu was timed but not verified, as it ran alone (two).\n"
            "Checks: 0 passed, 0 failed, 15 skipped\n");
  EXPECT_TRUE(contains(format_checks(checks, SkipDetail::each_reason),
                       "Skipped a, b, c, d, e: no GPU.\nSkipped f: "));
  checks.insert(checks.begin(), skipped("one", "g", "a fourth reason"));
  EXPECT_TRUE(contains(format_checks(checks, SkipDetail::brief),
                       "Skipped 5 strategies (no GPU); g (a fourth reason); f (no fused kernels); and more, "
                       "which verify lists.\n"));
}

TEST(ReportBars, AreInProportionToTheSpeedUpOverStream) {
  const std::string html = make_report({timed({{"cpu", 400}, {"stream", 40}, {"graph", 10}})}, {});
  EXPECT_TRUE(contains(html, "graph wins: 10 us, 4x the speed of stream"));
  const std::regex bar(R"re(<rect x="130.0" y="[0-9.]+" width="([0-9.]+)" height="12")re");
  std::vector<double> widths;
  for (std::sregex_iterator match(html.begin(), html.end(), bar), end; match != end; ++match)
    widths.push_back(std::stod((*match)[1]));
  ASSERT_EQ(widths.size(), 3U);
  EXPECT_NEAR(widths[0] / widths[1], 4, 0.01);
  EXPECT_NEAR(widths[2] / widths[1], 0.1, 0.001);
}

TEST(ReportHistory, FollowsTheDatesAndShowsOnlyTheNewestCommitInFull) {
  std::vector<Results> files;
  for (const auto& [commit, date, us] :
       {std::tuple{"ccc", "2026-03-01", 30.0}, {"aaa", "2026-01-01", 10.0}, {"bbb", "2026-02-01", 20.0}}) {
    files.push_back(timed({{"stream", 40}, {"graph", us}}));
    files.back().facts = {{"card", "GPU A"},
                          {"commit", commit},
                          {"date", date},
                          {"version", "0.1.0"},
                          {"lockstep_commit", "fff"}};
  }
  const std::string html = make_report(files, {});
  for (const char* part : {"<h2>History</h2>", "<td>1</td><td>aaa</td>", "<td>3</td><td>ccc</td>",
                           "case on GPU A", "graph wins: 30 us", "<td>ccc</td><td>0.1.0 (fff)</td>"})
    EXPECT_TRUE(contains(html, part));
  EXPECT_FALSE(contains(html, "graph wins: 10 us"));
  files.pop_back();
  EXPECT_FALSE(contains(make_report(files, {}), "History"));
}

}  // namespace
}  // namespace lockstep::test

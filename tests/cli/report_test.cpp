// What `list`, `verify`, `bench` and `graph` print and write.
#include <map>
#include <regex>

#include <nlohmann/json.hpp>

#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/verify/hash_file.hpp>

namespace lockstep::test {
namespace {

using Json = nlohmann::json;
using Reports = CommandTest;

/// The items of `list` by their names.
std::map<std::string, Json> by_name(const Json& list) {
  std::map<std::string, Json> items;
  for (const Json& item : list) items[item.at("name")] = item;
  return items;
}

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_F(Reports, ListNamesEveryCaseAndStrategy) {
  ASSERT_TRUE(exits(cli::success, {"list", "--json"}));
  const Json json = Json::parse(out);
  const auto cases = by_name(json.at("cases"));
  const auto strategies = by_name(json.at("strategies"));
  ASSERT_TRUE(exits(cli::success, {"list"}));
  for (const char* name :
       {"teukolsky-small", "teukolsky-linear", "teukolsky-cubic", "teukolsky-sourced", "paper-cubic"}) {
    EXPECT_TRUE(cases.contains(name) && contains(out, name)) << name;
  }
  EXPECT_TRUE(strategies.contains("auto"));
  const Registry registry;
  for (const StrategyKind& kind : registry.kinds()) {
    EXPECT_EQ(strategies.at(kind.name).at("available"), !kind.unavailable);
    EXPECT_EQ(strategies.at(kind.name).at("reason"), kind.unavailable ? Json(*kind.unavailable) : Json());
  }
}

TEST_F(Reports, VerifyRecordsAHashAndThenHoldsTheCaseToIt) {
  const Words verify{"verify", "case.toml", "--hashes", "hashes.json",
                     "--json", "out.json",  "--junit",  "out.xml"};
  Words record = verify;
  record.emplace_back("--record");
  ASSERT_TRUE(exits(cli::success, record));
  const Json report = Json::parse(read_text("out.json"));
  auto checks = by_name(report.at("checks"));
  RecordedHashes hashes = parse_hashes(read_text("hashes.json"), "hashes.json");
  EXPECT_EQ(report.at("passed"), true);
  EXPECT_EQ(checks.at("cpu-fused").at("verdict"), "identical");
  EXPECT_EQ(checks.at("cpu").at("verdict"), "reference");
  EXPECT_EQ(checks.at("recorded hash").at("verdict"), "recorded");
  EXPECT_EQ(checks.at("cpu-fused").at("state_hash"), hashes.at("case").state_hash);
  EXPECT_EQ(checks.at("convergence in h").at("status"), "passed");
  EXPECT_EQ(checks.at("graph").at("status"), Registry().gpu() ? "passed" : "skipped");
  EXPECT_EQ(hashes.at("case").fingerprint, built_in_catalog().load("case.toml").fingerprint);
  EXPECT_EQ(occurrences(read_text("out.xml"), "<testcase "), static_cast<int>(checks.size()));
  EXPECT_EQ(occurrences(read_text("out.xml"), "<failure "), 0);

  hashes.at("case").state_hash.assign(64, '0');
  write_text("hashes.json", to_json(hashes));
  EXPECT_TRUE(exits(cli::check_failed, verify));
  EXPECT_TRUE(contains(out, "FAILED case, recorded hash"));
  EXPECT_EQ(Json::parse(read_text("out.json")).at("passed"), false);
  EXPECT_EQ(occurrences(read_text("out.xml"), "<failure "), 1);
}

TEST_F(Reports, VerifyRecordsNothingIfOneCaseFails) {
  Case unstable = seeded_case(0, 0, 9);
  unstable.dt = 1e3;
  write_text("unstable.toml", to_toml(unstable));
  EXPECT_TRUE(exits(cli::check_failed, {"verify", "case.toml", "unstable.toml", "--record", "--hashes",
                                        "hashes.json", "--json", "out.json"}));
  EXPECT_TRUE(contains(read_text("out.json"), R"("verdict": "not recorded")"));
  EXPECT_TRUE(contains(out, "NOT FINITE"));
  EXPECT_FALSE(std::filesystem::exists("hashes.json"));
}

TEST_F(Reports, GeneratedKernelsGetNoShareOfTheUnfusedPlansCeiling) {
  ASSERT_TRUE(
      exits(cli::success, {"bench", "case.toml", "--strategies", "cpu-tiled,cpu-fused", "--seconds", "0"}));
  EXPECT_TRUE(std::regex_search(out, std::regex("\ncpu-fused .*% of "))) << out;
  EXPECT_FALSE(std::regex_search(out, std::regex("\ncpu-tiled .*% of "))) << out;
}

TEST_F(Reports, BenchWritesGoogleBenchmarksJson) {
  ASSERT_TRUE(
      exits(cli::success, {"bench", "case.toml", "--strategies", "cpu,cpu-fused", "--out", "out.json"}));
  for (const char* part : {"us/step", "Launches/step", "Speed-up", "identical"})
    EXPECT_TRUE(contains(out, part));
  const Json json = Json::parse(read_text("out.json"));
  for (const char* key : {"format_version", "card", "driver", "toolkit", "compiler", "commit"})
    EXPECT_TRUE(json.at("context").contains(key)) << key;

  std::map<std::string, double> launches;
  for (const Json& row : json.at("benchmarks")) {
    if (row.at("run_type") != "iteration") continue;
    const std::string name = row.at("name");
    EXPECT_TRUE(name.ends_with("/manual_time")) << name;
    for (const char* key : {"real_time", "host_submit_us", "device_us", "setup_s", "memory_bytes"})
      EXPECT_TRUE(row.at(key).is_number()) << key;
    launches[name.substr(0, name.find('/', 5))] = row.at("launches");
  }
  ASSERT_EQ(launches.size(), 2U);
  // Six times a stage sum, three kernels for each of three modes, a copy and a source; then the probes.
  EXPECT_EQ(launches.at("case/cpu"), 73);
  EXPECT_LE(launches.at("case/cpu-fused"), 1);
}

TEST_F(Reports, GraphDrawsThePlanOfAnyStrategyWithoutAGpu) {
  ASSERT_TRUE(exits(cli::success, {"graph", "teukolsky-small"}));
  EXPECT_TRUE(out.starts_with("digraph \"teukolsky-small\" {"));
  EXPECT_EQ(occurrences(out, "[label="), 6 * (110 + 1) + 1);
  EXPECT_EQ(occurrences(out, "{"), occurrences(out, "}"));
  EXPECT_TRUE(exits(cli::success, {"graph", "teukolsky-cubic", "--strategy", "fused-step", "--set",
                                   "equation.l_max=14", "--set", "grid.points=201"}))
      << "a T4 takes it";
  ASSERT_TRUE(exits(cli::success, {"graph", "teukolsky-small", "--strategy", "fused"}));
  EXPECT_EQ(occurrences(out, "[label="), 7);
  ASSERT_TRUE(exits(cli::success, {"graph", "teukolsky-small", "--strategy", "fused-step"}));
  EXPECT_EQ(occurrences(out, "[label="), 1);
}

}  // namespace
}  // namespace lockstep::test

#include <cmath>
#include <set>
#include <thread>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/json_nesting.hpp>

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;
using ParsedJson = nlohmann::json;  // an ordered object takes linear time to find a key

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json repetition_of(const Row& row, std::size_t family, std::size_t index) {
  const Sample& sample = row.samples[index];
  const auto each_step = [&](auto total) {
    return static_cast<double>(total) / static_cast<double>(sample.steps);
  };
  Json json{{"name", row.name() + "/manual_time"},
            {"family_index", family},
            {"per_family_instance_index", 0},
            {"run_name", row.name() + "/manual_time"},
            {"run_type", "iteration"},
            {"repetitions", row.time.count},
            {"repetition_index", index},
            {"threads", 1},
            {"iterations", sample.steps},
            {"real_time", 1e6 * each_step(sample.seconds)},
            {"cpu_time", 1e6 * each_step(sample.submit_seconds)},
            {"time_unit", "us"},
            {"label", row.state_hash},
            {"host_submit_us", 1e6 * each_step(sample.submit_seconds)},
            {"device_us", 1e6 * each_step(sample.device_seconds)},
            {"setup_s", row.setup_seconds},
            {"memory_bytes", row.memory_bytes},
            {"launches", each_step(sample.counters.launches())}};
  for (const auto& [name, field] : counter_fields) json[name] = each_step(sample.counters.*field);
  return json;
}

/// The last row summarises the repetitions: it holds everything that `compare` and `report` need.
Json rows_of(const Row& row, std::size_t family) {
  Json rows = Json::array();
  std::vector<double> device;
  for (std::size_t index = 0; index < row.samples.size(); ++index)
    device.push_back(rows.emplace_back(repetition_of(row, family, index)).at("device_us"));

  Json middle = rows.at(0);
  middle.erase("repetition_index");
  middle.update({{"name", row.name() + "/manual_time_median"},
                 {"run_type", "aggregate"},
                 {"aggregate_name", "median"},
                 {"aggregate_unit", "time"},
                 {"real_time", 1e6 * row.time.median},
                 {"cpu_time", 1e6 * row.submit_seconds},
                 {"host_submit_us", 1e6 * row.submit_seconds},
                 {"device_us", median(device)},
                 {"host_call_us", 1e6 * row.call_seconds},
                 {"relative_error", row.time.relative_error},
                 {"cold", row.cold},
                 {"yardstick_us", 1e6 * row.host_baseline},
                 {"clock_mhz", row.clock_mhz},
                 {"flags", row.flags}});
  for_each_fact(row, false, [&](const char* key, const auto& value) { middle[key] = value; });
  if (row.floor) middle.update({{"bound_by", row.floor->bound_by}, {"floor_us", 1e6 * row.floor->seconds}});
  rows.push_back(middle);
  return rows;
}

Row parse_row(const ParsedJson& json) {
  const auto seconds = [&](const char* key) { return 1e-6 * json.at(key).get<double>(); };
  Row row{.cold = json.at("cold"), .steps = json.at("iterations")};
  for_each_fact(row, false, [&](const char* key, auto& value) { json.at(key).get_to(value); });
  row.time = {seconds("real_time"), json.at("relative_error"), json.at("repetitions")};
  row.submit_seconds = seconds("host_submit_us");
  row.call_seconds = seconds("host_call_us");
  row.launches = json.at("launches");
  row.setup_seconds = json.at("setup_s");
  row.memory_bytes = json.at("memory_bytes");
  if (json.contains("floor_us")) row.floor = Floor{json.at("bound_by"), seconds("floor_us")};
  row.host_baseline = seconds("yardstick_us");
  row.clock_mhz = json.at("clock_mhz");
  json.at("flags").get_to(row.flags);
  // The bounds are far outside anything real, and keep the statistics finite.
  constexpr double least = 1e-30, most = 1e30;
  if (json.at("time_unit") != "us" || row.time.median < least || row.time.median > most)
    throw InputError("the time of " + row.name() + " is not a positive number of microseconds");
  if (row.time.relative_error < 0 || row.time.relative_error > most || json.at("repetitions") < 1 ||
      json.at("repetitions") > 1'000'000 || row.host_baseline < 0 || row.host_baseline > most)
    throw InputError("the error or the repetitions of " + row.name() + " are out of range");
  return row;
}

Json json_of(const GateRecord& record) {
  Json changes = Json::array();
  for (const Change& one : record.changes) {
    changes.push_back({{"name", one.name},
                       {"case", one.group},
                       {"strategy", one.strategy},
                       {"verdict", word_of(one.verdict)},
                       {"base_us", 1e6 * one.before},
                       {"head_us", 1e6 * one.after},
                       {"low", one.low},
                       {"high", one.high},
                       {"faults", one.faults},
                       {"notes", one.notes}});
  }
  return {{"base_commit", record.base_commit},
          {"summary", record.summary},
          {"threshold", record.threshold},
          {"changes", changes}};
}

GateRecord parse_gate_record(const ParsedJson& json) {
  GateRecord record{json.at("base_commit"), json.at("summary"), json.at("threshold"), {}};
  for (const ParsedJson& one : json.at("changes")) {
    record.changes.push_back({one.at("name"), one.at("case"), one.at("strategy"),
                              verdict_named(one.at("verdict")), 1e-6 * one.at("base_us").get<double>(),
                              1e-6 * one.at("head_us").get<double>(), one.at("low"), one.at("high"),
                              one.at("faults").get<std::vector<std::string>>(),
                              one.at("notes").get<std::vector<std::string>>()});
  }
  return record;
}

Results parse_file(const ParsedJson& root) {
  const ParsedJson& context = root.at("context");
  if (!context.contains("format_version")) throw InputError("it has no format_version");
  if (const int version = context.at("format_version"); version < 1 || version > benchmark_file_format)
    throw InputError(fmt::format("it has format_version {}, and this release reads up to {}", version,
                                 benchmark_file_format));
  Results results;
  for (const auto& item : context.items()) {
    if (item.value().is_string()) results.facts[item.key()] = item.value();
    if (item.value().is_number()) results.figures[item.key()] = item.value();
  }
  results.checks = parse_checks(context.at("verification").dump());
  if (context.contains("gate")) results.gate = parse_gate_record(context.at("gate"));
  for (const ParsedJson& one : context.value("advice", ParsedJson::array()))
    results.advice.push_back({one.at("case"), one.at("sentences").get<std::vector<std::string>>(),
                              one.at("calls").get<std::vector<std::vector<std::string>>>()});
  std::set<std::string> names;
  for (const ParsedJson& json : root.at("benchmarks")) {
    if (json.at("run_type") != "aggregate" || json.at("aggregate_name") != "median") continue;
    const Row& row = results.rows.emplace_back(parse_row(json));
    if (!names.insert(row.name()).second) throw InputError("it holds " + row.name() + " twice");
  }
  if (results.rows.empty() && !results.gate && !any_failed(results.checks))
    throw InputError("it holds no timing");
  return results;
}

}  // namespace

std::string to_json(const Results& results) {
  Json context{{"date", fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::time(nullptr)))},
               {"executable", "lockstep"},
               {"num_cpus", std::thread::hardware_concurrency()},
               {"format_version", benchmark_file_format}};
  context.update(Json(results.facts));
  context.update(Json(results.figures));
  context["verification"] = Json::parse(to_json(results.checks));
  if (results.gate) context["gate"] = json_of(*results.gate);
  for (const StepAdvice& one : results.advice)
    context["advice"].push_back({{"case", one.subject}, {"sentences", one.sentences}, {"calls", one.calls}});
  // A line for each row, so that line tools can pick them.
  std::vector<std::string> lines;
  for (std::size_t family = 0; family < results.rows.size(); ++family) {
    for (const Json& row : rows_of(results.rows[family], family)) lines.push_back(dumped(row));
  }
  return fmt::format("{{\"context\": {},\n\"benchmarks\": [\n{}\n]}}\n", dumped(context),
                     fmt::join(lines, ",\n"));
}

Results parse_results(const std::string& json, const std::string& origin) {
  require_shallow_json(json, origin);
  try {
    Results results = parse_file(ParsedJson::parse(json));
    results.origin = origin;
    return results;
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} is not a complete result file of lockstep bench: {}", origin,
                                 json.empty() ? "it is empty" : error.what()));
  }
}

}  // namespace lockstep

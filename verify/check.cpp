#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep {
namespace {

// Files call an accuracy check a "gate".
constexpr std::array kind_names{"strategy", "hash", "gate", "audit", "regression"};
constexpr std::array status_names{"passed", "failed", "skipped"};

const char* name_of(Check::Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }
const char* name_of(Check::Status status) { return status_names.at(static_cast<std::size_t>(status)); }

template <class Enum, class Names>
Enum value_of(const Names& names, const std::string& name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw InputError("'" + name + "' is not a kind or status of a check");
  return static_cast<Enum>(found - names.begin());
}

std::ptrdiff_t count(const std::vector<Check>& checks, Check::Status status) {
  return std::count_if(checks.begin(), checks.end(),
                       [&](const Check& check) { return check.status == status; });
}

}  // namespace

bool any_failed(const std::vector<Check>& checks) { return count(checks, Check::Status::failed) > 0; }

std::string to_json(const std::vector<Check>& checks) {
  nlohmann::ordered_json root{
      {"format_version", 1}, {"passed", !any_failed(checks)}, {"checks", nlohmann::json::array()}};
  for (const Check& check : checks) {
    nlohmann::ordered_json item{{check.kind == Check::Kind::accuracy ? "workload" : "case", check.subject},
                                {"kind", name_of(check.kind)},
                                {"name", check.name},
                                {"status", name_of(check.status)},
                                {"verdict", word_of(check.verdict)},
                                {"detail", check.detail}};
    if (!check.state_hash.empty()) item["state_hash"] = check.state_hash;
    root["checks"].push_back(std::move(item));
  }
  return root.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::vector<Check> parse_checks(const std::string& json) {
  const auto root = nlohmann::ordered_json::parse(json);
  std::vector<Check> checks;
  for (const auto& item : root.at("checks")) {
    checks.push_back({item.at(item.contains("case") ? "case" : "workload"),
                      value_of<Check::Kind>(kind_names, item.at("kind")), item.at("name"),
                      value_of<Check::Status>(status_names, item.at("status")),
                      verdict_named(item.at("verdict")), item.at("detail"), item.value("state_hash", "")});
  }
  return checks;
}

std::string to_junit(const std::vector<Check>& checks, const std::string& suite) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n",
      xml_escaped(suite), checks.size(), count(checks, Check::Status::failed),
      count(checks, Check::Status::skipped));
  for (const Check& check : checks) {
    xml += fmt::format(R"(    <testcase classname="{}" name="{}">)", xml_escaped(check.subject),
                       xml_escaped(check.name));
    if (check.status != Check::Status::passed) {
      xml +=
          fmt::format(R"(<{} message="{}"/>)", check.status == Check::Status::failed ? "failure" : "skipped",
                      xml_escaped(word_of(check.verdict) + ": " + check.detail));
    }
    xml += "</testcase>\n";
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace lockstep

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/report/verification.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/own_result.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

std::string coverage_of(const VerifiedCase& verified) {
  const Check& reference = verified.strategies.at(0);
  const auto agreeing = std::ranges::count(verified.strategies, Check::Status::passed, &Check::status) - 1;
  if (agreeing < 1) return fmt::format("only {} has run, so no strategy was compared", reference.name);
  const Description description = verified.subject.workload->describe();
  const std::string text =
      fmt::format("{} {} {} {} after {}", agreeing, agreeing == 1 ? "strategy agrees" : "strategies agree",
                  description.has_tolerance ? "within the tolerance with" : "bit for bit with",
                  reference.name, counted(verified.expected->steps, "step"));
  const char* further = verified.subject.workload->replay() != nullptr ? own_result_name : whole_run_name;
  const auto whole = std::ranges::find(verified.audits, further, &Check::name);
  return whole != verified.audits.end() ? text + ", and " + whole->detail : text;
}

std::string verdict_on(const VerifiedCase& verified, const std::vector<Check>& checks) {
  const std::string label = verified.subject.label();
  std::vector<std::string> words;
  for (const Check& check : checks) {
    const bool is_own = check.subject == label ||
                        (check.kind == Check::Kind::accuracy && check.subject == verified.subject.kind);
    if (is_own && check.status == Check::Status::failed &&
        std::ranges::count(words, word_of(check.verdict)) == 0)
      words.push_back(word_of(check.verdict));
  }
  if (!words.empty()) return fmt::format("{} fails ({}).\n", label, fmt::join(words, ", "));
  if (!verified.expected) return label + " has not run.\n";
  return fmt::format("{} passes: {}.\n", label, coverage_of(verified));
}

}  // namespace

std::string format_verification(const Verification& verification) {
  const std::vector<Check> checks = verification.checks();
  std::string verdicts;
  for (const VerifiedCase& verified : verification.cases) verdicts += verdict_on(verified, checks);

  Table rows{{"Case", "Check", "Result", "Detail"}};
  for (const Check& check : checks) {
    if (check.kind == Check::Kind::strategy && check.verdict == Verdict::skipped) continue;
    const bool shows_detail = check.status == Check::Status::passed && check.verdict != Verdict::warning;
    rows.push_back({check.subject, check.name, word_of(check.verdict), shows_detail ? check.detail : ""});
  }
  return fmt::format("{}\n{}\n{}", verdicts, to_columns(rows),
                     format_checks(checks, SkipDetail::each_reason));
}

}  // namespace lockstep

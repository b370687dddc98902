#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

class VerifyCommand final : public Command {
 public:
  explicit VerifyCommand(CommandLine& line) {
    options_.declare_many(line);
    options_.declare_halo(line);
    hashes_.declare(line);
    line.add_output("--json", json_, "Write the checks as JSON");
    line.add_output("--junit", junit_, "Write the checks as JUnit XML");
    line.add({"--record", &record_, "Write the state hashes to the hash file"});
  }

  [[nodiscard]] int run(const Context& context) const override {
    return run_on_ranks(context, options_, {.has_reference_run = true},
                        [&](const Invocation& call) { return verify(call); });
  }

 private:
  [[nodiscard]] int verify(const Invocation& call) const {
    const Registry registry = call.registry();
    RecordedHashes hashes = hashes_.load(call.catalog, record_);
    if (record_ && hashes_.file.empty()) make_folder(hashes_.path().parent_path());
    for (const std::string& file : {json_, junit_, record_ ? hashes_.path().string() : ""}) {
      if (!file.empty()) require_writable(file);
    }

    const std::vector<NamedCase> cases = call.cases();
    Verification verification = verify_cases(registry, cases, verify_request(call, registry, hashes, true));
    if (record_ && record_hashes(registry, verification, hashes, hashes_.path()))
      write_text(hashes_.path(), to_json(hashes));
    const std::vector<Check> checks = verification.checks();

    Table rows{{"Case", "Check", "Result", "Detail"}};
    for (const Check& check : checks)
      rows.push_back({check.subject, check.name, check.verdict,
                      check.status == Check::Status::passed ? check.detail : ""});
    call.out << to_columns(rows) << '\n' << format_checks(checks, SkipDetail::each_reason);
    if (!json_.empty()) write_text(json_, to_json(checks));
    if (!junit_.empty()) write_text(junit_, to_junit(checks));
    return any_failed(checks) ? check_failed : success;
  }

  CaseOptions options_;
  HashOptions hashes_;
  std::string json_, junit_;
  bool record_ = false;
};

}  // namespace

const CommandEntry verify_command{
    "verify", "Compare every strategy with the reference, bit for bit; check hashes and accuracy",
    make_command<VerifyCommand>};

}  // namespace lockstep::cli

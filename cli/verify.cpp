#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>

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
    const RecordedHashes hashes = hashes_.load(call.catalog, record_);
    if (record_ && hashes_.file.empty()) make_folder(hashes_.path().parent_path());
    const OutputFile json{json_, FileKind::checks};
    const OutputFile junit{junit_, FileKind::junit};
    const OutputFile hash_file{record_ ? hashes_.path() : "", FileKind::hashes};
    for (const OutputFile* file : {&json, &junit, &hash_file}) file->check();

    const std::vector<NamedCase> cases = call.cases();
    Verification verification = verify_cases(registry, cases, verify_request(call, registry, hashes, true));
    if (record_) {
      // Another process may have recorded other cases meanwhile.
      TextOutput file(hash_file);
      RecordedHashes latest = hashes_.load(call.catalog, true);
      if (record_hashes(registry, verification, latest, hashes_.path())) {
        file.append(to_json(latest));
        file.commit();
      }
    }
    const std::vector<Check> checks = verification.checks();

    Table rows{{"Case", "Check", "Result", "Detail"}};
    for (const Check& check : checks)
      rows.push_back({check.subject, check.name, check.verdict,
                      check.status == Check::Status::passed ? check.detail : ""});
    call.out << to_columns(rows) << '\n' << format_checks(checks, SkipDetail::each_reason);
    json.write(to_json(checks));
    junit.write(to_junit(checks));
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

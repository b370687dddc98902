#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/report/verification.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/cli/record_options.hpp>
#include <lockstep/cli/reports.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/verify/suite.hpp>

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
    program_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    if (!program_.command.empty()) {
      CheckReports reports("verify", json_, junit_);
      return reports.guard([&] {
        return verify({context, program_.with_recordings(context, options_)}, reports);
      });
    }
    return run_on_ranks(context, program_.with_recordings(context, options_), {.has_reference_run = true},
                        [&](const Invocation& call) {
                          CheckReports reports("verify", json_, junit_);
                          return reports.guard([&] { return verify(call, reports); });
                        });
  }

 private:
  [[nodiscard]] int verify(const Invocation& call, CheckReports& reports) const {
    const Registry registry = call.registry();
    const RecordedHashes hashes = hashes_.load(call.catalog, record_);
    if (record_ && hashes_.file.empty()) make_folder(hashes_.path().parent_path());
    const OutputFile hash_file{record_ ? hashes_.path() : "", FileKind::hashes};
    hash_file.check();

    const std::vector<NamedCase> cases = call.cases();
    VerifyRequest request = verify_request(call, registry, hashes, VerifyRequest::Depth::whole_runs);
    request.progress = [&](const Verification& so_far) { reports.so_far = so_far.checks(); };
    if (json_.empty()) request.hashing = Hashing::where_recorded;
    Verification verification = verify_cases(registry, cases, request);
    const auto require_all_ran = [&] {
      require_coverage(registry, verification, options_.strategies, !call.options.cases.empty());
    };
    if (record_) {
      require_all_ran();
      // Another process may have recorded other cases meanwhile.
      TextOutput file(hash_file);
      RecordedHashes latest = hashes_.load(call.catalog, true);
      if (record_hashes(registry, verification, latest, hashes_.path())) {
        file.append(to_json(latest));
        file.commit();
      }
    }
    const std::vector<Check> checks = verification.checks();

    if (!any_failed(checks)) {
      try {
        require_all_ran();
      } catch (const Error&) {
        call.out << format_checks(checks, SkipDetail::each_reason);
        throw;
      }
    }
    call.out << format_verification(verification);
    reports.write(checks);
    return any_failed(checks) ? check_failed : success;
  }

  CaseOptions options_;
  RecordOptions program_;
  HashOptions hashes_;
  std::string json_, junit_;
  bool record_ = false;
};

}  // namespace

const CommandEntry verify_command{
    "verify", "Compare every strategy with the reference, bit for bit; check hashes and accuracy",
    make_command<VerifyCommand>};

}  // namespace lockstep::cli

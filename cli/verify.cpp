#include <fmt/core.h>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/verification.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

/// Hashes of other cases stay as they are.
void record(const Invocation& call, const Registry& registry, RecordedHashes hashes,
            Verification& verification) {
  for (Verified& verified : verification.cases) {
    if (!verified.subject.workload->portable()) continue;
    verified.hash.status = Check::Status::skipped;
    verified.hash.verdict = "not recorded";
    verified.hash.detail = "hashes are recorded only when every check passes";
  }
  if (any_failed(verification.checks())) return;
  for (Verified& verified : verification.cases) {
    if (!verified.subject.workload->portable()) continue;
    const StrategyKind& kind = verified.best_kind();
    hashes[verified.subject.label()] = {verified.subject.fingerprint,
                                        verified.subject.workload->verify_steps(), verified.hash.state_hash,
                                        kind.name, registry.processor_name(kind.target.place)};
    verified.hash.status = Check::Status::passed;
    verified.hash.verdict = "recorded";
    verified.hash.detail = hash_path(call.options).string();
  }
  write_text(hash_path(call.options), to_json(hashes));
}

}  // namespace

int verify_command(const Invocation& call) {
  const Options& options = call.options;
  const Registry registry = call.registry();
  const RecordedHashes hashes = load_hashes(options);
  if (options.record && options.hash_file.empty()) make_folder(hash_path(options).parent_path());
  for (const std::string& file :
       {options.json_file, options.junit_file, options.record ? hash_path(options).string() : ""}) {
    if (!file.empty()) require_writable(file);
  }

  Verification verification = verify_cases(call, registry, call.cases(), hashes, true);
  if (options.record) record(call, registry, hashes, verification);
  const std::vector<Check> checks = verification.checks();

  std::vector<std::vector<std::string>> rows{{"Case", "Check", "Result", "Detail"}};
  for (const Check& check : checks) {
    rows.push_back({check.subject, check.name, check.verdict,
                    check.status == Check::Status::passed ? check.detail : ""});
  }
  print_table(call.out, rows);
  call.out << '\n';
  print_summary(call.out, checks);
  if (!options.json_file.empty()) write_text(options.json_file, to_json(checks));
  if (!options.junit_file.empty()) write_text(options.junit_file, to_junit(checks));
  return any_failed(checks) ? check_failed : success;
}

}  // namespace lockstep::cli

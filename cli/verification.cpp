#include <algorithm>
#include <future>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include <lockstep/cli/verification.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/resources.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::cli {
namespace {

constexpr const char* default_hashes = "profiles/hashes.json";

/// Under mpirun it is rank 0 alone, so that split runs are held to the bits of one process.
StrategyKind reference_for(const Registry& registry, const Workload& workload) {
  const bool on_cpu =
      workload.portable() || (refusal(registry.find("stream"), workload) && !workload.refusal({}));
  StrategyKind reference = registry.find(on_cpu ? "cpu" : "stream");
  if (std::exchange(reference.target.on_all_ranks, std::nullopt)) reference.name = "one process";
  return reference;
}

/// Those that were asked for, but the reference.
std::vector<std::string> names_to_verify(const Invocation& call, const Registry& registry,
                                         const StrategyKind& reference) {
  std::vector<std::string> names = call.strategy_names(registry);
  std::erase(names, reference.name);
  return names;
}

using PendingRun = std::future<std::shared_ptr<const ShortRun>>;

/// `cpu` takes seconds on one thread, so the cases start it all at once if there is ample room.
bool references_fit_together(const std::vector<NamedCase>& cases) {
  constexpr std::size_t most_threads = 32;
  double bytes = 0;
  for (const NamedCase& subject : cases) bytes += subject.workload->reference_bytes().value_or(0);
  try {
    require_free(Place::host, 2 * bytes, "");
    return cases.size() <= most_threads;
  } catch (const EnvironmentError&) {
    return false;
  }
}

void verify_case(const Registry& registry, Verified& verified, PendingRun& pending,
                 const RecordedHashes& hashes) {
  const NamedCase& subject = verified.subject;
  const StrategyKind& reference = verified.kinds.front();
  if (const auto reason = refusal(reference, *subject.workload)) {
    for (const StrategyKind& kind : verified.kinds)
      verified.strategies.push_back({subject.label(), Check::Kind::strategy, kind.name,
                                     Check::Status::skipped, "skipped",
                                     refusal(kind, *subject.workload).value_or(*reason)});
    verified.hash = check_hash(subject, "", {});
    return;
  }
  if (subject.workload->needs_audit()) {
    verified.audits.push_back(audit_ranges(subject, reference));
    if (reference.name != "stream") verified.audits.push_back(audit_ranges(subject, registry.find("stream")));
  }
  verified.expected = pending.get();
  verified.strategies = compare_strategies(subject, reference, verified.kinds, verified.expected.get());
  verified.hash = check_hash(subject, verified.strategies[0].state_hash, hashes);
}

}  // namespace

const StrategyKind& Verified::best_kind() const {
  const auto rank = [](const StrategyKind& kind) { return std::pair(kind.target.place, kind.target.grain); };
  const StrategyKind* best = &kinds.front();
  for (std::size_t i = 1; i < kinds.size(); ++i) {
    if (strategies[i].status == Check::Status::passed && rank(kinds[i]) > rank(*best)) best = &kinds[i];
  }
  return *best;
}

std::vector<Check> Verification::checks() const {
  std::vector<Check> all;
  for (const Verified& verified : cases) {
    all.insert(all.end(), verified.strategies.begin(), verified.strategies.end());
    all.insert(all.end(), verified.audits.begin(), verified.audits.end());
    all.push_back(verified.hash);
  }
  all.insert(all.end(), gates.begin(), gates.end());
  return all;
}

std::filesystem::path hash_path(const Options& options) {
  return options.hash_file.empty() ? default_hashes : options.hash_file;
}

RecordedHashes load_hashes(const Options& options) {
  const std::filesystem::path path = hash_path(options);
  if (std::filesystem::exists(path) || (!options.hash_file.empty() && !options.record))
    return parse_hashes(read_text(path), path);
  const auto built_in = resources().find(default_hashes);
  if (options.record || built_in == resources().end()) return {};
  return parse_hashes(built_in->second, "the built-in hash file");
}

Verification verify_cases(const Invocation& call, const Registry& registry,
                          const std::vector<NamedCase>& cases, const RecordedHashes& hashes,
                          bool long_gates) {
  for (const NamedCase& subject : cases) {
    const StrategyKind reference = reference_for(registry, *subject.workload);
    if (!refusal(reference, *subject.workload)) subject.workload->require_memory(reference.target);
    for (const std::string& name : names_to_verify(call, registry, reference)) {
      if (name == auto_name || refusal(registry.find(name), *subject.workload)) continue;
      subject.workload->require_memory(registry.find(name).target);
    }
  }

  std::vector<PendingRun> pending;
  pending.reserve(cases.size());
  const bool together = references_fit_together(cases);
  for (const NamedCase& subject : cases) {
    pending.push_back(std::async(
        together && subject.workload->reference_bytes() ? std::launch::async : std::launch::deferred,
        [&subject, reference = reference_for(registry, *subject.workload)] {
          return std::make_shared<const ShortRun>(*subject.workload, reference);
        }));
  }

  Verification result;
  std::set<std::string> gated;
  for (const NamedCase& subject : cases) {
    call.err << fmt::format("verifying {} ({})\n", subject.label(), subject.workload->size());
    Verified verified{subject, {reference_for(registry, *subject.workload)}, {}, {}};
    for (const std::string& name : names_to_verify(call, registry, verified.kinds.front()))
      verified.kinds.push_back(resolve_strategy(registry, name, *subject.workload));
    verify_case(registry, verified, pending[result.cases.size()], hashes);
    if (verified.expected && !subject.workload->gates().empty() && gated.insert(subject.kind).second) {
      call.err << fmt::format("checking the accuracy of {}\n", subject.kind);
      for (Check& check : check_accuracy(subject, verified.best_kind(), long_gates))
        result.gates.push_back(std::move(check));
    }
    subject.workload->release_caches();
    result.cases.push_back(std::move(verified));
  }
  return result;
}

void print_summary(std::ostream& out, const std::vector<Check>& checks) {
  std::map<Check::Status, int> counts;
  std::map<std::string, std::vector<std::string>> skipped;  // by reason
  for (const Check& check : checks) {
    ++counts[check.status];
    if (check.status == Check::Status::failed)
      out << fmt::format("FAILED {}, {}: {}\n", check.subject, check.name, check.detail);
    if (check.status != Check::Status::skipped) continue;
    std::vector<std::string>& names = skipped[check.detail];
    if (std::find(names.begin(), names.end(), check.name) == names.end()) names.push_back(check.name);
  }
  for (const auto& [reason, names] : skipped)
    out << fmt::format("Skipped {}: {}.\n", fmt::join(names, ", "), reason);
  out << fmt::format("Checks: {} passed, {} failed, {} skipped\n", counts[Check::Status::passed],
                     counts[Check::Status::failed], counts[Check::Status::skipped]);
}

}  // namespace lockstep::cli

#include <algorithm>
#include <future>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <lockstep/capture/recording.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/first_plan.hpp>
#include <lockstep/verify/suite.hpp>
#include <lockstep/verify/verify.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

using PendingRun = std::future<std::shared_ptr<const ShortRun>>;

/// `cpu` takes seconds on one thread, and so does the compiler. With ample memory, cases start both early.
bool references_fit_together(const std::vector<NamedCase>& cases) {
  double bytes = 0;
  for (const NamedCase& subject : cases) bytes += subject.workload->describe().reference_bytes.value_or(0);
  return 4 * bytes <= free_bytes_at(Place::host);
}

void skip_all(VerifiedCase& verified, const std::string& reason) {
  const NamedCase& subject = verified.subject;
  verified.expected.reset();
  verified.strategies.clear();
  for (const StrategyKind& kind : verified.kinds)
    verified.strategies.push_back(Check::of(subject.label(), Check::Kind::strategy, kind.name,
                                            Verdict::skipped,
                                            refusal(kind, *subject.workload).value_or(reason)));
  verified.hash = check_hash(subject, "", {});
}

/// Takes the reference and the fastest of the strategies that have agreed with it to the end of the case.
void verify_whole_run(VerifiedCase& verified, const VerifyRequest& request) {
  const Workload& workload = *verified.subject.workload;
  const StrategyKind& reference = verified.kinds.front();
  if (workload.replay() != nullptr) return;  // every strategy has taken all the steps that there are
  if (verified.strategies[0].verdict == Verdict::not_compared && workload.describe().is_adopted() &&
      workload.recording()->not_captured)
    return verified.strategies[0].overrule(
        Verdict::nothing_compared, "only your own loop can run, as " + *workload.recording()->not_captured);

  std::vector<std::string> names;
  for (const Check& check : std::span(verified.strategies).subspan(1)) {
    if (check.status == Check::Status::passed) names.push_back(check.name);
  }
  if (names.empty() || any_failed(verified.strategies)) return;
  try {
    verified.audits.push_back(check_whole_run(verified.subject, reference, request.choose(workload, names)));
  } catch (const DeviceError& error) {
    require_working_gpu(error);
    verified.audits.push_back(Check::of(verified.subject.label(), Check::Kind::audit, whole_run_name,
                                        Verdict::failed, error.what()));
  }
}

void verify_case(const Registry& registry, VerifiedCase& verified, PendingRun& pending,
                 const VerifyRequest& request) {
  const NamedCase& subject = verified.subject;
  const StrategyKind& reference = verified.kinds.front();
  if (const auto reason = refusal(reference, *subject.workload)) return skip_all(verified, *reason);
  try {
    Audit audit = audit_case(registry, subject, {Place::host, Place::device});
    verified.audits = std::move(audit.checks);
    // Whichever of them differed would only repeat it, and those that agreed would do so by luck.
    if (audit.fault) return skip_all(verified, "an audit has failed");
    verified.expected = pending.get();
  } catch (const DeviceError& error) {
    require_working_gpu(error);
    skip_all(verified, "the reference has failed");
    verified.strategies[0].overrule(Verdict::failed, error.what());
    return;
  }
  for (StrategyKind& kind : verified.kinds) {
    if (kind.name != auto_name) continue;
    try {
      kind = request.choose(*subject.workload, {auto_name});
      kind.name = auto_name;
    } catch (const CheckError& error) {
      kind.factory = [error](auto&&...) -> std::unique_ptr<Strategy> { throw error; };
    }
  }
  verified.strategies =
      compare_strategies(subject, reference, verified.kinds, verified.expected.get(), request.hashing);
  verified.hash = check_hash(subject, verified.strategies[0].state_hash, request.hashes);
  if (request.depth == VerifyRequest::Depth::whole_runs && subject.workload->describe().is_users())
    verify_whole_run(verified, request);
}

}  // namespace

const StrategyKind& VerifiedCase::best_kind() const {
  const auto rank = [](const StrategyKind& kind) { return std::pair(kind.target.place, kind.target.grain); };
  const StrategyKind* best = &kinds.front();
  for (std::size_t i = 1; i < kinds.size(); ++i) {
    if (strategies[i].status == Check::Status::passed && rank(kinds[i]) > rank(*best)) best = &kinds[i];
  }
  return *best;
}

std::vector<Check> Verification::checks() const {
  std::vector<Check> all;
  for (const VerifiedCase& verified : cases) {
    all.insert(all.end(), verified.strategies.begin(), verified.strategies.end());
    all.insert(all.end(), verified.audits.begin(), verified.audits.end());
    all.push_back(verified.hash);
  }
  all.insert(all.end(), accuracy.begin(), accuracy.end());
  return all;
}

Verification verify_cases(const Registry& registry, const std::vector<NamedCase>& cases,
                          const VerifyRequest& request) {
  for (const NamedCase& subject : cases) {
    const Workload& workload = *subject.workload;
    const StrategyKind reference = reference_for(registry, workload);
    if (!refusal(reference, workload)) require_memory(reference, workload);
    for (const std::string& name : request.strategies) {
      if (name != auto_name && !refusal(registry.find(name), workload))
        require_memory(registry.find(name), workload);
    }
  }

  std::vector<PendingRun> pending;
  pending.reserve(cases.size());
  const bool together = references_fit_together(cases);
  std::map<const Workload*, std::vector<std::jthread>> compilers;
  const auto start_reference = [&](const NamedCase& subject) {
    const bool starts_early = together && subject.workload->describe().reference_bytes;
    for (const StrategyKind& kind : registry.kinds()) {
      if (starts_early && kind.compile_ahead && !kind.options.team_index &&
          std::ranges::count(request.strategies, kind.name) > 0)
        compilers[subject.workload.get()].emplace_back(
            [&] { compile_ahead(registry, *subject.workload, kind); });
    }
    pending.push_back(std::async(starts_early ? std::launch::async : std::launch::deferred,
                                 [&subject, reference = reference_for(registry, *subject.workload)] {
                                   return std::make_shared<const ShortRun>(*subject.workload, reference);
                                 }));
  };

  Verification result;
  std::set<std::string> checked_for_accuracy;
  for (const NamedCase& subject : cases) {
    constexpr std::size_t most_threads = 32;
    while (pending.size() < std::min(result.cases.size() + most_threads, cases.size()))
      start_reference(cases[pending.size()]);
    const Workload& workload = *subject.workload;
    request.note(fmt::format("verifying {} ({})", subject.label(), workload.describe().size));
    const ProgressListener listener([&](const std::string& line) {
      const Description description = workload.describe();
      if (description.is_users())
        request.note(fmt::format("{}; to shorten the case, make it smaller or pass --set {}=N", line,
                                 description.steps_key));
    });
    VerifiedCase verified{subject, {reference_for(registry, workload)}, {}, {}};
    // Under mpirun the reference is rank 0 alone, so that split runs are compared with the bits of one
    // process.
    if (std::string& name = verified.kinds.front().name; registry.find(name).options.team_index)
      name = "one process";
    for (const std::string& name : request.strategies) {
      if (name == verified.kinds.front().name) continue;
      verified.kinds.push_back(name == auto_name ? verified.kinds.front() : registry.find(name));
      verified.kinds.back().name = name;
    }
    verify_case(registry, verified, pending[result.cases.size()], request);
    // A built-in workload's checks are the same for all its cases. A user's are of the case itself.
    if (verified.expected && verified.strategies[0].status != Check::Status::failed &&
        !workload.accuracy_checks().empty() &&
        (checked_for_accuracy.insert(subject.kind).second || workload.describe().is_users())) {
      request.note("checking the accuracy of " + subject.kind);
      const bool long_ones =
          request.depth >= (workload.describe().is_users() ? VerifyRequest::Depth::users_accuracy
                                                           : VerifyRequest::Depth::whole_runs);
      for (Check& check : check_accuracy(subject, verified.best_kind(), long_ones))
        result.accuracy.push_back(std::move(check));
    }
    compilers.erase(&workload);
    workload.release_caches();
    result.cases.push_back(std::move(verified));
    if (request.progress) request.progress(result);
  }
  return result;
}

bool record_hashes(const Registry& registry, Verification& verification, RecordedHashes& hashes,
                   const std::string& file) {
  std::vector<VerifiedCase*> portable;
  for (VerifiedCase& verified : verification.cases) {
    if (!verified.subject.workload->describe().portable()) continue;
    portable.push_back(&verified);
    verified.hash.overrule(Verdict::not_recorded, "hashes are recorded only when every check passes");
  }
  if (any_failed(verification.checks())) return false;
  for (VerifiedCase* verified : portable) {
    const NamedCase& subject = verified->subject;
    const StrategyKind& kind = verified->best_kind();
    hashes[subject.label()] = {subject.fingerprint, subject.workload->describe().verify_steps,
                               verified->hash.state_hash, kind.name,
                               registry.processor_name(kind.target.place)};
    verified->hash.overrule(Verdict::recorded, file);
  }
  return true;
}

}  // namespace lockstep

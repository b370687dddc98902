#include <algorithm>
#include <cmath>
#include <csignal>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <lockstep/bench/gate/protocol.hpp>
#include <lockstep/bench/gate/windows.hpp>
#include <lockstep/bench/gate/worker.hpp>
#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/bench/timing/suite.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/affinity.hpp>
#include <lockstep/core/support/long_task.hpp>

namespace lockstep {
namespace {

constexpr double seconds_between_signs_of_life = 0.2;

class Worker {
 public:
  explicit Worker(const std::function<LoadedJob(const GateJob&)>& load) : load_(load) {}

  Message answer(const Message& request) {
    const std::string verb = request.at("do");
    if (verb == "load") return load(job_of(request.at("job")));
    if (!loaded_) throw InputError("the gate asked to " + verb + " before it sent a job");
    if (verb == "verify") return verify();
    if (verb == "open") return open(request);
    if (verb == "operations") return operations(request);
    if (!trial_) throw InputError("the gate asked to " + verb + " before it opened a row");
    if (verb == "turn") return turn(request);
    if (verb == "state") return state(request);
    if (verb == "lead" || verb == "follow") {
      if (request.at("from") == 0) trial_->run().restart();
      return verb == "lead" ? lead_window(trial_->run(), request) : follow_window(trial_->run(), request);
    }
    throw InputError("the gate asked to " + verb + ", which this program does not know");
  }

 private:
  /// A strategy or case that was named must run, or a runner without a GPU would pass on the CPU's rows
  /// alone.
  Message load(const GateJob& job) {
    loaded_.emplace(load_(job));
    const Registry& registry = loaded_->registry;
    strategies_ = registry.select(job.strategies);
    for (const std::string& name : strategies_) {
      if (!job.strategies.empty() && name != auto_name && registry.find(name).target.place == Place::device &&
          registry.why_no_gpu())
        throw EnvironmentError("strategy '" + name + "' needs a GPU, but " + *registry.why_no_gpu());
    }
    if (!job.cases.empty()) {
      for (const NamedCase& subject : loaded_->cases) require_some_strategy(registry, strategies_, subject);
    }
    return {{"pci_address", registry.gpu() ? registry.gpu()->pci_address : ""}};
  }

  Message verify() {
    const Registry& registry = loaded_->registry;
    const Verification verification = verify_cases(
        registry, loaded_->cases,
        {strategies_,
         [&](const Workload& one, const std::vector<std::string>& names) {
           return resolve_strategy(registry, names, one);
         },
         loaded_->hashes, VerifyRequest::Depth::users_accuracy, [](const std::string& /*line*/) {}});
    Results results = blank_results(registry, loaded_->commit);
    results.checks = verification.checks();
    const RowSelection selection(strategies_, std::nullopt);
    std::vector<std::size_t> cases_of_rows;
    for (std::size_t index = 0; index < verification.cases.size(); ++index) {
      const VerifiedCase& verified = verification.cases[index];
      for (const auto& [kind, check] : selection.candidates(verified, false)) {
        results.rows.push_back(blank_row(verified.subject, check, false));
        cases_of_rows.push_back(index);
      }
    }
    Message message = to_message(results);
    message["cases_of_rows"] = cases_of_rows;
    for (const NamedCase& subject : loaded_->cases) {
      const Description description = subject.workload->describe();
      message["cases"].push_back({{"steps", description.steps},
                                  {"verify_steps", description.verify_steps},
                                  {"is_users", description.is_users()},
                                  {"may_launch_itself", description.may_launch_itself()},
                                  {"has_tolerance", description.has_tolerance}});
    }
    return message;
  }

  [[nodiscard]] const Workload& workload() const { return *loaded_->cases.at(current_case_).workload; }

  void select_case(const Message& request) {
    trial_.reset();
    const std::size_t index = request.at("case");
    if (index != current_case_) workload().release_caches();
    current_case_ = index;
  }

  const StrategyKind& kind_of(const Message& request) {
    const std::pair<std::size_t, std::string> key{current_case_, request.at("strategy")};
    if (!kinds_.contains(key))
      kinds_.emplace(key, resolve_strategy(loaded_->registry, {key.second}, workload()));
    return kinds_.at(key);
  }

  /// The untimed turn also starts any worker threads, while this one is still free to run on every core.
  Message open(const Message& request) {
    select_case(request);
    const StrategyKind& kind = kind_of(request);
    trial_ = std::make_unique<Trial>(workload(), kind, request.at("seed").get<std::uint64_t>());
    cold_ = request.at("cold");
    std::int64_t steps = request.at("steps");
    if (steps == 0) steps = trial_->steps_of_a_sample(1, cold_);
    if (request.at("warm_up")) measure(steps);
    return {{"steps", steps}, {"on_gpu", kind.target.place == Place::device}};
  }

  Sample measure(std::int64_t steps) { return cold_ ? trial_->measure_cold(steps) : trial_->measure(steps); }

  Message turn(const Message& request) {
    const PinnedThread pinned(request.at("core"));
    steps_asked_ = request.at("steps");
    return to_message(request.contains("batch")
                          ? trial_->measure_in_batches(steps_asked_, request.at("batch"))
                          : measure(steps_asked_));
  }

  /// The state after a turn. With a "strategy", it also says whether a fresh run under that one agrees.
  Message state(const Message& request) {
    const Outcome own{trial_->run().state()};
    const bool has_tolerance = workload().describe().has_tolerance;
    // Under a tolerance a stop condition may rightly be met in another step.
    const std::int64_t steps =
        has_tolerance ? trial_->run().stopped_after().value_or(steps_asked_) : steps_asked_;
    trial_.reset();
    const auto agrees_with = [&](const StrategyKind& kind) {
      const auto run = [&] { return Outcome{Outcome::after(steps, workload(), kind).state}; };
      return Reference(run(), run).judge(own).holds();
    };
    Message reply{{"not_finite", first_not_finite(own.state).value_or("")}};
    // Under a tolerance there are no fixed bits for the other program to repeat, so the reference vouches.
    if (has_tolerance || request.contains("strategy"))
      reply["agrees"] =
          agrees_with(has_tolerance ? reference_for(loaded_->registry, workload()) : kind_of(request));
    reply["hash"] = has_tolerance && reply["agrees"] ? hash_within_tolerance : state_hash(own.state);
    return reply;
  }

  Message operations(const Message& request) {
    select_case(request);
    Target target = kind_of(request).target;
    target.user_code = UserCode::split;
    StrategyKind plain = plain_kind(loaded_->registry, target);
    // Only its threads make a hand-fused kernel as fast on the CPU as it was in the timed turns.
    if (target.place == Place::host && target.grain != Grain::fine)
      plain.factory = loaded_->registry.find("cpu-fused").factory;
    return {{"seconds", time_operations(workload(), plain, request.at("steps"))}};
  }

  const std::function<LoadedJob(const GateJob&)>& load_;
  std::optional<LoadedJob> loaded_;
  std::vector<std::string> strategies_;
  std::map<std::pair<std::size_t, std::string>, StrategyKind> kinds_;  ///< so that `auto` chooses once
  std::size_t current_case_ = 0;
  std::unique_ptr<Trial> trial_;
  bool cold_ = false;
  std::int64_t steps_asked_ = 0;  ///< of the last turn; a faulty run may claim to have taken others
};

}  // namespace

void serve_gate(const std::function<LoadedJob(const GateJob&)>& load,
                const std::function<std::pair<int, std::string>(const std::exception_ptr&)>& describe) {
  struct stat status {};
  if (fstat(ChildProcess::passed_descriptor, &status) != 0 || !S_ISSOCK(status.st_mode))
    throw InputError("this command is for gate to start; run gate BASE_PROGRAM HEAD_PROGRAM");
  fcntl(ChildProcess::passed_descriptor, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // the gate's own request does not reach through a wrapper script
  MessageSocket socket{Descriptor(ChildProcess::passed_descriptor)};
  Worker worker(load);
  Message reply{{"protocol", gate_protocol}, {"oldest_protocol", 1}};
  while (socket.send(reply) && socket.wait(-1) == MessageSocket::Wait::message) {
    try {
      const Message request = socket.take();
      std::optional<ProgressListener> listener;
      if (request.value("progress", false))
        listener.emplace(
            [&](const std::string& line) {
              static_cast<void>(socket.send({{"progress", line}}));
            },
            seconds_between_signs_of_life);
      reply = worker.answer(request);
    } catch (const std::exception&) {
      const auto [exit_status, message] = describe(std::current_exception());
      reply = {{"error", message}, {"status", exit_status}};
    }
  }
}

}  // namespace lockstep

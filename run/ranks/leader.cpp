// Rank 0's side of the requests.
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep {
namespace {

using Verb = Request::Verb;

class SplitRun final : public Run {
 public:
  SplitRun(const Team& team, const Request& start, const Workload& share, Strategy& strategy)
      : team_(team),
        start_(start),
        strategy_(strategy),
        own_(team.broadcast(start, [&] { return share.start(strategy); })) {}
  // A failure in `broadcast` that is not shared ends the process, and dropping a run has none to share.
  ~SplitRun() override {  // NOLINT(bugprone-exception-escape)
    team_.broadcast(request(Verb::drop), [&] { own_.reset(); });
  }
  SplitRun(const SplitRun&) = delete;
  SplitRun& operator=(const SplitRun&) = delete;

  void advance(std::int64_t steps) override {
    team_.broadcast(request(Verb::advance, steps), [&] { own_->advance(steps); });
  }
  std::int64_t step() override { return own_->step(); }
  std::optional<std::int64_t> stopped_after() override { return own_->stopped_after(); }  // all stop alike
  void wait_for_ranks() override {
    team_.broadcast(request(Verb::wait), [&] {
      strategy_.wait();
      team_.world().barrier();
    });
  }
  void restart() override {
    team_.broadcast(request(Verb::restart), [&] { own_->restart(); });
  }
  Fields state() override {
    return team_.broadcast(request(Verb::state), [&] { return team_.state_of(*own_); });
  }
  Fields take_observations() override {
    return team_.broadcast(request(Verb::observations), [&] { return own_->take_observations(); });
  }
  // No rank may be required to hold a whole checkpoint, so under `record_on_ranks` each rank saves and
  // restores its own share.
  std::future<Checkpoint> save() override { throw NotSupported(saved_by_shares); }
  void restore(const Checkpoint& /*checkpoint*/) override { throw NotSupported(saved_by_shares); }

 private:
  static constexpr const char* saved_by_shares =
      "a run over several ranks is saved and restored share by share";

  [[nodiscard]] Request request(Verb verb, std::int64_t number = 0) const {
    return {verb, start_.subject, start_.kind, start_.run, number};
  }

  const Team& team_;
  Request start_;
  Strategy& strategy_;
  std::unique_ptr<Run> own_;
};

/// Represents the shares of all ranks. A strategy that is not on all ranks runs the whole workload on rank 0.
/// Whatever needs no other rank, such as the cost of a step, comes from rank 0's share.
class SplitWorkload final : public Workload, public SpansRanks, public RecordsOnRanks {
 public:
  SplitWorkload(const Team& team, int subject, std::shared_ptr<const Workload> share,
                std::shared_ptr<const Workload> whole)
      : team_(team), subject_(subject), share_(std::move(share)), whole_(std::move(whole)) {}

  [[nodiscard]] Description describe() const override {
    Description description = share_->describe();
    description.size += ", " + counted(team_.world().count(), "rank");
    description.reference_bytes = here().describe().reference_bytes;
    return description;
  }

  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    return here().refusal(target);
  }
  [[nodiscard]] std::optional<std::string> refusal_on_ranks(const StrategyKind& kind) const override {
    return team_.broadcast(request(Verb::refusal, kind.options),
                           [&] { return team_.first_reason(share_->refusal(kind.target)); });
  }

  void require_memory(const Target& target) const override { here().require_memory(target); }
  void require_memory_on_ranks(const StrategyKind& kind) const override {
    const auto lack = team_.broadcast(request(Verb::require_memory, kind.options),
                                      [&] { return team_.lack_of_memory(kind, *share_); });
    if (lack) throw EnvironmentError(*lack);
  }

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    if (!strategy.options().team_index) return here().start(strategy);
    Request start = request(Verb::start, strategy.options());
    start.run = runs_++;
    return std::make_unique<SplitRun>(team_, start, *share_, strategy);
  }

  void release_caches() const override {
    if (whole_) whole_->release_caches();
    team_.broadcast({Verb::release_caches, subject_}, [&] { share_->release_caches(); });
  }

  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return share_->accuracy_checks();
  }
  [[nodiscard]] StepCost step_cost(const Target& target) const override { return share_->step_cost(target); }
  [[nodiscard]] std::vector<std::string> warnings() const override { return share_->warnings(); }
  [[nodiscard]] std::string summarize(const Checkpoint& last) const override {
    return share_->summarize(last);
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping keeping) const override {
    return share_->reduced(keeping);
  }
  [[nodiscard]] std::shared_ptr<RunLayout> run_layout() const override { return share_->run_layout(); }

  std::string record_on_ranks(Strategy& strategy, const RunRequest& run) const override {
    return team_.broadcast(request(Verb::record, strategy.options()),
                           [&] { return record_run(*share_, strategy, run); });
  }

 private:
  [[nodiscard]] const Workload& here() const { return whole_ ? *whole_ : *share_; }
  [[nodiscard]] Request request(Verb verb, const StrategyOptions& options) const {
    return {verb, subject_, options.team_index.value()};
  }

  const Team& team_;
  int subject_;
  std::shared_ptr<const Workload> share_;
  std::shared_ptr<const Workload> whole_;  ///< null unless the job has a reference run
  mutable int runs_ = 0;
};

}  // namespace

std::vector<NamedCase> lead(const Team& team, std::vector<NamedCase> shares,
                            const std::vector<NamedCase>& whole_cases) {
  team.broadcast({Verb::load_cases}, [&] { team.require_same_job(shares); });
  for (std::size_t i = 0; i < shares.size(); ++i) {
    shares[i].workload =
        std::make_shared<SplitWorkload>(team, static_cast<int>(i), shares[i].workload,
                                        whole_cases.empty() ? nullptr : whole_cases[i].workload);
  }
  return shares;
}

}  // namespace lockstep

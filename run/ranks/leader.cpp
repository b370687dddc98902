// Rank 0's side of the orders.
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

using Verb = Order::Verb;

class SplitRun final : public Run {
 public:
  SplitRun(const Team& team, const Order& start, const Workload& share, Strategy& strategy)
      : team_(team),
        start_(start),
        strategy_(strategy),
        own_(team.give(start, [&] { return share.start(strategy); })) {}
  // A failure in `give` that is not shared ends the process, and dropping a run has none to share.
  ~SplitRun() override {  // NOLINT(bugprone-exception-escape)
    team_.give(order(Verb::drop), [&] { own_.reset(); });
  }
  SplitRun(const SplitRun&) = delete;
  SplitRun& operator=(const SplitRun&) = delete;

  void advance(std::int64_t steps) override {
    team_.give(order(Verb::advance, steps), [&] { own_->advance(steps); });
  }
  std::optional<std::int64_t> stopped_after() override { return own_->stopped_after(); }  // all stop alike
  void wait_for_ranks() override {
    team_.give(order(Verb::wait), [&] {
      strategy_.wait();
      team_.world().barrier();
    });
  }
  void restart() override {
    team_.give(order(Verb::restart), [&] { own_->restart(); });
  }
  Fields state() override {
    return team_.give(order(Verb::state), [&] { return team_.state_of(*own_); });
  }
  Fields take_observations() override {
    return team_.give(order(Verb::observations), [&] { return own_->take_observations(); });
  }

 private:
  [[nodiscard]] Order order(Verb verb, std::int64_t number = 0) const {
    return {verb, start_.subject, start_.kind, start_.run, number};
  }

  const Team& team_;
  Order start_;
  Strategy& strategy_;
  std::unique_ptr<Run> own_;
};

/// Stands for the shares of all ranks. A target that is not on all ranks gets the whole workload, here.
class SplitWorkload final : public Workload {
 public:
  SplitWorkload(const Team& team, int subject, std::shared_ptr<const Workload> share,
                std::shared_ptr<const Workload> whole)
      : team_(team), subject_(subject), share_(std::move(share)), whole_(std::move(whole)) {}

  [[nodiscard]] std::string size() const override {
    return share_->size() + ", " + counted(team_.world().count(), "rank");
  }
  [[nodiscard]] std::int64_t steps() const override { return share_->steps(); }
  [[nodiscard]] std::int64_t verify_steps() const override { return share_->verify_steps(); }
  /// One share's, since the ceilings are those of one rank's processor.
  [[nodiscard]] std::optional<StepCost> step_cost(const Target& target) const override {
    return share_->step_cost(target);
  }
  [[nodiscard]] std::vector<std::string> warnings() const override { return share_->warnings(); }
  [[nodiscard]] std::vector<AccuracyCheck> gates() const override { return share_->gates(); }
  [[nodiscard]] std::optional<double> reference_bytes() const override { return here().reference_bytes(); }
  void check_resumable(const std::filesystem::path& file) const override { share_->check_resumable(file); }
  [[nodiscard]] bool is_finished(const std::filesystem::path& file) const override {
    return share_->is_finished(file);
  }

  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (!target.on_all_ranks) return here().refusal(target);
    return team_.give(order(Verb::refusal, target),
                      [&] { return team_.first_reason(share_->refusal(target)); });
  }

  void require_memory(const Target& target) const override {
    if (!target.on_all_ranks) return here().require_memory(target);
    const auto lack = team_.give(order(Verb::require_memory, target),
                                 [&] { return team_.lack_of_memory(*share_, target); });
    if (lack) throw EnvironmentError(*lack);
  }

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    if (!strategy.target().on_all_ranks) return here().start(strategy);
    Order start = order(Verb::start, strategy.target());
    start.run = runs_++;
    return std::make_unique<SplitRun>(team_, start, *share_, strategy);
  }

  void release_caches() const override {
    if (whole_) whole_->release_caches();
    team_.give({Verb::release_caches, subject_}, [&] { share_->release_caches(); });
  }

  std::string run_to_file(Strategy& strategy, const RunRequest& request) const override {
    return team_.give(order(Verb::run_to_file, strategy.target()),
                      [&] { return share_->run_to_file(strategy, request); });
  }

 private:
  [[nodiscard]] const Workload& here() const { return whole_ ? *whole_ : *share_; }
  [[nodiscard]] Order order(Verb verb, const Target& target) const {
    return {verb, subject_, target.on_all_ranks.value()};
  }

  const Team& team_;
  int subject_;
  std::shared_ptr<const Workload> share_;
  std::shared_ptr<const Workload> whole_;  ///< null unless the team keeps wholes
  mutable int runs_ = 0;
};

}  // namespace

std::vector<NamedCase> lead(const Invocation& call, std::vector<NamedCase> shares,
                            const std::vector<NamedCase>& wholes) {
  const Team& team = *call.team;
  team.give({Verb::load_cases}, [&] { team.require_same_job(call.options, shares); });
  for (std::size_t i = 0; i < shares.size(); ++i) {
    shares[i].workload = std::make_shared<SplitWorkload>(team, static_cast<int>(i), shares[i].workload,
                                                         wholes.empty() ? nullptr : wholes[i].workload);
  }
  return shares;
}

}  // namespace lockstep::cli

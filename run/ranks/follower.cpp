// The other ranks' side of the requests.
#include <map>

#include <lockstep/core/error.hpp>
#include <lockstep/run/ranks/team.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep {
namespace {

/// Reads nothing and touches no GPU until rank 0 has, so an error that all ranks would hit is reported once.
class Follower {
 public:
  Follower(const Team& team, std::function<std::vector<NamedCase>()> load_shares,
           std::function<std::vector<StrategyKind>()> load_kinds)
      : team_(team), load_shares_(std::move(load_shares)), load_kinds_(std::move(load_kinds)) {}

  void carry_out(const Request& request) {
    using enum Request::Verb;
    switch (request.verb) {
      case load_cases:
        cases_ = load_shares_();
        return team_.require_same_job(cases_);
      case refusal:
        return static_cast<void>(team_.first_reason(lockstep::refusal(kind(request), share(request))));
      case require_memory:
        return static_cast<void>(team_.lack_of_memory(kind(request), share(request)));
      case release_caches:
        return share(request).release_caches();
      case record:
        return take_part_in_run(request);
      case start:
        return start_run(request);
      case advance:
        part(request).run->advance(request.number);
        // Otherwise this rank would be asleep when the request that ends a timing arrives.
        return part(request).strategy->wait();
      case wait:
        part(request).strategy->wait();
        return team_.world().barrier();
      case restart:
        return part(request).run->restart();
      case state:
        return static_cast<void>(team_.state_of(*part(request).run));
      case observations:
        return static_cast<void>(part(request).run->take_observations());
      case drop:
        return static_cast<void>(parts_.erase({request.subject, request.run}));
      case exit:
        return;
    }
  }

 private:
  struct Part {
    std::unique_ptr<Strategy> strategy;
    std::unique_ptr<Run> run;
  };

  const StrategyKind& kind(const Request& request) {
    if (kinds_.empty()) kinds_ = load_kinds_();
    return kinds_.at(request.kind);
  }
  [[nodiscard]] const Workload& share(const Request& request) const {
    return *cases_.at(request.subject).workload;
  }
  Part& part(const Request& request) { return parts_.at({request.subject, request.run}); }

  void start_run(const Request& request) {
    Part made{kind(request).make(), nullptr};
    made.run = share(request).start(*made.strategy);
    parts_.emplace(std::pair(request.subject, request.run), std::move(made));
  }

  void take_part_in_run(const Request& request) {
    RunRequest run{team_.job().out, team_.job().if_exists};
    run.progress = [](double /*fraction*/, std::int64_t /*steps*/) { return StopSignals::received() == 0; };
    record_run(share(request), *kind(request).make(), run);
  }

  const Team& team_;
  std::function<std::vector<NamedCase>()> load_shares_;
  std::function<std::vector<StrategyKind>()> load_kinds_;
  std::vector<StrategyKind> kinds_;
  std::vector<NamedCase> cases_;
  std::map<std::pair<int, int>, Part> parts_;
};

}  // namespace

int follow(const Team& team, std::function<std::vector<NamedCase>()> load_shares,
           std::function<std::vector<StrategyKind>()> load_kinds) {
  Follower follower(team, std::move(load_shares), std::move(load_kinds));
  for (;;) {
    const Request request = team.guarded([&] { return team.next_request(); });
    if (request.verb == Request::Verb::exit) return static_cast<int>(request.number);
    try {
      team.guarded([&] { follower.carry_out(request); });
    } catch (const Error&) {
      continue;  // rank 0 has the same error, and decides what it means
    }
  }
}

}  // namespace lockstep

// The other ranks' side of the orders.
#include <map>

#include <lockstep/cli/progress.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

/// It reads nothing and touches no GPU until rank 0 has, so a fault that all would meet is reported once.
class Follower {
 public:
  explicit Follower(const Invocation& call) : call_(call), team_(*call.team) {}

  void carry_out(const Order& order) {
    using enum Order::Verb;
    switch (order.verb) {
      case load_cases:
        cases_ = call_.cases();
        return team_.require_same_job(call_.options, cases_);
      case refusal:
        return static_cast<void>(team_.first_reason(lockstep::refusal(kind(order), share(order))));
      case require_memory:
        return static_cast<void>(team_.lack_of_memory(share(order), kind(order).target));
      case release_caches:
        return share(order).release_caches();
      case run_to_file:
        return take_part_in_run(order);
      case start:
        return start_run(order);
      case advance:
        part(order).run->advance(order.number);
        return part(order).strategy->wait();  // or it would be asleep when the order that ends a timing comes
      case wait:
        part(order).strategy->wait();
        return team_.world().barrier();
      case restart:
        return part(order).run->restart();
      case state:
        return static_cast<void>(team_.state_of(*part(order).run));
      case observations:
        return static_cast<void>(part(order).run->take_observations());
      case drop:
        return static_cast<void>(parts_.erase({order.subject, order.run}));
      case exit:
        return;
    }
  }

 private:
  struct Part {
    std::unique_ptr<Strategy> strategy;
    std::unique_ptr<Run> run;
  };

  const StrategyKind& kind(const Order& order) {
    if (!registry_) registry_ = call_.registry();
    return registry_->kinds().at(order.kind);
  }
  [[nodiscard]] const Workload& share(const Order& order) const { return *cases_.at(order.subject).workload; }
  Part& part(const Order& order) { return parts_.at({order.subject, order.run}); }

  void start_run(const Order& order) {
    Part made{kind(order).make(), nullptr};
    made.run = share(order).start(*made.strategy);
    parts_.emplace(std::pair(order.subject, order.run), std::move(made));
  }

  void take_part_in_run(const Order& order) {
    RunRequest request{call_.options.out, call_.options.resume};
    request.progress = [](double /*share*/, std::int64_t /*steps*/) { return StopSignals::received() == 0; };
    share(order).run_to_file(*kind(order).make(), request);
  }

  const Invocation& call_;
  const Team& team_;
  std::optional<Registry> registry_;
  std::vector<NamedCase> cases_;
  std::map<std::pair<int, int>, Part> parts_;
};

}  // namespace

int follow(const Invocation& call) {
  const Team& team = *call.team;
  Follower follower(call);
  for (;;) {
    const Order order = team.guarded([&] { return team.next_order(); });
    if (order.verb == Order::Verb::exit) return static_cast<int>(order.number);
    try {
      team.guarded([&] { follower.carry_out(order); });
    } catch (const Error&) {
      continue;  // rank 0 has met it too, and decides what it means
    }
  }
}

}  // namespace lockstep::cli

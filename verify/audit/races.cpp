#include <algorithm>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/pair_trial.hpp>
#include <lockstep/verify/audit/write_sets.hpp>

namespace lockstep::audit {
namespace {

constexpr std::int64_t all_swaps = std::numeric_limits<std::int64_t>::max();

/// What the runs of one audit share.
struct Knowledge {
  struct Topology {
    Precedence precedence;
    std::vector<Order> orders = precedence.covering_orders();
    int plans_watched = 0;
  };
  struct WatchedPlan {
    const Topology* topology;
    WriteSets writes{};
  };

  std::map<Edges, Topology> topologies;
  std::map<int, WatchedPlan> watched;  ///< by the number of plans before it
};

/// Two operations of one plan, and what runs before them.
struct Pair {
  int plan = 0, a = 0, b = 0;
  Order ahead{};
};

/// What a run has left.
struct Left {
  using Allocation = std::pair<std::uintptr_t, std::size_t>;

  Outcome outcome;
  std::map<Allocation, Fields> others{};  ///< that the arguments of an adopted step reach, outside its state

  [[nodiscard]] std::vector<std::uintptr_t> words_in(const Allocation& where) const {
    return others.contains(where) ? words_of(others.at(where).at(0).array()) : std::vector<std::uintptr_t>();
  }
};

/// Runs each plan in its `variant`th covering order.
class Reordering final : public PairTrial {
 public:
  /// With fewer than `all_swaps`, only so much of the way there, counted over the whole run.
  Reordering(const Subject& subject, Knowledge& known, std::size_t variant,
             std::int64_t most_swaps = all_swaps)
      : PairTrial(subject),
        known_(known),
        variant_(variant),
        most_swaps_(most_swaps),
        compares_others_(subject.workload.describe().origin == Origin::adopted && !has_tolerance()) {}

  /// Takes the steps, and then puts back the other allocations, which nothing else resets.
  Left run_and_collect() {
    const auto run = run_steps();
    Left left{Outcome::of(*run)};
    for (const auto& [region, start] : others_) {
      left.others[{region->start(), region->range.bytes}] =
          read_fields({{"", ElementType::of_bytes(), region->range}});
      start.restore();
    }
    return left;
  }

  bool watches_writes = false;
  std::optional<Pair> to_try;
  bool changes_state = false;

  std::int64_t swaps = 0;
  Pair last_swap;
  std::optional<Finding> found;  ///< of `to_try`

 private:
  void run_plan(const Segment& plan) override {
    auto known = known_.topologies.find(plan.edges());
    if (known == known_.topologies.end())
      known = known_.topologies.emplace(plan.edges(), Knowledge::Topology{Precedence(plan.edges())}).first;
    Knowledge::Topology& topology = known->second;
    if (compares_others_ && topology.orders.size() > 1) save_others(plan);
    if (plans() == 1 && plan.has_explicit_edges() && topology.orders.size() > 1 &&
        subject().workload.replay() == nullptr)
      nudge_state();
    const Detour detour =
        detour_towards(topology.orders[std::min(variant_, topology.orders.size() - 1)], most_swaps_ - swaps);
    swaps += detour.swaps;
    if (detour.swaps > 0) {
      const auto place = detour.order.begin() + static_cast<std::ptrdiff_t>(detour.last);
      last_swap = {plans(), place[1], place[0], {detour.order.begin(), place}};
    }
    if (to_try && to_try->plan == plans()) return try_in(plan);
    // Edges that come from ranges order all that write the same range.
    if (watches_writes && variant_ == 0 && plan.has_explicit_edges() && topology.orders.size() > 1 &&
        (topology.plans_watched++ < 2 || subject().suspect_plans.contains(plans())))
      known_.watched.emplace(plans(), Knowledge::WatchedPlan{&topology});
    const auto watched = known_.watched.find(plans());
    if (watches_writes && watched != known_.watched.end() && watched->second.topology == &topology &&
        variant_ < topology.orders.size())
      return run_and_watch(plan, detour.order, watched->second);
    for (const int op : detour.order) run_op(plan.ops()[op]);
  }

  void save_others(const Segment& plan) {
    for (const Op& op : plan.ops()) memory().reached_by({&op});
    wait();
    for (const Region* region : memory().all()) {
      if (!region->is_known) others_.try_emplace(region, std::vector{region->range});
    }
  }

  /// Nothing resets a program's own scratch. If what fills it never changes, a read that comes too early
  /// would find the right values of the step before.
  void nudge_state() {
    for (const Region* region : memory().all()) {
      if (region->name.empty()) continue;
      Bytes bytes = read<std::byte>(region->range);
      poison(bytes, region->range.offset, region->type(), Poison::slight);
      write(bytes, region->range);
    }
  }

  void try_in(const Segment& plan) {
    const Pair& pair = to_try.value();
    for (const int op : pair.ahead) run_op(plan.ops().at(op));
    found = try_pair(plan.ops().at(pair.a), plan.ops().at(pair.b), changes_state);
    for (int op = 0; op < std::ssize(plan.ops()); ++op) {
      if (std::ranges::count(pair.ahead, op) == 0) run_op(plan.ops()[op]);
    }
  }

  void run_and_watch(const Segment& plan, const Order& order, Knowledge::WatchedPlan& watched) {
    const std::vector<Regions> shared = shared_blocks(plan, watched.topology->precedence);
    for (const int op : order) {
      const Contents before = contents_of(shared[op]);
      run_op(plan.ops()[op]);
      for (std::size_t i = 0; i < before.size(); ++i) {
        const Region& region = *shared[op][i];
        watched.writes.add(op, region.number,
                           WriteSets::changed(region, before[i], read<std::byte>(region.range)));
      }
    }
  }

  /// For each operation, the regions that it and one that is unordered with it may both touch. If memory is
  /// small, that includes all the state, since a kernel may also find a pointer in memory.
  std::vector<Regions> shared_blocks(const Segment& plan, const Precedence& precedence) {
    for (const Op& op : plan.ops()) memory().reached_by({&op});  // which may find allocations
    std::size_t bytes = 0;
    for (const Region* region : memory().all()) bytes += region->range.bytes;
    const bool are_small = bytes < std::size_t{1} << 20U;
    std::map<const Region*, Order> users;
    for (int op = 0; op < std::ssize(plan.ops()); ++op) {
      for (const Region* region : memory().reached_by({&plan.ops()[op]})) users[region].push_back(op);
    }
    std::vector<Regions> shared(plan.ops().size());
    Order everyone(plan.ops().size());
    std::iota(everyone.begin(), everyone.end(), 0);
    for (const Region* region : memory().all()) {
      const Order& ops = are_small && !region->name.empty() ? everyone : users[region];
      for (const int op : ops) {
        if (std::ranges::any_of(ops, [&](int other) { return !precedence.are_ordered(op, other); }))
          shared[op].push_back(region);
      }
    }
    return shared;
  }

  Knowledge& known_;
  std::size_t variant_;
  std::int64_t most_swaps_;
  bool compares_others_;
  std::map<const Region*, Snapshot> others_;  ///< as they were found
};

class RaceSearch {
 public:
  explicit RaceSearch(const Subject& subject) : subject_(subject), expected_(watch(0)) {}

  Report report() {
    std::size_t orders = 1;
    for (const auto& [edges, topology] : known_.topologies) orders = std::max(orders, topology.orders.size());
    if (orders == 1) return {{}, "each operation waits for the one before"};
    for (std::size_t variant = 1; variant < orders; ++variant) {
      if (const auto found = try_order(variant)) return {{*found}};
    }
    Report report{{}, fmt::format("{} in {} orders", counted(subject_.steps, "step"), orders)};
    for (const auto& [plan, watched] : known_.watched) {
      const Precedence& precedence = watched.topology->precedence;
      for (const auto& [a, b] : watched.writes.unordered_overlaps(precedence)) {
        const std::optional<Finding> found = try_pair({plan, a, b, precedence.ahead_of(a, b)}, 0, 0, false);
        if (found && found->harm != Finding::Harm::none) return {{*found}};
        if (found && report.findings.empty()) report.findings.push_back(*found);
      }
    }
    return report;
  }

 private:
  using Differs = std::function<bool(const Left&)>;

  std::optional<Finding> try_order(std::size_t variant) {
    const Left left = watch(variant);
    if (const auto difference = first_difference(expected_.outcome, left.outcome)) {
      const auto differs = [&](const Left& one) {
        return first_difference(expected_.outcome, one.outcome).has_value();
      };
      if (auto found = blame(variant, differs)) return found;
      throw NotSupported("two runs in the same order differ, at " + difference->where);
    }
    for (const auto& [where, fields] : left.others) {
      if (!expected_.others.contains(where) || are_identical(expected_.others.at(where)[0], fields[0]))
        continue;
      if (auto found = blame_other(variant, where, left.words_in(where))) return found;
    }
    return std::nullopt;
  }

  /// A workspace or a time stamp differs from itself, so this follows one word that does not.
  std::optional<Finding> blame_other(std::size_t variant, const Left::Allocation& where,
                                     const std::vector<std::uintptr_t>& actual) {
    const std::vector<std::uintptr_t> expected = expected_.words_in(where);
    while (repeats_.size() < 2) repeats_.push_back(Reordering(subject_, known_, 0).run_and_collect());
    const std::array again{repeats_[0].words_in(where), repeats_[1].words_in(where)};
    for (std::size_t word = 0; word < expected.size(); ++word) {
      const auto differs = [&](const std::vector<std::uintptr_t>& words) {
        return words.empty() || words[word] != expected[word];
      };
      if (differs(actual) && std::ranges::none_of(again, differs))
        return blame(variant, [&](const Left& one) { return differs(one.words_in(where)); });
    }
    return std::nullopt;
  }

  Left watch(std::size_t variant) {
    Reordering run(subject_, known_, variant);
    run.watches_writes = true;
    Left left = run.run_and_collect();
    swaps_ = run.swaps;
    return left;
  }

  std::optional<Finding> try_pair(const Pair& pair, std::size_t variant, std::int64_t swaps,
                                  bool changes_state) {
    Reordering run(subject_, known_, variant, swaps);
    run.to_try = pair;
    run.changes_state = changes_state;
    run.run_and_collect();
    return run.found;
  }

  /// Somewhere on the way to the order that differs, one swap of neighbours first makes a difference. Nothing
  /// if two runs in the same order differ.
  std::optional<Finding> blame(std::size_t variant, const Differs& is_wrong) {
    Pair last_swap;
    const auto differs = [&](std::int64_t swaps) {
      Reordering run(subject_, known_, variant, swaps);
      const bool found = is_wrong(run.run_and_collect());
      last_swap = run.last_swap;
      return found;
    };
    std::int64_t good = 0;
    for (std::int64_t bad = swaps_; bad - good > 1;) {
      const std::int64_t middle = (good + bad) / 2;
      (differs(middle) ? bad : good) = middle;
    }
    for (int round = 0; round < 4; ++round) {
      if (differs(good) || !differs(good + 1)) return std::nullopt;
    }
    return try_pair(last_swap, variant, good, true);
  }

  const Subject& subject_;
  Knowledge known_;
  std::int64_t swaps_ = 0;
  Left expected_;
  std::vector<Left> repeats_;  ///< of the first order
};

}  // namespace

Report races(const Subject& subject) { return RaceSearch(subject).report(); }

}  // namespace lockstep::audit

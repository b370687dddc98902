#include <fmt/format.h>

#include <lockstep/ptx/hazards.hpp>

namespace lockstep::ptx {
namespace {

/// Covers the operations with chains, each of which is in order. An operation then follows a first part of
/// each chain, so a window of many steps needs no table of all pairs.
class Chains {
 public:
  /// Returns the earlier operations that the next one does not wait for. Of those in one chain that have the
  /// same accesses, it gives only the last.
  std::vector<std::size_t> add(const std::vector<int>& after, const Accesses* accesses) {
    std::vector<std::size_t> waited(chains_.size());
    for (const int earlier : after)
      std::ranges::transform(clocks_[earlier], waited, waited.begin(),
                             [](std::size_t a, std::size_t b) { return std::max(a, b); });
    std::vector<std::size_t> unordered;
    std::size_t own = chains_.size();
    for (std::size_t chain = chains_.size(); chain-- > 0;) {
      const auto& [operations, last_of] = chains_[chain];
      if (*operations.rbegin() < waited[chain]) own = chain;
      unordered.insert(unordered.end(), operations.lower_bound(waited[chain]), operations.end());
    }
    if (own == chains_.size()) {
      chains_.emplace_back();
      waited.push_back(0);
    }
    const std::size_t next = clocks_.size();
    const auto [last, is_new] = chains_[own].last_of.try_emplace(accesses, next);
    if (!is_new) chains_[own].operations.erase(std::exchange(last->second, next));
    chains_[own].operations.insert(next);
    waited[own] = next + 1;
    clocks_.push_back(std::move(waited));
    return unordered;
  }

 private:
  struct Chain {
    std::set<std::size_t> operations;
    std::map<const Accesses*, std::size_t> last_of;
  };

  std::vector<Chain> chains_;
  std::vector<std::vector<std::size_t>>
      clocks_;  ///< of each operation: one past the last of each chain that it follows
};

struct Conflict {
  std::size_t earlier, later;
  Mode of_earlier, of_later;
  bool is_certain;

  [[nodiscard]] bool reads() const { return of_earlier != Mode::write || of_later != Mode::write; }
  [[nodiscard]] std::pair<bool, bool> gravity() const { return {is_certain, reads()}; }
};

const ByteSet& bytes_for(const Accesses& accesses, Mode mode, bool is_certain) {
  return is_certain ? accesses.known[mode].certain : accesses.likely[mode];
}

const Program& program_of(const Operation& operation) {
  static const Program none;
  return operation.launch() != nullptr ? operation.launch()->kernel->program : none;
}

/// The gravest.
std::optional<Conflict> conflict_of(const Analysis& analysis, std::size_t earlier, std::size_t later) {
  using enum Mode;
  // Two kernels with fences may hand data over through a flag.
  const bool may_synchronize = program_of(analysis.operations()[earlier]).synchronizes &&
                               program_of(analysis.operations()[later]).synchronizes;
  for (const bool is_certain : {true, false}) {
    for (const auto& [a, b] : {std::pair{write, read},
                               {read, write},
                               {atomic, read},
                               {read, atomic},
                               {write, atomic},
                               {atomic, write},
                               {write, write}}) {
      if (bytes_for(analysis.of(earlier), a, is_certain).meets(bytes_for(analysis.of(later), b, is_certain)))
        return Conflict{earlier, later, a, b, is_certain && !may_synchronize};
    }
  }
  return std::nullopt;
}

Hazard hazard_of(const Analysis& analysis, const Conflict& conflict) {
  const auto [earlier, later, of_earlier, of_later, is_certain] = conflict;
  const ByteSet bytes = bytes_for(analysis.of(earlier), of_earlier, is_certain) &
                        bytes_for(analysis.of(later), of_later, is_certain);
  const std::uint64_t address = bytes.first();
  const std::int64_t first_step = analysis.steps().step_of(earlier).number,
                     step = analysis.steps().step_of(later).number;
  const auto access = [&](std::size_t operation, Mode mode) {
    return describe_access(name_of(analysis, operation), mode, analysis.site_at(operation, mode, address),
                           analysis.of(operation).known[mode].certain.has_any(address, address + 1));
  };
  const auto call_of = [&](std::size_t operation) {
    const std::string& name = analysis.operations()[operation].name;
    return name.substr(0, name.find(": ") + 1);
  };
  return {Hazard::Kind::race,
          later,
          is_certain,
          conflict.reads(),
          bytes,
          fmt::format(
              "nothing orders {}{} and {} {} step {}, but they share {}: {}, and {}",
              name_of(analysis, earlier), first_step != step ? fmt::format(" of step {}", first_step) : "",
              name_of(analysis, later), first_step != step ? "of" : "in", step,
              analysis.memory().describe(address), access(earlier, of_earlier), access(later, of_later)),
          !call_of(earlier).empty() && call_of(earlier) == call_of(later),
          earlier};
}

}  // namespace

Hazards find_races(const Analysis& analysis, std::size_t most) {
  Hazards hazards;
  Chains chains;
  std::set<std::pair<const Accesses*, const Accesses*>> seen;
  std::vector<Conflict> conflicts;
  const std::vector<Operation>& operations = analysis.operations();
  for (std::size_t later = 0; later < operations.size(); ++later) {
    const Accesses& b = analysis.of(later);
    for (const std::size_t earlier : chains.add(operations[later].after, &b)) {
      const Accesses& a = analysis.of(earlier);
      if (std::holds_alternative<std::monostate>(operations[earlier].what) ||
          std::holds_alternative<std::monostate>(operations[later].what) || !seen.emplace(&a, &b).second)
        continue;
      const std::optional<Conflict> conflict = conflict_of(analysis, earlier, later);
      if (conflict) conflicts.push_back(*conflict);
      const bool atomics_matter = program_of(operations[earlier]).has_ordered_atomics ||
                                  program_of(operations[later]).has_ordered_atomics;
      hazards.needs_trials = hazards.needs_trials || conflict || !a.are_known() || !b.are_known() ||
                             (atomics_matter && a.likely[Mode::atomic].meets(b.likely[Mode::atomic]));
    }
  }
  std::ranges::stable_sort(conflicts, std::greater<>(), &Conflict::gravity);
  std::set<std::pair<std::string, std::string>> named;
  for (const Conflict& conflict : conflicts) {
    if (named.size() < most &&
        named.emplace(std::minmax(operations[conflict.earlier].name, operations[conflict.later].name)).second)
      hazards.found.push_back(hazard_of(analysis, conflict));
  }
  return hazards;
}

}  // namespace lockstep::ptx

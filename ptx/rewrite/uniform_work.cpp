#include <span>
#include <unordered_set>

#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>
#include <lockstep/ptx/rewrite/uniform_work.hpp>

namespace lockstep::ptx {
namespace {

using Marks = std::vector<bool>;  ///< by instruction

bool is_the_compilers(const std::string& name) { return name.starts_with(Editable::compilers_own); }

/// The names that an instruction reads and writes. All local memory counts as one.
struct Effects {
  static constexpr const char* local_memory = "local memory";

  explicit Effects(const Instruction& one) {
    const std::string& opcode = one.opcode();
    const bool is_access = opcode == "ld" || opcode == "st";
    const bool is_private = is_access && (one.has("local") || one.has("param"));
    is_movable = is_pure(one) || is_private || (opcode == "ld" && one.has("nc")) || opcode == "bra" ||
                 opcode == "call" || opcode == Body::label || opcode == "pragma";
    one.guard.for_each_name([&](const std::string& name) { reads.push_back(name); });
    if (opcode == "bra" || opcode == Body::label) return;
    for (const Operand& operand : one.operands) {
      const bool is_written =
          &operand == one.operands.data() &&
          (opcode == "call" ? operand.kind == Operand::Kind::list : has_result(one) || one.has("param"));
      operand.for_each_name([&](const std::string& name) { (is_written ? writes : reads).push_back(name); });
    }
    if (one.has("nc")) reads.emplace_back(read_only_memory);
    const bool may_be_local =
        opcode == "call" || (!is_pure(one) && !one.has("global") && !one.has("shared") && !one.has("param") &&
                             opcode != "pragma");
    if (may_be_local) reads.emplace_back(local_memory);
    if (may_be_local && opcode != "ld") writes.emplace_back(local_memory);
  }

  std::vector<std::string> reads, writes;
  bool is_movable;
};

class UniformWork {
 public:
  UniformWork(const Body& body, const std::set<std::string>& fixed)
      : body_(body),
        all_(body.instructions),
        next_(successors_in(body)),
        joins_(joins_of(next_)),
        varies_(all_.size()) {
    for (std::size_t i = 0; i < all_.size(); ++i) {
      for (const std::string& name : effects_.emplace_back(all_[i]).writes) writers_[name].push_back(i);
      if (next_[i].size() != 2) continue;
      Marks& region = regions_[i] = reached_from(next_[i][0], next_, joins_[i]);
      add_marks(region, reached_from(next_[i][1], next_, joins_[i]));
    }
    for (const Effects& some : effects_) {
      for (const std::string& name : some.reads) {
        if (!is_own(name) && !fixed.contains(name)) varying_.insert(name);
      }
    }
    in_tables_ = addresses_in(is_the_compilers);
    in_local_memory_ = addresses_in([&](const std::string& name) {
      return std::ranges::count(body.variables, name, &Variable::name) > 0;
    });
    find_varying();
  }

  [[nodiscard]] bool has_endless_loop() const {
    return std::ranges::any_of(regions_, [&](const auto& one) { return joins_[one.first] == SIZE_MAX; });
  }

  /// What the threads must still do, with `outer(name)` in place of each value that is worth computing once.
  [[nodiscard]] Body rest(const std::function<std::string(const std::string&)>& outer) const {
    Body edited = body_;
    const Marks needed = closure(varies_, true, [&](std::size_t reader, const std::string& name) {
      if (!is_final_at(reader, name) || !is_worth_it(name)) return false;
      for (Operand& operand : edited.instructions[reader].operands)
        rename(operand, {{name, {.name = outer(name)}}});
      return true;
    });
    return kept_of(std::move(edited), needed, false);
  }

  [[nodiscard]] Body computing(const std::vector<std::string>& names) const {
    return kept_of(body_, slice_of(names), true);
  }

 private:
  [[nodiscard]] std::span<const std::size_t> writers_of(const std::string& name) const {
    const auto found = writers_.find(name);
    return found != writers_.end() ? found->second : std::span<const std::size_t>();
  }

  [[nodiscard]] bool is_own(const std::string& name) const {
    return name == Effects::local_memory || is_the_compilers(name) || !body_.type_of(name).empty() ||
           std::ranges::count(body_.variables, name, &Variable::name) > 0;
  }

  /// The names that may hold an address within some variables.
  template <class IsVariable>
  [[nodiscard]] std::unordered_set<std::string> addresses_in(IsVariable is_variable) const {
    std::unordered_set<std::string> found;
    for (const Effects& some : effects_)
      std::ranges::copy_if(some.reads, std::inserter(found, found.end()), is_variable);
    const auto is_found = [&](const std::string& name) { return found.contains(name); };
    for (std::size_t count = 0; std::exchange(count, found.size()) < found.size();) {
      for (std::size_t i = 0; i < all_.size(); ++i) {
        const Instruction& one = all_[i];
        const bool passes_it_on = is_pure(one)           ? std::ranges::any_of(effects_[i].reads, is_found)
                                  : !one.has("local")    ? false
                                  : one.opcode() == "st" ? std::ranges::any_of(one.operands.at(1).elements(),
                                                                               is_found, &Operand::name)
                                                         : is_found(Effects::local_memory);
        if (passes_it_on) found.insert(effects_[i].writes.begin(), effects_[i].writes.end());
      }
    }
    return found;
  }

  /// Whether it does no harm if no thread would have reached it. A table of the math library is always there.
  [[nodiscard]] bool may_run_in_vain(std::size_t i) const {
    if (regions_.contains(i)) return !regions_.at(i)[i];
    return !all_[i].has("nc") || in_tables_.contains(all_[i].operands.at(1).name);
  }

  /// The work that is done once takes the longer way of a branch on which threads differ, unless that is in a
  /// loop. What it writes there holds only for the threads that go the same way.
  void part_ways_at(std::size_t branch, Marks& is_apart, Marks& is_assumed) {
    if (reached_from(next_[branch][0], next_)[branch] || reached_from(next_[branch][1], next_)[branch])
      return add_marks(is_apart, regions_.at(branch));
    std::array ways{reached_from(next_[branch][0], next_, joins_[branch]),
                    reached_from(next_[branch][1], next_, joins_[branch])};
    const std::size_t longer = std::ranges::count(ways[0], true) > std::ranges::count(ways[1], true) ? 0 : 1;
    assumed_[branch] = next_[branch][longer];
    add_marks(is_apart, ways.at(1 - longer));
    add_marks(is_assumed, ways.at(longer));
    const auto is_within = [&](std::size_t i) { return ways.at(longer)[i] && !ways.at(1 - longer)[i]; };
    for (std::size_t i = 0; i < all_.size(); ++i) {
      for (const std::string& name : effects_[i].reads) {
        if (!is_within(i) && std::ranges::any_of(writers_of(name), is_within)) varying_.insert(name);
      }
    }
  }

  void find_varying() {
    Marks is_apart(next_.size()), is_assumed(next_.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < all_.size(); ++i) {
        const Effects& own = effects_[i];
        if (varies_[i] ||
            (own.is_movable && !is_apart[i] &&
             std::ranges::none_of(own.reads,
                                  [&](const std::string& name) { return varying_.contains(name); }) &&
             std::ranges::all_of(own.writes, [&](const std::string& name) { return is_own(name); }) &&
             (!is_assumed[i] || may_run_in_vain(i))))
          continue;
        has_grown = varies_[i] = true;
        varying_.insert(own.writes.begin(), own.writes.end());
        if (regions_.contains(i)) part_ways_at(i, is_apart, is_assumed);
      }
    }
  }

  /// `needed`, with all that those depend on, except the values that `is_given` has for a reader.
  [[nodiscard]] Marks closure(Marks needed, bool has_varying_branches,
                              const std::function<bool(std::size_t, const std::string&)>& is_given) const {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) open.push_back(i);
    }
    const auto need = [&](std::size_t i) {
      if (!needed[i]) open.push_back(i);
      needed[i] = true;
    };
    while (!open.empty()) {
      const std::size_t i = open.back();
      open.pop_back();
      for (const std::string& name : effects_[i].reads) {
        if (writers_.contains(name) && !(is_given && is_given(i, name)))
          std::ranges::for_each(writers_of(name), need);
      }
      for (const auto& [branch, region] : regions_) {
        if (region[i] && (has_varying_branches || !varies_[branch])) need(branch);
      }
    }
    return needed;
  }

  [[nodiscard]] Marks slice_of(const std::vector<std::string>& names) const {
    Marks seeds(all_.size());
    for (const std::string& name : names) {
      for (const std::size_t writer : writers_of(name)) seeds[writer] = true;
    }
    return closure(seeds, false, {});
  }

  /// Whether the reader finds the value that the register has at the end, in every thread.
  [[nodiscard]] bool is_final_at(std::size_t reader, const std::string& name) const {
    const std::string type = body_.type_of(name);
    if (varying_.contains(name) || in_local_memory_.contains(name) || type.empty() || type == "pred")
      return false;
    const Marks later = reached_from(reader, next_);
    return std::ranges::none_of(writers_of(name), [&](std::size_t writer) { return later[writer]; });
  }

  [[nodiscard]] bool is_worth_it(const std::string& name) const {
    constexpr int enough_sums = 6;
    const Marks slice = slice_of({name});
    int cost = 0;
    for (std::size_t i = 0; i < slice.size(); ++i) {
      const bool is_arithmetic = all_[i].opcode() != "mov" && all_[i].words.back()[0] == 'f';
      cost += !slice[i] ? 0 : is_costly(all_[i]) ? enough_sums : is_arithmetic ? 1 : 0;
    }
    return cost >= enough_sums;
  }

  /// A branch that is not needed leads to where its ways meet.
  [[nodiscard]] Body kept_of(Body body, const Marks& needed, bool takes_assumed_ways) const {
    const Instructions all = std::exchange(body.instructions, {});
    const auto label_at = [](std::size_t i) { return Operand{.name = fmt::format("$ls_before{}", i)}; };
    for (std::size_t i = 0; i < all.size(); ++i) {
      body.instructions.push_back({{Body::label}, {label_at(i)}});
      if (needed[i] || (effects_[i].is_movable && effects_[i].reads.empty() && effects_[i].writes.empty())) {
        body.instructions.push_back(all[i]);
      } else if (regions_.contains(i)) {
        const bool is_assumed = takes_assumed_ways && assumed_.contains(i);
        body.instructions.push_back({{"bra"}, {label_at(is_assumed ? assumed_.at(i) : joins_[i])}});
      }
    }
    body.instructions.push_back({{Body::label}, {label_at(all.size())}});
    remove_unreachable_code(body);
    return body;
  }

  const Body& body_;
  const Instructions& all_;
  Links next_;
  std::vector<std::size_t> joins_;
  std::vector<Effects> effects_;
  std::unordered_map<std::string, std::vector<std::size_t>> writers_;
  std::map<std::size_t, Marks> regions_;        ///< of each branch: what lies between it and its join
  std::map<std::size_t, std::size_t> assumed_;  ///< of some branches that vary: the way that is taken once
  std::unordered_set<std::string> in_tables_;
  std::unordered_set<std::string> in_local_memory_;  ///< of which the work that is done once has its own
  std::unordered_set<std::string> varying_;
  Marks varies_;
};

}  // namespace

bool is_costly(const Instruction& instruction) {
  static const std::set<std::string> opcodes{"call", "cos", "div",   "ex2", "lg2",
                                             "rcp",  "rem", "rsqrt", "sin", "sqrt"};
  return opcodes.contains(instruction.opcode());
}

Body hoist_uniform_work(Body& body, const std::set<std::string>& fixed, const std::string& prefix,
                        std::map<std::string, std::string>& declared) {
  const UniformWork work(body, fixed);
  if (work.has_endless_loop()) return {};
  std::vector<std::string> names;
  Body rest = work.rest([&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return fmt::format("{}_{}", prefix, std::ranges::find(names, name) - names.begin());
  });
  if (names.empty()) return {};
  Body once = work.computing(names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string outer = fmt::format("{}_{}", prefix, i);
    append(once.instructions,
           code("mov.{} {}, {};", declared[outer] = body.type_of(names[i]), outer, names[i]));
  }
  (body = std::move(rest)).remove_dead_code();
  once.remove_dead_code();
  return once;
}

}  // namespace lockstep::ptx

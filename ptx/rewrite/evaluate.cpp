#include <bit>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/evaluate.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>

namespace lockstep::ptx {
namespace {

bool is_access(const Instruction& one) { return one.opcode() == "ld" || one.opcode() == "st"; }
bool may_be_redirected(const Instruction& one) {
  return is_access(one) && !one.has("nc") && !one.has("shared");
}

/// Writes what is left of instructions that do not branch.
class Folder {
 public:
  Folder(Body& out, const Redirect& redirect) : out_(out), redirect_(redirect) {}

  std::size_t redirected = 0;  ///< accesses that have an origin

  void add(Instruction one, KnownRegisters& registers, bool may_redirect = true) {
    if (const KnownValue guard = registers.of(one.guard); guard.constant() != nullptr) {
      if (*guard.constant() == 0) return;
      one.guard = {};
    }
    std::vector<KnownValue> sources;
    for (std::size_t i = has_result(one) ? 1 : 0; i < one.operands.size(); ++i)
      sources.push_back(registers.of(one.operands[i]));
    if (is_pure(one)) {
      KnownValue result = result_of(one, sources);
      if (one.opcode() == "cvt" && bytes_of_type(out_.type_of(one.operands[0].name)) == 8 &&
          one.words.end()[-2].ends_with("32"))
        result = {.origins = result.origins};
      if (!one.guard.name.empty() || !add_simpler(one, sources, result)) out_.instructions.push_back(one);
      return assign(one, result, registers);
    }
    if (std::any_of(sources.begin() + (is_access(one) ? 1 : 0), sources.end(),
                    [](const KnownValue& source) { return source.origins != 0; }))
      throw NotSupported(one.opcode() == "st"
                             ? "it keeps the address of one of its arrays or members in memory, "
                               "or passes it to a function that is not inlined"
                             : fmt::format("it has the instruction {} on one of its arrays", one.opcode()));
    if (const auto others =
            may_be_redirected(one) && may_redirect ? redirect_(one, registers, out_) : std::nullopt) {
      redirected += sources[0].origins != 0 ? 1 : 0;
      for (const Instruction& other : *others) add(other, registers, false);
      return;
    }
    assign(one, {}, registers);
    out_.instructions.push_back(std::move(one));
  }

 private:
  static void assign(const Instruction& one, const KnownValue& value, KnownRegisters& registers) {
    if (!has_result(one)) return;
    one.operands[0].for_each_name([&](const std::string& name) {
      registers.set(name, one.guard.name.empty() ? value : value.joined(registers.of(name)));
    });
  }

  bool add_simpler(const Instruction& one, std::span<const KnownValue> sources, const KnownValue& result) {
    const std::string &to = one.operands[0].name, &opcode = one.opcode(), &type = one.words.back();
    const std::string own = out_.type_of(to);
    if (own.empty()) return false;
    if (result.constant() != nullptr) {
      const std::string bits = own == "pred" ? own : fmt::format("b{}", 8 * bytes_of_type(own));
      const Wide value = own == "pred" ? *result.constant() : *result.as(bits).constant();
      const Operand number{.kind = Operand::Kind::number, .number = static_cast<std::int64_t>(value)};
      out_.instructions.push_back({{"mov", bits}, {one.operands[0], number}});
      return true;
    }

    for (std::size_t i = 0; opcode == "mul" && type == "f64" && i < 2; ++i) {
      if (sources[i] != KnownValue::of(std::bit_cast<std::int64_t>(1.0))) continue;
      out_.instructions.push_back({{"mov", type}, {one.operands[0], one.operands[2 - i]}});
      return true;
    }
    // What leads to such a sum is then no longer needed.
    static const std::set<std::string> roundabout{"and", "div", "max", "min", "rem", "selp", "shr", "sub"};
    const bool divides = opcode == "div" || opcode == "rem",
               compares = opcode == "setp" && one.words.size() == 3;
    if ((!compares && !roundabout.contains(opcode)) || type[0] == 'f' || bytes_of_type(type) < 4)
      return false;
    const int bits = 8 * bytes_of_type(type);
    const std::string wide = out_.add_register("b64");
    if (const auto steps = result.sum ? code_for(*result.sum, wide) : std::nullopt) {
      append(out_.instructions, *steps);
      append(out_.instructions, code("add.s64 {0}, {0}, {1}; cvt.u{2}.u64 {3}, {0};", wide,
                                     static_cast<std::int64_t>(result.sum->constant), bits, to));
      return true;
    }
    return (divides || (compares && bits == 64)) && add_narrower(one, sources);
  }

  /// An index has 64 bits, and seldom needs them.
  bool add_narrower(Instruction one, std::span<const KnownValue> sources) {
    // Extending the sign keeps the order of unsigned integers too.
    const bool compares = one.opcode() == "setp";
    const std::string type = compares ? "s64" : one.words.back();
    const Bounds narrow = compares ? Bounds{INT32_MIN, INT32_MAX} : Bounds{0, UINT32_MAX};
    if (!std::ranges::all_of(sources,
                             [&](const KnownValue& source) { return narrow.has(*source.as(type).bounds); }))
      return false;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      Operand& operand = one.operands[i + 1];
      if (const KnownValue value = sources[i].as(type); value.constant() != nullptr) {
        operand = {.kind = Operand::Kind::number, .number = static_cast<std::int64_t>(*value.constant())};
      } else if (bytes_of_type(type) == 8) {
        const std::string low = out_.add_register("b32");
        append(out_.instructions, code("cvt.u32.u64 {}, {};", low, std::exchange(operand.name, low)));
      }
    }
    one.words.back() = compares && one.words.back() == "s64" ? "s32" : "u32";
    const bool widens = !compares && bytes_of_type(type) == 8;
    const std::string low = widens ? out_.add_register("b32") : one.operands[0].name;
    const std::string to = std::exchange(one.operands[0].name, low);
    out_.instructions.push_back(std::move(one));
    if (widens) append(out_.instructions, code("cvt.u64.u32 {}, {};", to, low));
    return true;
  }

  Body& out_;
  const Redirect& redirect_;
};

/// For the first instruction of each loop that stays one, the registers that change in it, with their
/// origins.
using RolledLoops = std::map<std::size_t, std::map<std::string, std::uint64_t>>;

/// Writes each stretch of a body once for each time that it is reached, after all that lead to it.
class Walk {
 public:
  Walk(const Body& body, const Redirect& redirect, RolledLoops& rolled)
      : out(body),
        all_(body.instructions),
        labels_(body.labels()),
        ranks_(all_.size() + 1),
        folder_(out, redirect),
        rolled_(rolled) {
    out.instructions.clear();
    const Links next = successors_in(body);
    order_ = reverse_postorder(next);
    for (std::size_t rank = 0; rank < order_.size(); ++rank) ranks_[order_[rank]] = rank;
    for (const std::size_t from : order_) {
      for (const std::size_t to : next[from]) {
        if (ranks_[to] <= ranks_[from]) loops_.try_emplace(to);
      }
    }
  }

  Body out;

  /// False if it has learnt more of a loop, and so must start anew.
  bool run(const KnownRegisters& first) {
    pending_.emplace(0, Arrival{"$ls_first", first});
    while (!pending_.empty() && is_valid_) {
      auto next = pending_.extract(pending_.begin());
      write(order_[next.key()], std::move(next.mapped()));
    }
    out.instructions.push_back({{Body::label}, {{.name = end}}});
    return is_valid_;
  }

 private:
  static constexpr const char* end = "$ls_evaluated";

  struct Arrival {
    std::string label;
    KnownRegisters registers;
    bool is_a_repeat = false;
  };

  struct Loop {
    std::optional<Arrival> latest;
    std::size_t turns = 0, first_instruction = 0, first_redirected = 0;
  };

  void write(std::size_t at, Arrival arrival) {
    KnownRegisters& registers = arrival.registers;
    if (rolled_.contains(at)) {
      for (const auto& [name, origins] : rolled_[at])
        registers.set(name, {.origins = origins | registers.of(name).origins});
    }
    if (const auto loop = loops_.find(at); loop != loops_.end()) {
      if (!arrival.is_a_repeat) loop->second = {{}, 0, out.instructions.size(), folder_.redirected};
      loop->second.latest = arrival;
    }
    out.instructions.push_back({{Body::label}, {{.name = arrival.label}}});
    const auto jump = [&](std::size_t to) {
      out.instructions.push_back({{"bra"}, {{.name = label_for(at, to, std::move(registers))}}});
    };
    for (;; ++at) {
      const Instruction& one = all_[at];
      if (one.opcode() == "bra") {
        const KnownValue is_taken = one.guard.name.empty() ? KnownValue::of(1) : registers.of(one.guard);
        const std::size_t target = labels_.at(one.operands[0].name);
        if (is_taken.constant() != nullptr) return jump(*is_taken.constant() != 0 ? target : at + 1);
        KnownRegisters if_taken = registers;
        if_taken.assume(one.guard, true);
        out.instructions.push_back(
            {{"bra"}, {{.name = label_for(at, target, std::move(if_taken))}}, one.guard});
        registers.assume(one.guard, false);
        return jump(at + 1);
      }
      if (one.opcode() != Body::label && (one.opcode() != "pragma" || is_at_a_rolled_loop(at)))
        folder_.add(one, registers);
      if (at + 1 == all_.size() || all_[at + 1].opcode() == Body::label) return jump(at + 1);
    }
  }

  [[nodiscard]] bool is_at_a_rolled_loop(std::size_t pragma) const { return rolled_.contains(pragma - 1); }

  std::string label_for(std::size_t from, std::size_t to, KnownRegisters registers) {
    if (to == all_.size()) return end;
    const bool goes_back = ranks_[to] <= ranks_[from] && loops_.at(to).latest;
    if (goes_back && stays_a_loop(to, registers)) return loops_[to].latest->label;
    if (const auto waiting = pending_.find(ranks_[to]); waiting != pending_.end()) {
      waiting->second.registers.join(registers);
      return waiting->second.label;
    }
    return pending_
        .emplace(ranks_[to], Arrival{fmt::format("$ls_{}", labels_made_++), std::move(registers), goes_back})
        .first->second.label;
  }

  /// Unrolling pays if it turns the offsets of accesses into constants.
  bool stays_a_loop(std::size_t first, const KnownRegisters& registers) {
    constexpr std::size_t most_turns = 80, most_instructions = 200, most_with_accesses = 6000;
    Loop& loop = loops_[first];
    const auto changed = loop.latest->registers.changed_by(registers);
    if (changed.empty()) return loop.latest->registers.has_symbols_of(registers);
    if (!rolled_.contains(first) && ++loop.turns < most_turns &&
        out.instructions.size() - loop.first_instruction <
            (folder_.redirected > loop.first_redirected ? most_with_accesses : most_instructions))
      return false;
    for (const auto& [name, origins] : changed) rolled_[first][name] |= origins;
    is_valid_ = false;
    return true;
  }

  const Instructions& all_;
  std::unordered_map<std::string, std::size_t> labels_;
  std::vector<std::size_t> order_, ranks_;
  Folder folder_;
  RolledLoops& rolled_;
  std::map<std::size_t, Arrival> pending_;  ///< by rank
  std::map<std::size_t, Loop> loops_;       ///< by their first instruction
  std::size_t labels_made_ = 0;
  bool is_valid_ = true;
};

}  // namespace

Body evaluated(Body body, std::span<const Symbol> symbols, const Redirect& redirect) {
  // This turns their guards into branches.
  body.replace([](const Instruction& one) {
    return may_be_redirected(one) ? std::optional(Instructions{one}) : std::nullopt;
  });
  const KnownRegisters first(symbols);
  for (RolledLoops rolled;;) {
    Walk walk(body, redirect, rolled);
    if (!walk.run(first)) continue;
    walk.out.remove_dead_code();
    simplify_integers(walk.out, {});
    return std::move(walk.out);
  }
}

}  // namespace lockstep::ptx

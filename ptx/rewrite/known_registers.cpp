#include <lockstep/ptx/rewrite/known_registers.hpp>

namespace lockstep::ptx {
namespace {

Bounds overlap_of(const Bounds& a, const Bounds& b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

/// Of what is left, which may have a hole.
Bounds bounds_without(const Bounds& all, const Bounds& taken) {
  return {taken.has({all.low, all.low}) ? taken.high + 1 : all.low,
          taken.has({all.high, all.high}) ? taken.low - 1 : all.high};
}

}  // namespace

KnownRegisters::KnownRegisters(std::span<const Symbol> symbols) {
  for (const Symbol& symbol : symbols) {
    values_[symbol.name] = KnownValue::of({0, {{&symbol, 1}}});
    if (!symbol.is_pointer) symbols_[&symbol] = symbol.bounds;
  }
}

KnownValue KnownRegisters::as_set(const std::string& name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : KnownValue();
}

KnownValue KnownRegisters::of(const std::string& name) const {
  KnownValue value = as_set(name);
  if (const std::optional<Condition>& condition = value.condition) {
    const Bounds& bounds = symbols_.at(condition->symbol);
    if (condition->bounds.has(bounds) || overlap_of(bounds, condition->bounds).is_empty())
      return KnownValue::of(condition->bounds.has(bounds) != condition->is_negated ? 1 : 0);
  }
  for (const auto& [symbol, bounds] : symbols_) {
    if (bounds.low == bounds.high && value.sum && value.sum->factors.contains(symbol))
      value = KnownValue::of(value.sum->add({-bounds.low, {{symbol, 1}}}, -value.sum->factors[symbol]));
  }
  return value;
}

KnownValue KnownRegisters::of(const Operand& operand) const {
  if (operand.kind == Operand::Kind::number) return KnownValue::of(operand.number);
  KnownValue value = of(operand.name);
  for (const Operand& item : operand.items) value.origins |= of(item).origins;
  if (operand.is_negated)
    return value.constant() != nullptr ? KnownValue::of(1 - *value.constant()) : KnownValue();
  if (operand.number == 0) return value;
  static const Instruction add = instructions_of("add.s64 a, b, c;")[0];
  return result_of(add, std::array{value, KnownValue::of(operand.number)});
}

void KnownRegisters::set(const std::string& name, KnownValue value) {
  if (value == KnownValue()) return static_cast<void>(values_.erase(name));
  values_.insert_or_assign(name, std::move(value));
}

void KnownRegisters::assume(const Operand& guard, bool is_true) {
  const std::optional<Condition> condition = as_set(guard.name).condition;
  if (!condition) return;
  Bounds& bounds = symbols_.at(condition->symbol);
  const bool is_within = (is_true != guard.is_negated) != condition->is_negated;
  bounds = (is_within ? overlap_of : bounds_without)(bounds, condition->bounds);
}

void KnownRegisters::join(const KnownRegisters& other) {
  for (const auto& [name, value] : other.values_) {
    if (value.origins != 0) values_.try_emplace(name);
  }
  for (auto& [name, value] : values_) value = value.joined(other.as_set(name));
  std::erase_if(values_, [](const auto& one) { return one.second == KnownValue(); });
  for (auto& [symbol, bounds] : symbols_)
    bounds = {std::min(bounds.low, other.symbols_.at(symbol).low),
              std::max(bounds.high, other.symbols_.at(symbol).high)};
}

std::map<std::string, std::uint64_t> KnownRegisters::changed_by(const KnownRegisters& other) const {
  std::map<std::string, std::uint64_t> changed;
  for (const KnownRegisters* some : {this, &other}) {
    for (const auto& [name, value] : some->values_) {
      if (const KnownValue either = as_set(name).joined(other.as_set(name)); either != as_set(name))
        changed[name] = either.origins;
    }
  }
  return changed;
}

bool KnownRegisters::has_symbols_of(const KnownRegisters& other) const {
  return std::ranges::all_of(symbols_,
                             [&](const auto& one) { return one.second.has(other.symbols_.at(one.first)); });
}

}  // namespace lockstep::ptx

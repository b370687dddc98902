#include <numeric>

#include <lockstep/ptx/threads/value.hpp>

namespace lockstep::ptx {

Value Value::of(const Formula& formula, const Counts& counts) {
  const auto [least, greatest] = formula.range(counts);
  if (least == greatest) return {static_cast<std::uint64_t>(least)};
  return {std::make_shared<const Formula>(formula)};
}

Value Value::of(Lanes lanes) {
  if (std::ranges::adjacent_find(lanes, std::not_equal_to<>()) == lanes.end()) return {lanes.at(0)};
  return {std::make_shared<const Lanes>(std::move(lanes))};
}

bool Value::covers(const Value& other) const {
  if (cause() != nullptr && origin == mixed_origin) return true;
  if (origin != other.origin) return cause() != nullptr && origin == 0 && other.origin != mixed_origin;
  if (cause() != nullptr || what == other.what) return true;
  if (what.index() != other.what.index()) return false;
  return formula() != nullptr ? *formula() == *other.formula()
                              : lanes() != nullptr && *lanes() == *other.lanes();
}

void Value::join(const Value& other, Cause if_both_are_known) {
  if (covers(other)) return;
  if (cause() == nullptr) what = other.cause() != nullptr ? *other.cause() : if_both_are_known;
  if (origin != other.origin)
    origin = origin == mixed_origin || other.origin == mixed_origin ? mixed_origin : 0;
}

BoxLanes::BoxLanes(const Box& box, std::int64_t first)
    : size_(std::min(most, static_cast<std::int64_t>(box.size()) - first)) {
  std::array<int, most_variables> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int k) {
    return std::array{box.position[2].factors[k], box.position[1].factors[k], box.position[0].factors[k]};
  });
  std::int64_t stride = 1;
  for (const int k : order) {
    const std::int64_t count = box.counts[k];
    if (count == 1) continue;
    variables_[k].resize(size_);
    std::int64_t value = first / stride % count, left = stride - first % stride;
    for (std::uint64_t& lane : variables_[k]) {
      lane = value;
      if (--left > 0) continue;
      left = stride;
      value = value + 1 == count ? 0 : value + 1;
    }
    stride *= count;
  }
}

Lanes BoxLanes::values_of(const Formula& formula) const {
  Lanes values(size_, static_cast<std::uint64_t>(formula.constant));
  for (int k = 0; formula.is_linear() && k < most_variables; ++k) {
    const auto factor = static_cast<std::uint64_t>(formula.factors[k]);
    for (std::size_t i = 0; factor != 0 && i < variables_[k].size(); ++i)
      values[i] += factor * variables_[k][i];
  }
  for (std::size_t i = 0; !formula.is_linear() && i < size_; ++i) {
    Wide sum = formula.constant;
    for (int k = 0; k < most_variables; ++k)
      sum += variables_[k].empty() ? 0 : formula.factors[k] * variables_[k][i];
    values[i] = static_cast<std::uint64_t>(floor_of(sum, formula.divisor));
  }
  return values;
}

}  // namespace lockstep::ptx

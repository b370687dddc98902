#include <algorithm>
#include <cmath>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/run/early_state.hpp>

namespace lockstep {
namespace {

struct Sum {
  double value = 0, tolerance = 0;
};

/// Each array has its own, so that none drowns in a larger one.
std::vector<Sum> sums_of(const Fields& state) {
  constexpr std::size_t wanted_sums = 256;
  std::vector<Sum> sums;
  for (const Field& field : state) {
    const std::size_t first_sum = sums.size();
    const std::size_t count = std::clamp<std::size_t>(wanted_sums / state.size(), 1, field.row_values);
    const Tolerance tolerance = field.tolerance.value_or(Tolerance());
    sums.resize(first_sum + count);
    field.for_each_part([&](const Field& part, std::size_t index) {
      for (const double value : part.rows.at(0).values) {
        Sum& sum = sums[first_sum + index++ * count / field.row_values];
        if (!std::isfinite(value)) continue;
        sum.value += value;
        // The last term is for the rounding of the sum itself.
        sum.tolerance +=
            tolerance.absolute + tolerance.relative * std::abs(value) + 0x1p-52 * std::abs(sum.value);
      }
    });
  }
  return sums;
}

}  // namespace

EarlyState::EarlyState(std::int64_t step, const Fields& state) : step_(step), hash_(state_hash(state)) {
  if (!has_tolerance(state)) return;
  for (const Sum& sum : sums_of(state)) sums_.push_back(sum.value);
}

std::optional<EarlyState> EarlyState::read(const Hdf5File& file) {
  if (!file.has_attribute("early_hash")) return std::nullopt;
  EarlyState early;
  early.step_ = file.whole_attribute("early_step");
  early.hash_ = file.text_attribute("early_hash");
  std::istringstream sums(file.has_attribute("early_sums") ? file.text_attribute("early_sums") : "");
  for (double sum = 0; sums >> sum;) early.sums_.push_back(sum);
  return early;
}

void EarlyState::write(Hdf5File& file) const {
  file.set_attribute("early_step", step_);
  file.set_attribute("early_hash", hash_);
  if (has_sums()) file.set_attribute("early_sums", fmt::format("{}", fmt::join(sums_, " ")));
}

bool EarlyState::agrees_with(const Fields& state) const {
  if (!has_tolerance(state) || !has_sums()) return state_hash(state) == hash_;
  return std::ranges::equal(sums_, sums_of(state), [](double stored, const Sum& sum) {
    return std::abs(sum.value - stored) <= sum.tolerance;
  });
}

}  // namespace lockstep

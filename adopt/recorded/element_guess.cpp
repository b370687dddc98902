#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include <lockstep/adopt/recorded/element_guess.hpp>

namespace lockstep::record {
namespace {

/// Some of the words that are not 0.
std::vector<std::uint64_t> sample_of(std::span<const std::string_view> pieces) {
  constexpr std::size_t most_words = 4096;
  std::vector<std::uint64_t> words;
  for (const std::string_view piece : pieces) {
    const std::size_t stride = 8 * ((piece.size() / 8 * pieces.size() / most_words) | 1U);
    for (std::size_t at = 0; at < piece.size(); at += stride) {
      std::uint64_t word = 0;
      std::memcpy(&word, &piece[at], std::min(sizeof word, piece.size() - at));
      if (word != 0) words.push_back(word);
    }
  }
  return words;
}

/// The median size of `values`, if nearly all look like numbers that a program would compute.
template <class Real>
double scale_of(std::vector<double> values) {
  constexpr double smallest = sizeof(Real) == 4 ? 1e-37 : 1e-300, largest = sizeof(Real) == 4 ? 1e20 : 1e60;
  std::erase(values, 0.0);
  const std::size_t count = values.size();
  std::erase_if(values, [](double value) { return !(value > smallest && value < largest); });
  if (values.empty() || 50 * values.size() < 49 * count) return 0;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace

// Two floats also look like a double. But the halves of a double are not of a similar size.
ElementGuess::ElementGuess(std::span<const std::string_view> pieces, std::size_t bytes) {
  constexpr double most_binary_orders = 12;
  std::vector<double> floats, doubles;
  std::size_t similar = 0;
  for (const std::uint64_t word : sample_of(pieces)) {
    const auto [low, high] = std::bit_cast<std::array<float, 2>>(word);
    floats.insert(floats.end(), {std::abs(low), std::abs(high)});
    doubles.push_back(std::abs(std::bit_cast<double>(word)));
    if (high == 0 || std::abs(std::log2(std::abs(low / high))) < most_binary_orders) ++similar;
  }
  const bool may_be_doubles = bytes % 8 == 0 && 2 * similar < doubles.size();
  if (bytes % 4 == 0) scale = may_be_doubles ? scale_of<double>(doubles) : scale_of<float>(floats);
  if (scale > 0) type = {may_be_doubles ? Scalar::f64 : Scalar::f32, 1, false, false};
}

}  // namespace lockstep::record

#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/axes.hpp>

namespace lockstep {
namespace {

constexpr std::size_t most_points = 10'000;

/// At the commas that are outside brackets and quotes.
std::vector<std::string> split_values(const std::string& text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char c : text) {
    if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ',' && depth == 0) {
      values.emplace_back();
      continue;
    } else if (c == ' ') {
      continue;
    } else {
      depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    }
    values.back() += c;
  }
  return values;
}

}  // namespace

std::vector<std::string> AxisPoint::overrides(std::vector<std::string> base) const {
  for (const auto& [key, value] : settings) base.push_back(fmt::format("{}={}", key, value));
  return base;
}

std::string AxisPoint::label() const {
  std::string text;
  for (const auto& [key, value] : settings)
    text += fmt::format("{}{}:{}", text.empty() ? "" : "/", key, value);
  return text;
}

std::vector<AxisPoint> points_of(const std::vector<std::string>& axes) {
  std::vector<AxisPoint> points(1);
  for (const std::string& axis : axes) {
    const auto refuse = [&](const std::string& rule) {
      throw InputError(fmt::format("--axis {}: {}", axis, rule));
    };
    const std::size_t equals = axis.find('=');
    if (equals == std::string::npos || equals == 0) refuse("write it as section.key=a,b,c");
    const std::string key = axis.substr(0, equals);
    const std::vector<std::string> values = split_values(axis.substr(equals + 1));
    for (const auto& [earlier, value] : points[0].settings) {
      if (earlier == key) refuse("another axis has that key");
    }
    if (points.size() * values.size() > most_points)
      refuse(fmt::format("the axes make more than {} points", with_commas(most_points)));
    for (const std::string& value : values) {
      if (value.empty() || std::count(values.begin(), values.end(), value) > 1)
        refuse("each value must be there, and only once");
    }
    std::vector<AxisPoint> longer;
    for (const AxisPoint& point : points) {
      for (const std::string& value : values) longer.emplace_back(point).settings.emplace_back(key, value);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace lockstep

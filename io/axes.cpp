#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/axes.hpp>
#include <lockstep/io/limits.hpp>

namespace lockstep {
namespace {

bool is_punctuation(char c) { return std::string_view(",=[]{}").find(c) != std::string_view::npos; }

/// At the commas that are outside brackets and quotes. Spaces round a value are dropped, and so are those
/// next to punctuation in a list, so that "[1, 2]" and "[1,2]" name the same point.
std::vector<std::string> split_values(const std::string& text) {
  std::vector<std::string> values(1);
  std::string spaces;  // since the last character of the value
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    std::string& value = values.back();
    if (quote != 0) {
      value += c;
      if (c == '\\' && quote == '"' && at + 1 < text.size()) value += text[++at];
      if (c == quote) quote = 0;
    } else if (c == ' ') {
      spaces += c;
    } else if (c == ',' && depth == 0) {
      values.emplace_back();
    } else {
      const bool is_literal = value.empty() || depth > 0;  // and not the middle of a path
      if (!value.empty() && !(depth > 0 && (is_punctuation(c) || is_punctuation(value.back()))))
        value += spaces;
      spaces.clear();
      value += c;
      if (is_literal && (c == '"' || c == '\'')) quote = c;
      if (is_literal)
        depth +=
            static_cast<int>(c == '[' || c == '{') - static_cast<int>(depth > 0 && (c == ']' || c == '}'));
    }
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
      throw InputError(fmt::format("--axis {:.200}: {}", as_utf8(axis), rule));
    };
    const std::size_t equals = axis.find('=');
    if (equals == std::string::npos || equals == 0) refuse("write it as section.key=a,b,c");
    const std::string key = axis.substr(0, equals);
    const std::vector<std::string> values = split_values(axis.substr(equals + 1));
    for (const auto& [earlier, value] : points[0].settings) {
      if (trimmed(earlier) == trimmed(key)) refuse("another axis has that key");
    }
    if (points.size() * values.size() > limits::axis_points)
      refuse(fmt::format("the axes make more than {} points, which is the limit",
                         with_commas(limits::axis_points)));
    if (const std::set distinct(values.begin(), values.end());
        distinct.contains("") || distinct.size() < values.size())
      refuse("each value must be there, and only once");
    std::vector<AxisPoint> longer;
    for (const AxisPoint& point : points) {
      for (const std::string& value : values) longer.emplace_back(point).settings.emplace_back(key, value);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace lockstep

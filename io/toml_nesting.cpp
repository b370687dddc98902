#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/limits.hpp>
#include <lockstep/io/toml_nesting.hpp>

namespace lockstep {
namespace {

/// The last character of the string that starts at `first`, or the size of the text if it has no end.
std::size_t end_of_string(std::string_view text, std::size_t first) {
  const char quote = text[first];
  const std::string three(3, quote);
  const bool is_multiline = text.substr(first).starts_with(three);
  for (std::size_t at = first + (is_multiline ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!is_multiline && text[at] == quote) {
      return at;
    } else if (is_multiline && text.substr(at).starts_with(three)) {
      return std::min({text.find_first_not_of(quote, at), at + 5, text.size()}) - 1;  // two may be its own
    }
  }
  return text.size();
}

}  // namespace

void require_shallow_toml(std::string_view text, const std::string& origin) {
  std::size_t brackets = 0;
  std::size_t parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') at = end_of_string(text, at);
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '[' || c == '{') ++brackets;
    if ((c == ']' || c == '}') && brackets > 0) --brackets;
    if (c == '.') ++parts;
    if (c == ',' || c == '=' || c == '\n' || c == '/') parts = 1;  // a slash, for a path that is given bare
    if (std::max(brackets, parts) > limits::nesting)
      throw InputError(
          fmt::format("{} is nested deeper than the limit of {} levels", origin, limits::nesting));
  }
}

}  // namespace lockstep

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/json_nesting.hpp>
#include <lockstep/io/limits.hpp>

namespace lockstep {

// The parser's own callback knows the depth, but makes it take quadratic time for a list of objects.
void require_shallow_json(std::string_view text, const std::string& origin) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > limits::nesting) {
      throw InputError(
          fmt::format("{} is nested deeper than the limit of {} levels", origin, limits::nesting));
    }
  }
}

}  // namespace lockstep

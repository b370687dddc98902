#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/code/tokens.hpp>

namespace lockstep::ptx {
namespace {

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

/// One past the first `end` from `start` on, or the end of the text.
std::size_t past(std::string_view text, std::string_view end, std::size_t start) {
  const std::size_t found = text.find(end, start);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

}  // namespace

void Tokens::skip_space() {
  while (!rest_.empty()) {
    if (static_cast<unsigned char>(rest_[0]) <= ' ') {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("//") || rest_.starts_with("/*")) {
      rest_.remove_prefix(past(rest_, rest_[1] == '/' ? "\n" : "*/", 2));
    } else {
      return;
    }
  }
}

std::string_view Tokens::next() {
  skip_space();
  if (rest_.empty()) return {};
  std::size_t end = rest_[0] == '"' ? past(rest_, "\"", 1) : 1;
  // `.reg.b32` is two directives, but `add.s32` and `%tid.x` are one word each.
  while (is_in_word(rest_[0]) && end < rest_.size()) {
    if (rest_.substr(end).starts_with("::")) {
      end += 2;
    } else if (is_in_word(rest_[end]) && (rest_[end] != '.' || rest_[0] != '.')) {
      ++end;
    } else {
      break;
    }
  }
  const std::string_view token = rest_.substr(0, end);
  rest_.remove_prefix(end);
  return token;
}

bool Tokens::take(std::string_view token) {
  Tokens ahead = *this;
  if (ahead.next() != token) return false;
  *this = ahead;
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!take(token)) fail(fmt::format("'{}'", token));
}

std::int64_t Tokens::integer() {
  const bool is_negative = take("-");
  const std::optional<std::uint64_t> bits = bits_of(peek());
  if (!bits) fail("an integer");
  next();
  return static_cast<std::int64_t>(is_negative ? 0 - *bits : *bits);
}

std::string_view Tokens::rest_of_line() {
  const std::string_view line = rest_.substr(0, past(rest_, "\n", 0));
  rest_.remove_prefix(line.size());
  return line;
}

std::string_view Tokens::rest_of_block() {
  const std::string_view start = rest_;
  for (std::size_t depth = 1; depth > 0;) {
    const auto is_mark = [](char c) { return c == '{' || c == '}' || c == '"' || c == '/'; };
    rest_.remove_prefix(std::ranges::find_if(rest_, is_mark) - rest_.begin());
    const std::string_view token = next();
    if (token.empty()) fail("'}'");
    if (token == "{") ++depth;
    if (token == "}") --depth;
  }
  return start.substr(0, start.size() - rest_.size() - 1);
}

void Tokens::fail(const std::string& wanted) const {
  constexpr std::size_t shown = 30;
  Tokens ahead = *this;
  ahead.skip_space();
  throw NotSupported(fmt::format("its PTX cannot be read: {} is missing before \"{}\"", wanted,
                                 as_utf8(trimmed(ahead.rest_of_line().substr(0, shown)))));
}

std::optional<std::uint64_t> bits_of(std::string_view token) {
  if (token.ends_with('U')) token.remove_suffix(1);
  int base = token.size() > 1 && token[0] == '0' ? 8 : 10;
  if (base == 8 && std::string_view("xXfFdDbB").find(token[1]) != std::string_view::npos) {
    base = token[1] == 'b' || token[1] == 'B' ? 2 : 16;
    token.remove_prefix(2);
  }
  std::uint64_t bits = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), bits, base);
  return error == std::errc() && end == token.data() + token.size() ? std::optional(bits) : std::nullopt;
}

int bytes_of_type(std::string_view word) {
  if (word == "f16x2" || word == "bf16x2") return 4;
  if (word == "bf16") return 2;
  if (word.size() < 2 || std::string_view("bsuf").find(word[0]) == std::string_view::npos) return 0;
  for (const int bits : {8, 16, 32, 64, 128}) {
    if (word.substr(1) == std::to_string(bits)) return bits / 8;
  }
  return 0;
}

}  // namespace lockstep::ptx

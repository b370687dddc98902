#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

/// Levenshtein's distance, blind to case.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

bool is_among(char c, std::string_view these) { return these.find(c) != std::string_view::npos; }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

template <class Replace>
std::string rewritten(const std::string& text, Replace replace) {
  std::string result;
  for (const char c : text) result += replace(c);
  return result;
}

}  // namespace

std::string suggest(const std::string& word, const std::vector<std::string>& known) {
  const auto nearest = std::min_element(known.begin(), known.end(), [&](const auto& a, const auto& b) {
    return edit_distance(word, a) < edit_distance(word, b);
  });
  if (nearest != known.end() && edit_distance(word, *nearest) <= (word.size() + 1) / 2) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("known: {}", fmt::join(known, ", "));
}

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  const int sign = number < 0 ? 1 : 0;
  for (int at = static_cast<int>(digits.size()) - 3; at > sign; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

std::string counted(std::int64_t number, const std::string& noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string in_bytes(double bytes) {
  for (const char* unit : {"B", "kB", "MB", "GB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.1f} TB", bytes);
}

std::string figure(double value) {
  return value >= 99.95 && value < 1e18 ? with_commas(std::llround(value)) : fmt::format("{:.3g}", value);
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  return first == std::string_view::npos
             ? ""
             : std::string(text.substr(first, text.find_last_not_of(space) - first + 1));
}

std::string as_utf8(const std::string& text) {
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string xml_escaped(const std::string& text) {
  std::string valid = as_utf8(text);
  for (const char* forbidden : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = valid.find(forbidden, at)) != std::string::npos;)
      valid.replace(at, 3, "\uFFFD");
  }
  return rewritten(valid, [](char c) {
    if (is_among(c, "<>&\"'\t\n")) return fmt::format("&#{};", static_cast<int>(c));
    return std::string(1, is_control(c) ? '?' : c);  // XML has no way to write these
  });
}

std::string markdown_escaped(const std::string& text) {
  return rewritten(as_utf8(text), [](char c) {
    if (is_control(c)) return std::string(" ");
    return is_among(c, "\\`*_[]<>|&~#!$@") ? std::string{'\\', c} : std::string(1, c);
  });
}

std::string csv_field(const std::string& text) {
  std::string safe = !text.empty() && is_among(text[0], "=+-@\t\r") ? "'" + text : text;
  if (safe.find_first_of(",\"\r\n") == std::string::npos) return safe;
  return '"' + rewritten(safe, [](char c) { return std::string(c == '"' ? 2 : 1, c); }) + '"';
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || is_among(static_cast<char>(c), "_-+=.,/:");
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return text;
  return '\'' +
         rewritten(text, [](char c) { return c == '\'' ? std::string(R"('\'')") : std::string(1, c); }) +
         '\'';
}

}  // namespace lockstep

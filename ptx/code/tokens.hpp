#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::ptx {

/// The tokens of PTX text: words, strings and single marks. Comments are skipped.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  [[nodiscard]] std::string_view peek() const { return Tokens(*this).next(); }
  std::string_view next();
  [[nodiscard]] std::string_view rest() const { return rest_; }
  /// Takes the next token if it is this one.
  bool take(std::string_view token);
  /// Throws `NotSupported` unless it is.
  void expect(std::string_view token);
  /// Throws `NotSupported` unless the next token is an integer, perhaps with a minus before it.
  std::int64_t integer();
  /// For the directives that have no semicolon.
  std::string_view rest_of_line();
  /// After an opening brace: the text up to the brace that closes it, which is taken too.
  std::string_view rest_of_block();

  /// Throws `NotSupported`, with the text that follows.
  [[noreturn]] void fail(const std::string& wanted) const;

 private:
  void skip_space();

  std::string_view rest_;
};

/// The bits of an integer in any base, or of a float in hexadecimal.
std::optional<std::uint64_t> bits_of(std::string_view token);
/// Of a type such as "u32" or "f16x2"; 0 for any other word.
int bytes_of_type(std::string_view word);

}  // namespace lockstep::ptx

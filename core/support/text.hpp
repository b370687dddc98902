// Pieces of messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// "did you mean 'x'?" if one of `known` is close to `word`, and otherwise "known: a, b, c".
std::string suggest(const std::string& word, const std::vector<std::string>& known);

/// 50001 as "50,001".
std::string with_commas(std::int64_t number);

/// "1 mode", "36 modes".
std::string counted(std::int64_t number, const std::string& noun);

/// 5.76e7 as "57.6 MB".
std::string in_bytes(double bytes);

/// Three significant digits, or all that stand before the point.
std::string figure(double value);

/// Without the white space at its ends.
std::string trimmed(std::string_view text);

/// With U+FFFD for each byte that is not UTF-8, as a file's name may have.
std::string as_utf8(const std::string& text);

// These escape arbitrary text: for XML or HTML, for a cell of a Markdown table, for a field of CSV, and as
// one word of a shell command.
std::string xml_escaped(const std::string& text);
std::string markdown_escaped(const std::string& text);
/// A spreadsheet would run a field that starts like a formula, so such a one gets an apostrophe first.
std::string csv_field(const std::string& text);
std::string shell_word(const std::string& text);

}  // namespace lockstep

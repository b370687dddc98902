#include <algorithm>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_file.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/toml_nesting.hpp>

namespace lockstep {
namespace {

using Entries = std::map<std::string, CaseFile::Entry>;

/// Adds `node` and all under it. `file` is empty for an override, which has no line.
const CaseFile::Entry& flatten(const toml::node& node, const std::string& path, const std::string& file,
                               Entries& entries) {
  CaseFile::Entry entry{CaseFile::Other{}, "a date or time",
                        file.empty() ? "--set" : fmt::format("{}:{}", file, node.source().begin.line)};
  if (path.size() > limits::key_bytes)
    throw InputError(fmt::format("the key {:.40}... is longer than the limit of {} bytes ({})", as_utf8(path),
                                 with_commas(limits::key_bytes), entry.origin));
  if (const auto* table = node.as_table()) {
    for (const auto& [key, child] : *table) {
      // A quoted key with a dot in it keeps its quotes, so that it cannot be mistaken for a path.
      const std::string name(key.str());
      const bool bare = !name.empty() && name.find('.') == std::string::npos;
      flatten(child, (path.empty() ? "" : path + ".") + (bare ? name : toml_string(name)), file, entries);
    }
    entry.value = CaseFile::TableMark{};
    entry.text = "{...}";
  } else if (const auto* list = node.as_array()) {
    std::vector<std::string> items;
    for (const toml::node& item : *list) {
      items.push_back(flatten(item, fmt::format("{}.{}", path, items.size()), file, entries).text);
    }
    entry.value = CaseFile::List{items.size()};
    entry.text = fmt::format("[{}]", fmt::join(items, ", "));
  } else if (const auto* text = node.as_string()) {
    entry.value = text->get();
    entry.text = toml_string(text->get());
  } else if (const auto* whole = node.as_integer()) {
    entry.value = whole->get();
    entry.text = fmt::to_string(whole->get());
  } else if (const auto* real = node.as_floating_point()) {
    entry.value = real->get();
    entry.text = fmt::to_string(real->get());
  } else if (const auto* flag = node.as_boolean()) {
    entry.value = flag->get();
    entry.text = fmt::to_string(flag->get());
  }
  return entries[path] = std::move(entry);
}

std::optional<toml::table> parse_value(const std::string& value) {
  try {
    toml::table parsed = toml::parse("value = " + value);
    return parsed.size() == 1 ? std::optional(std::move(parsed)) : std::nullopt;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

/// TOML wants a digit on each side of a decimal point, so this writes ".3" as "0.3", and "5." as "5.0".
std::string with_zeros_at_points(const std::string& value) {
  const auto is_digit = [&](std::size_t at) {
    return at < value.size() && value[at] >= '0' && value[at] <= '9';
  };
  std::string padded;
  for (std::size_t at = 0; at < value.size(); ++at) {
    const bool before = at > 0 && is_digit(at - 1);
    const bool after = is_digit(at + 1);
    padded += value[at] != '.' || before == after ? std::string(1, value[at]) : before ? ".0" : "0.";
  }
  return padded;
}

/// Text that is not a TOML value is a string, since a shell strips the quotes from `--set key="all"`.
toml::table parse_override(const std::string& value) {
  if (auto parsed = parse_value(value)) return std::move(*parsed);
  if (value.find_first_of("\"'") == std::string::npos) {
    if (auto parsed = parse_value(with_zeros_at_points(value))) return std::move(*parsed);
  }
  return toml::table{{"value", value}};
}

bool is_index(const std::string& part) { return part.find_first_not_of("0123456789") == std::string::npos; }

}  // namespace

std::string toml_string(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(as_utf8(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

CaseFile::CaseFile(std::string_view text, std::string origin, std::filesystem::path folder)
    : origin_(std::move(origin)), folder_(std::move(folder)) {
  if (text.find('\0') != std::string::npos) {
    throw InputError(origin_ + " is UTF-16 or binary; a case file must be saved as UTF-8 text");
  }
  require_shallow_toml(text, origin_);
  try {
    flatten(toml::parse(text), "", origin_, entries_);
  } catch (const toml::parse_error& error) {
    throw InputError(
        fmt::format("not valid TOML: {} ({}:{})", error.description(), origin_, error.source().begin.line));
  }
}

CaseFile CaseFile::load(const std::filesystem::path& file) {
  return {read_text(file, limits::case_file_bytes), file.string(), file.parent_path()};
}

void CaseFile::set(const std::string& assignment) {
  const auto refuse = [&](const std::string& rule) {
    throw InputError(fmt::format("--set {}: {}", assignment, rule));
  };
  const std::size_t equals = assignment.find('=');
  const std::string path = trimmed(assignment.substr(0, equals));
  if (equals == std::string::npos || path.empty() || path.back() == '.')
    refuse("write it as section.key=value");

  require_shallow_toml(assignment.substr(0, equals), "a key of --set");
  require_shallow_toml(assignment.substr(equals + 1), "a value of --set");
  if (path.size() > limits::key_bytes)
    throw InputError(
        fmt::format("a key of --set is longer than the limit of {} bytes", with_commas(limits::key_bytes)));

  std::string parent;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '.');) {
    if (part.empty()) refuse("write it as section.key=value");
    const Entry missing =
        is_index(part) ? Entry{List{}, "[...]", "--set"} : Entry{TableMark{}, "{...}", "--set"};
    Entry& holder = entries_.try_emplace(parent, missing).first->second;
    if (auto* list = std::get_if<List>(&holder.value)) {
      if (part == std::to_string(list->size)) {
        ++list->size;
      } else if (!entries_.contains(fmt::format("{}.{}", parent, part))) {
        refuse(fmt::format("{} is a list, so an index from 0 to {} must follow it", parent, list->size));
      }
      holder.text = "[...]";
    } else if (!std::holds_alternative<TableMark>(holder.value)) {
      refuse(parent + " is a value, not a table");
    }
    parent += (parent.empty() ? "" : ".") + part;
  }
  erase(path);
  flatten(*parse_override(trimmed(assignment.substr(equals + 1))).get("value"), path, "", entries_);
}

void CaseFile::erase(const std::string& path) {
  entries_.erase(path);
  entries_.erase(entries_.lower_bound(path + "."), entries_.lower_bound(path + char{'.' + 1}));
}

std::string CaseFile::fingerprint() const {
  std::string text;
  for (const auto& [path, entry] : entries_) {
    const bool holder =
        std::holds_alternative<TableMark>(entry.value) || std::holds_alternative<List>(entry.value);
    if (!holder) text += fmt::format("{}={}\n", path, entry.text);
  }
  return sha256_of(text).substr(0, 16);
}

}  // namespace lockstep

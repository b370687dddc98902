// Case files: TOML with overrides from the command line, read through typed keys whose errors name the
// key, its value, the rule and the line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace lockstep {

class CaseFile {
 public:
  struct TableMark {};
  struct List {
    std::size_t size = 0;
  };
  /// A date, say: nothing reads one, but it must be refused by name.
  struct Other {};
  struct Entry {
    std::variant<std::int64_t, double, bool, std::string, TableMark, List, Other> value;
    std::string text;    ///< the value as TOML
    std::string origin;  ///< "case.toml:7" or "--set"
  };

  /// `origin` names the text in messages. Paths in it are relative to `folder`.
  CaseFile(std::string_view text, std::string origin, std::filesystem::path folder = {});
  static CaseFile load(const std::filesystem::path& file);

  /// Applies "section.key=value". Tables in a list go by index: "source.0.beta=2".
  void set(const std::string& assignment);
  /// Drops a key with all that is under it.
  void erase(const std::string& path);

  /// Every value, table and list by its dotted path.
  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// A hash of the keys and values, which layout and comments do not change.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::string origin_;
  std::filesystem::path folder_;
  std::map<std::string, Entry> entries_;
};

/// `text` as a TOML string.
std::string toml_string(const std::string& text);

}  // namespace lockstep

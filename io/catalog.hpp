// From a name on the command line to a workload.
#pragma once

#include <functional>
#include <string_view>

#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>

namespace lockstep {

/// A value of a case's `workload` key.
struct WorkloadKind {
  std::string name;
  /// Checks the case, and throws `InputError` for the first rule that it breaks. With several ranks, which it
  /// gets only if it `splits`, it makes this rank's share.
  std::function<std::unique_ptr<Workload>(const CaseFile&, const Ranks&)> make;
  bool splits = false;
};

/// A recording is a case of this workload, whose origin is the file.
inline constexpr const char* recording_workload = "recording";

/// A case that is compiled into the program.
struct BuiltInCase {
  enum class Use {
    by_default,  ///< verified and timed when no case is named
    listed,      ///< shown by `list`
    by_name,
  };

  std::string name;
  std::string text;  ///< TOML, whose first line is a comment that says what it is
  Use use = Use::by_default;

  [[nodiscard]] std::string summary() const { return text.substr(2, text.find('\n') - 2); }
};

/// The workloads and cases of a program. Of two with one name, the first counts.
struct Catalog {
  std::vector<WorkloadKind> workloads{};
  std::vector<BuiltInCase> cases{};
  std::string_view hashes{};  ///< a hash file for these cases; may be empty

  /// With several ranks, only those that split, unless none does.
  [[nodiscard]] std::vector<std::string> default_cases(const Ranks& ranks = Ranks::alone()) const;
  [[nodiscard]] std::vector<std::string> listed_cases() const;
  /// Null if there is none of that name.
  [[nodiscard]] const BuiltInCase* find(const std::string& name) const;

  /// `name` is a built-in case, or else a file. These throw `InputError` for the first rule that it breaks.
  [[nodiscard]] CaseFile open(const std::string& name, const std::vector<std::string>& overrides = {}) const;
  /// With several `ranks`, the workload is this rank's share.
  [[nodiscard]] NamedCase load(const std::string& name, const std::vector<std::string>& overrides = {},
                               const Ranks& ranks = Ranks::alone()) const;
  /// The same for a file that is open.
  [[nodiscard]] NamedCase make(const std::string& name, const CaseFile& file,
                               const Ranks& ranks = Ranks::alone()) const;
  /// Each of `names` at each point of the axes.
  [[nodiscard]] std::vector<NamedCase> load_all(const std::vector<std::string>& names,
                                                const std::vector<std::string>& overrides,
                                                const std::vector<std::string>& axes,
                                                const Ranks& ranks) const;
};

}  // namespace lockstep

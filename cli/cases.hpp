// From a name on the command line to a workload.
#pragma once

#include <lockstep/cli/cli.hpp>
#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>

namespace lockstep::cli {

/// Those that are verified and timed when none is named: the program's own, or else the benchmarks.
/// With several ranks, only those benchmarks that split.
std::vector<std::string> default_cases(const Program& program = {}, const Ranks& ranks = Ranks::alone());
/// The default cases, and the tutorials unless the program has cases of its own.
std::vector<std::string> built_in_cases(const Program& program = {});
/// The comment on the first line of a built-in case.
std::string built_in_summary(const std::string& name, const Program& program = {});

/// `name` is a built-in case, or else a file. These throw `InputError` for the first rule that it breaks.
CaseFile open_case(const std::string& name, const std::vector<std::string>& overrides,
                   const Program& program = {});
/// With several `ranks`, the workload is this rank's share.
NamedCase load_case(const std::string& name, const std::vector<std::string>& overrides = {},
                    const Program& program = {}, const Ranks& ranks = Ranks::alone());

/// One choice of a value on each axis.
struct Point {
  std::vector<std::pair<std::string, std::string>> settings{};

  /// `base`, then its own, as for --set.
  [[nodiscard]] std::vector<std::string> overrides(std::vector<std::string> base) const;
  /// "key:value/key:value"
  [[nodiscard]] std::string label() const;
};

/// Every combination of the axes, each "key=a,b,c"; the last varies fastest. With none, one empty point.
std::vector<Point> points_of(const std::vector<std::string>& axes);

}  // namespace lockstep::cli

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/axes.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/io/catalog.hpp>
#include <lockstep/io/file_kind.hpp>

namespace lockstep {
namespace {

const WorkloadKind& workload_of(const CaseFile& file, const std::vector<WorkloadKind>& workloads) {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const WorkloadKind& kind : workloads) names.push_back(kind.name);
  return workloads[CaseTable(file).choice("workload", names)];
}

std::string those_that_split(const std::vector<WorkloadKind>& workloads) {
  std::vector<std::string> names;
  for (const WorkloadKind& kind : workloads) {
    if (kind.splits) names.push_back(kind.name);
  }
  return names.empty() ? "no workload of this program can"
                       : fmt::format("only {} can", fmt::join(names, " and "));
}

}  // namespace

std::vector<std::string> Catalog::default_cases(const Ranks& ranks) const {
  std::vector<std::string> all;
  std::vector<std::string> split;
  for (const BuiltInCase& one : cases) {
    if (one.use != BuiltInCase::Use::by_default) continue;
    all.push_back(one.name);
    if (ranks.count() > 1 && workload_of(open(one.name), workloads).splits) split.push_back(one.name);
  }
  return split.empty() ? all : split;  // loading one that cannot be split says so
}

std::vector<std::string> Catalog::listed_cases() const {
  std::vector<std::string> names;
  for (const BuiltInCase& one : cases) {
    if (one.use != BuiltInCase::Use::by_name) names.push_back(one.name);
  }
  return names;
}

const BuiltInCase* Catalog::find(const std::string& name) const {
  const auto found =
      std::find_if(cases.begin(), cases.end(), [&](const BuiltInCase& one) { return one.name == name; });
  return found == cases.end() ? nullptr : &*found;
}

CaseFile Catalog::open(const std::string& name, const std::vector<std::string>& overrides) const {
  const BuiltInCase* built_in = find(name);
  std::error_code ignored;
  if (built_in == nullptr && !std::filesystem::exists(name, ignored) &&
      name.find_first_of("/.") == std::string::npos)
    throw InputError(
        fmt::format("'{}' is neither a file nor a built-in case; {}", name, suggest(name, listed_cases())));
  CaseFile file = built_in != nullptr  ? CaseFile(built_in->text, name)
                  : is_recording(name) ? CaseFile(fmt::format("workload = '{}'", recording_workload), name)
                                       : CaseFile::load(name);
  for (const std::string& assignment : overrides) file.set(assignment);
  return file;
}

NamedCase Catalog::load(const std::string& name, const std::vector<std::string>& overrides,
                        const Ranks& ranks) const {
  return make(name, open(name, overrides), ranks);
}

NamedCase Catalog::make(const std::string& name, const CaseFile& file, const Ranks& ranks) const {
  const WorkloadKind& kind = workload_of(file, workloads);
  if (ranks.count() > 1 && !kind.splits)
    throw InputError(fmt::format("{} cannot be split over {} ranks: {}, and it is {}", name, ranks.count(),
                                 those_that_split(workloads), kind.name));
  return {std::filesystem::path(name).stem(), kind.name, file.fingerprint(), kind.make(file, ranks)};
}

std::vector<NamedCase> Catalog::load_all(const std::vector<std::string>& names,
                                         const std::vector<std::string>& overrides,
                                         const std::vector<std::string>& axes, const Ranks& ranks) const {
  const std::vector<AxisPoint> points = points_of(axes);
  std::vector<NamedCase> loaded;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    for (const AxisPoint& point : points) {
      loaded.push_back(load(name, point.overrides(overrides), ranks));
      loaded.back().point = point.label();
    }
    if (!seen.insert(loaded.back().name).second)
      throw InputError(
          fmt::format("two cases are named '{}'; results are stored by name, so rename one of the files",
                      loaded.back().name));
  }
  return loaded;
}

}  // namespace lockstep

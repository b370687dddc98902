#include <algorithm>

#include <fmt/core.h>

#include <lockstep/cli/cases.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/resources.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/custom/workload.hpp>
#include <lockstep/solver/jacobi/workload.hpp>
#include <lockstep/solver/launch_cost/workload.hpp>
#include <lockstep/solver/mlp/workload.hpp>
#include <lockstep/solver/rk4/workload.hpp>
#include <lockstep/solver/sector_svd/workload.hpp>
#include <lockstep/solver/teukolsky/workload.hpp>

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

struct WorkloadKind {
  const char* name;
  std::unique_ptr<Workload> (*make)(const CaseFile&);
  std::unique_ptr<Workload> (*make_share)(const CaseFile&, const Ranks&) = nullptr;
};

constexpr std::array workloads{
    WorkloadKind{"teukolsky", teukolsky::make_workload, teukolsky::make_share},
    WorkloadKind{"jacobi", jacobi::make_workload, jacobi::make_share},
    WorkloadKind{"rk4", rk4::make_workload},
    WorkloadKind{"mlp", mlp::make_workload},
    WorkloadKind{"launch-cost", launch_cost::make_workload},
    WorkloadKind{"sector-svd", sector_svd::make_workload},
};

constexpr std::size_t most_points = 10'000;

std::vector<std::string> cases_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& [path, contents] : resources()) {
    if (fs::path(path).parent_path() == folder) names.push_back(fs::path(path).stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> built_in_text(const std::string& name, const Program& program) {
  for (const Definition& definition : program.definitions) {
    if (definition.name == name) return custom::default_case(definition);
  }
  for (const char* folder : {"cases/", "cases/physics/"}) {
    if (const auto found = resources().find(folder + name + ".toml"); found != resources().end())
      return std::string(found->second);
  }
  return std::nullopt;
}

/// The place of a case's workload among the program's own and then `workloads`, with all their names.
std::pair<std::size_t, std::vector<std::string>> kind_of(const CaseFile& file, const Program& program) {
  std::vector<std::string> kinds;
  kinds.reserve(program.definitions.size() + workloads.size());
  for (const Definition& definition : program.definitions) kinds.push_back(definition.name);
  for (const WorkloadKind& kind : workloads) kinds.emplace_back(kind.name);
  return {CaseTable(file).choice("workload", kinds), kinds};
}

/// At the commas that are outside brackets and quotes.
std::vector<std::string> split_values(const std::string& text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char c : text) {
    if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ',' && depth == 0) {
      values.emplace_back();
      continue;
    } else if (c == ' ') {
      continue;
    } else {
      depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    }
    values.back() += c;
  }
  return values;
}

}  // namespace

std::vector<std::string> default_cases(const Program& program, const Ranks& ranks) {
  std::vector<std::string> names;
  for (const Definition& definition : program.definitions) names.push_back(definition.name);
  if (!names.empty()) return names;
  names = cases_in("cases");
  std::erase_if(names, [&](const std::string& name) {
    return ranks.count() > 1 && workloads.at(kind_of(open_case(name, {}), {}).first).make_share == nullptr;
  });
  return names;
}

std::vector<std::string> built_in_cases(const Program& program) {
  std::vector<std::string> names = default_cases(program);
  if (!program.definitions.empty()) return names;
  for (const std::string& name : cases_in("cases/physics")) names.push_back(name);
  return names;
}

std::string built_in_summary(const std::string& name, const Program& program) {
  const std::string text = built_in_text(name, program).value();
  return text.substr(2, text.find('\n') - 2);
}

CaseFile open_case(const std::string& name, const std::vector<std::string>& overrides,
                   const Program& program) {
  const std::optional<std::string> text = built_in_text(name, program);
  std::error_code ignored;
  if (!text && !fs::exists(name, ignored) && name.find_first_of("/.") == std::string::npos)
    throw InputError(fmt::format("'{}' is neither a file nor a built-in case; {}", name,
                                 suggest(name, built_in_cases(program))));
  CaseFile file = text ? CaseFile(*text, name) : CaseFile::load(name);
  for (const std::string& assignment : overrides) file.set(assignment);
  return file;
}

NamedCase load_case(const std::string& name, const std::vector<std::string>& overrides,
                    const Program& program, const Ranks& ranks) {
  const CaseFile file = open_case(name, overrides, program);
  const auto [kind, kinds] = kind_of(file, program);
  const std::vector<Definition>& own = program.definitions;
  const WorkloadKind* built_in = kind < own.size() ? nullptr : &workloads.at(kind - own.size());
  NamedCase loaded{fs::path(name).stem(), kinds[kind], file.fingerprint(), nullptr};
  if (ranks.count() == 1) {
    loaded.workload = built_in != nullptr ? built_in->make(file) : custom::make_workload(own[kind], file);
  } else if (built_in != nullptr && built_in->make_share != nullptr) {
    loaded.workload = built_in->make_share(file, ranks);
  } else {
    throw InputError(
        fmt::format("{} cannot be split over {} ranks: only teukolsky and jacobi can, and it is {}", name,
                    ranks.count(), loaded.kind));
  }
  return loaded;
}

std::vector<std::string> Point::overrides(std::vector<std::string> base) const {
  for (const auto& [key, value] : settings) base.push_back(fmt::format("{}={}", key, value));
  return base;
}

std::string Point::label() const {
  std::string text;
  for (const auto& [key, value] : settings)
    text += fmt::format("{}{}:{}", text.empty() ? "" : "/", key, value);
  return text;
}

std::vector<Point> points_of(const std::vector<std::string>& axes) {
  std::vector<Point> points(1);
  for (const std::string& axis : axes) {
    const auto refuse = [&](const std::string& rule) {
      throw InputError(fmt::format("--axis {}: {}", axis, rule));
    };
    const std::size_t equals = axis.find('=');
    if (equals == std::string::npos || equals == 0) refuse("write it as section.key=a,b,c");
    const std::string key = axis.substr(0, equals);
    const std::vector<std::string> values = split_values(axis.substr(equals + 1));
    for (const auto& [earlier, value] : points[0].settings) {
      if (earlier == key) refuse("another axis has that key");
    }
    if (points.size() * values.size() > most_points)
      refuse(fmt::format("the axes make more than {} points", with_commas(most_points)));
    for (const std::string& value : values) {
      if (value.empty() || std::count(values.begin(), values.end(), value) > 1)
        refuse("each value must be there, and only once");
    }
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (const std::string& value : values) longer.emplace_back(point).settings.emplace_back(key, value);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace lockstep::cli

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/custom/workload.hpp>

namespace lockstep {
namespace {

constexpr std::int64_t most_steps = 1'000'000'000'000;

bool is_key(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace

double Settings::real(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& [key, value] : values_) known.push_back(key);
  throw InputError(fmt::format("the solver asks for '{}', which is not among its parameters; {}", name,
                               suggest(name, known)));
}

Op launch(std::string name, std::function<void(CUstream_st*)> enqueue, std::vector<Range> reads,
          std::vector<Range> writes) {
  return {std::move(name), Call({std::move(enqueue), nullptr}), std::move(reads), std::move(writes)};
}

void custom::check_definition(const Definition& definition) {
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw InputError(fmt::format("the definition of '{}' {}", definition.name, rule));
  };
  require(is_key(definition.name) && definition.name != "workload",
          "needs a name of letters, digits, '-' and '_', other than 'workload'");
  require(definition.build != nullptr, "has no build function");
  require(definition.steps > 0 && definition.verify_steps > 0, "needs steps and verify_steps above 0");
  std::set<std::string> names{"steps"};
  for (const Parameter& one : definition.parameters) {
    require(is_key(one.name) && names.insert(one.name).second,
            fmt::format("cannot have a parameter '{}': the name is taken, or is not a plain key", one.name));
    require(one.low <= one.fallback && one.fallback <= one.high,
            fmt::format("gives '{}' a default outside its limits", one.name));
  }
}

std::string custom::default_case(const Definition& definition) {
  return fmt::format("# Defined by this program\nworkload = \"{}\"\n", definition.name);
}

std::map<std::string, double> custom::read_values(const Definition& definition, const CaseFile& file) {
  std::vector<Parameter> parameters = definition.parameters;
  parameters.push_back(Parameter::whole("steps", definition.steps, 1, most_steps));
  std::vector<std::string> keys;
  keys.reserve(parameters.size());
  for (const Parameter& one : parameters) keys.push_back(one.name);
  const CaseTable root(file);
  root.allow({"workload", definition.name, "output"});
  const CaseTable table = root.table(definition.name);
  table.allow(keys);

  // Beyond 2^53 a double skips whole numbers.
  const auto whole = [](double value) {
    return static_cast<std::int64_t>(std::clamp(value, -0x1p53, 0x1p53));
  };
  std::map<std::string, double> values;
  for (const Parameter& one : parameters) {
    const double value =
        one.is_whole
            ? static_cast<double>(table.whole(one.name, whole(one.low), whole(one.high), whole(one.fallback)))
            : table.real(one.name, one.fallback);
    if (value < one.low || value > one.high)
      table.refuse(one.name, fmt::format("must be from {} to {}", one.low, one.high));
    values[one.name] = value;
  }
  return values;
}

Solver custom::build(const Definition& definition, const Settings& settings) {
  Solver solver = definition.build(settings);
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw InputError(fmt::format("the solver of '{}' {}", definition.name, rule));
  };
  require(!solver.state.empty(), "names no state, so there is nothing to compare");
  std::set<std::string> names;
  for (const StateArray& array : solver.state) {
    require(is_key(array.name) && names.insert(array.name).second,
            fmt::format("cannot call an array '{}': the name is taken, or is not a plain word", array.name));
    require(array.range.bytes > 0 && !array.range.buffer->is_scratch(),
            fmt::format("must give '{}' its first values, as it is part of the state", array.name));
    require(array.range.buffer->place() == settings.place(),
            fmt::format("must make '{}' at settings.place()", array.name));
  }
  const Segment all = merge({&solver.step, 1});
  require(!all.ops().empty(), "has no operation in its step");
  for (const Op& op : all.ops()) {
    const auto here = [&](const Range& range) { return range.buffer->place() == settings.place(); };
    require(std::all_of(op.reads.begin(), op.reads.end(), here) &&
                std::all_of(op.writes.begin(), op.writes.end(), here),
            fmt::format("must make the arrays of operation '{}' at settings.place()", op.name));
  }
  return solver;
}

}  // namespace lockstep

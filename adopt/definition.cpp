#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/adopt/derived_state.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/footprint.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>

namespace lockstep {
namespace {

constexpr std::int64_t most_steps = 1'000'000'000'000;

bool is_key(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

/// PyTorch has names such as "0.weight".
bool is_array_name(const std::string& name) {
  std::string key = "a" + name;
  std::replace(key.begin(), key.end(), '.', '_');
  return !name.empty() && name[0] != '.' && name[0] != '-' && is_key(key);
}

template <class Values>
const auto& value_of(const Values& values, const std::string& name, const char* kind) {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(values.size());
  for (const auto& [key, value] : values) known.push_back(key);
  throw InputError(fmt::format("the solver asks for '{}', which is not among its {}parameters{}", name, kind,
                               known.empty() ? "" : "; " + suggest(name, known)));
}

constexpr const char* tolerance_rule =
    "needs a tolerance above 0, whose relative part is below 1 and whose absolute part is finite";

bool is_sound(const std::optional<Tolerance>& tolerance) {
  return !tolerance || (tolerance->relative >= 0 && tolerance->relative < 1 && tolerance->absolute >= 0 &&
                        std::isfinite(tolerance->absolute) && tolerance->relative + tolerance->absolute > 0);
}

void require_of_solver(const Definition& definition, bool holds, const std::string& rule) {
  if (!holds) throw InputError(fmt::format("the solver of '{}' {}", definition.name, rule));
}

/// A kernel with footprints declares all that it reads, unless it is given this pointer. Of any other
/// operation nothing is known.
bool may_read(const Op& op, const std::int64_t* step_number) {
  if (std::holds_alternative<Copy>(op.what)) return false;
  const auto* kernel = std::get_if<Kernel>(&op.what);
  if (kernel == nullptr ||
      std::ranges::none_of(op.writes, [](const Range& one) { return one.footprint != nullptr; }))
    return true;
  const auto pointer = std::as_bytes(std::span(&step_number, 1));
  return std::search(kernel->args.begin(), kernel->args.end(), pointer.begin(), pointer.end()) !=
         kernel->args.end();
}

}  // namespace

double Settings::real(const std::string& name) const {
  if (name == "steps") *have_given_steps_ = true;
  return value_of(values_, name, texts_.contains(name) ? "numeric " : "");
}

const std::string& Settings::text(const std::string& name) const { return value_of(texts_, name, "string "); }

std::string Settings::to_toml() const {
  std::string lines;
  for (const auto& [key, value] : values_) lines += fmt::format("{} = {}\n", key, value);
  for (const auto& [key, value] : texts_) lines += fmt::format("{} = {}\n", key, toml_string(value));
  return lines;
}

std::vector<std::byte> FinalState::bytes_of(const std::string& name, const ElementType& type) const {
  std::vector<std::string> names;
  for (const Field& field : fields) {
    names.push_back(field.name);
    if (field.name != name) continue;
    if (field.type == type) return field.array();
    throw InputError(
        fmt::format("an accuracy check asks for '{}' in another type than the state gives it", name));
  }
  throw InputError(fmt::format("the state has no array '{}'; {}", name, suggest(name, names)));
}

bool Definition::has_tolerance() const {
  return tolerance || (adopted && std::ranges::any_of(adopted->state, [](const StateArray& array) {
                         return array.tolerance.has_value();
                       }));
}

Definition definition_of(Adopted adopted) {
  Definition definition{.name = adopted.name,
                        .parameters = adopted.parameters,
                        .steps = adopted.steps,
                        .verify_steps = adopted.verify_steps,
                        .device_only = true,
                        .tolerance = adopted.tolerance,
                        .accuracy = adopted.accuracy,
                        .period = adopted.period};
  definition.adopted = std::make_shared<const Adopted>(std::move(adopted));
  return definition;
}

Op launch(std::string name, std::function<void(CUstream_st*)> enqueue, std::vector<Range> reads,
          std::vector<Range> writes) {
  return {std::move(name), Call({std::move(enqueue), nullptr}), std::move(reads), std::move(writes)};
}

void adopt::check_definition(const Definition& definition) {
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw InputError(fmt::format("the definition of '{}' {}", definition.name, rule));
  };
  require(is_key(definition.name) && definition.name != "workload",
          "needs a name of letters, digits, '-' and '_', other than 'workload'");
  require(definition.build != nullptr || definition.adopted != nullptr, "has no build function");
  require(definition.steps > 0 && definition.verify_steps > 0, "needs steps and verify_steps above 0");
  require(definition.period >= 0 && definition.period <= most_steps, "needs a period above 0, or none");
  require(definition.period == 0 || !definition.adopted || !definition.adopted->varies,
          "cannot both vary and have a period");
  std::set<std::string> names{"steps"};
  for (const Parameter& one : definition.parameters) {
    require(is_key(one.name) && names.insert(one.name).second,
            fmt::format("cannot have a parameter '{}': the name is taken, or is not a plain key", one.name));
    require(one.low <= one.fallback && one.fallback <= one.high,
            fmt::format("gives '{}' a default outside its limits", one.name));
    require(one.choices.empty() || std::count(one.choices.begin(), one.choices.end(), one.text_fallback) > 0,
            fmt::format("gives '{}' a default that is not among its choices", one.name));
  }
  require(is_sound(definition.tolerance), tolerance_rule);
  for (const Accuracy& one : definition.accuracy) {
    require(!one.name.empty() && one.error != nullptr && std::isfinite(one.limit) && one.limit >= 0 &&
                one.steps >= 0,
            "needs a name, a function and a finite limit for each accuracy check");
  }
  require(!definition.adopted || definition.adopted->setup || definition.parameters.empty(),
          "has parameters, but no setup function to read them");
}

std::string adopt::default_case(const Definition& definition) {
  return fmt::format("# Defined by this program\nworkload = \"{}\"\n", definition.name);
}

Settings adopt::read_settings(const Definition& definition, const CaseFile& file) {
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
  std::map<std::string, std::string> texts;
  for (const Parameter& one : parameters) {
    if (one.text_fallback) {
      texts[one.name] = !table.has(one.name)  ? *one.text_fallback
                        : one.choices.empty() ? table.text(one.name)
                                              : one.choices.at(table.choice(one.name, one.choices));
      continue;
    }
    const double value =
        one.is_whole
            ? static_cast<double>(table.whole(one.name, whole(one.low), whole(one.high), whole(one.fallback)))
            : table.real(one.name, one.fallback);
    if (value < one.low || value > one.high)
      table.refuse(one.name, fmt::format("must be from {} to {}", one.low, one.high));
    values[one.name] = value;
  }
  return {Place::device, std::move(values), std::move(texts)};
}

void adopt::check_state(const Definition& definition, const Solver& solver, Place place) {
  const auto require = [&](bool holds, const std::string& rule) {
    require_of_solver(definition, holds, rule);
  };
  const auto require_usable = [&](const Range& range, const std::string& what) {
    require(range.buffer != nullptr && range.bytes > 0 && range.bytes <= range.buffer->bytes(),
            fmt::format("has no element in {}", what));
    require(range.buffer->place() == place,
            fmt::format("must make {} at settings.place(){}", what,
                        range.buffer->is_borrowed()
                            ? "; pass an Array, or to borrow device memory, set device_only"
                            : ""));
    if (!range.buffer->is_borrowed()) return;
    const auto fault = place == Place::device    ? device_memory::why_unusable(range)
                       : range.data() == nullptr ? std::optional<std::string>("is a null pointer")
                                                 : std::nullopt;
    require(!fault, fmt::format("borrows {}, which {}", what, fault.value_or("")));
  };
  require(!solver.state.empty() || (definition.adopted && !definition.adopted->framework),
          "names no state, and writes no array that has first values, so there is nothing to compare");
  std::set<std::string> names;
  for (const StateArray& array : solver.state) {
    require(is_array_name(array.name) && names.insert(array.name).second,
            fmt::format("cannot call an array '{}': the name is taken, or is not a plain word", array.name));
    require(array.range.buffer != nullptr && !array.range.buffer->is_scratch(),
            fmt::format("must give '{}' its first values, as it is part of the state", array.name));
    require_usable(array.range, "'" + array.name + "'");
    require(is_sound(array.tolerance), fmt::format("{}, for '{}'", tolerance_rule, array.name));
    require(!array.tolerance || definition.has_tolerance(),
            fmt::format("gives '{}' a tolerance only in its setup or build, so it needs .tolerance too",
                        array.name));
  }
  if (solver.stop) require_usable(solver.stop->value, "the value of its stop condition");
  if (solver.step_number.range().buffer) require_usable(solver.step_number.range(), "its step number");
}

Solver adopt::solver_of(const Definition& definition, const Adopted& program) {
  require_of_solver(definition, program.step != nullptr, "has no step");
  Solver solver{{}, program.state, program.stop};
  if (program.step_number != nullptr)
    solver.step_number = Array<std::int64_t>::borrowed(Place::device, program.step_number, 1);
  check_state(definition, solver, Place::device);
  for (const StateArray& array : solver.state)
    require_of_solver(definition, array.range.buffer->is_borrowed(), "must name its state with borrow");
  return solver;
}

Solver adopt::build(const Definition& definition, const Settings& settings, OdeintTimes* times) {
  ArrayLog log;
  if (times != nullptr && times->shift != 0) log.times = {times->shift, 0, times->clock_offsets};
  Solver solver = definition.build(settings);
  solver.arrays = std::move(log.buffers);
  if (times != nullptr) *times = log.times;
  const auto require = [&](bool holds, const std::string& rule) {
    require_of_solver(definition, holds, rule);
  };
  require(!log.has_multistep_history,
          "uses a multistep method, whose history Odeint rotates on the host, so a recorded step would give "
          "other numbers; use euler, runge_kutta4, runge_kutta4_classic, runge_kutta_cash_karp54, "
          "runge_kutta_dopri5 or velocity_verlet");
  if (solver.state.empty()) solver.state = derived_state(solver);
  check_state(definition, solver, settings.place());
  const Segment all = merge({&solver.step, 1});
  require(!all.ops().empty(), "has no operation in its step");
  for (const Op& op : all.ops()) {
    const auto here = [&](const Range& range) { return range.buffer->place() == settings.place(); };
    require(std::all_of(op.reads.begin(), op.reads.end(), here) &&
                std::all_of(op.writes.begin(), op.writes.end(), here),
            fmt::format("must make the arrays of operation '{}' at settings.place()", op.name));
  }
  for (const std::shared_ptr<Buffer>& clock : log.clocks_read) {
    const auto ticks = [&](const Op& op) { return std::ranges::count(op.writes, clock, &Range::buffer) > 0; };
    require(std::ranges::any_of(all.ops(), ticks),
            "reads a Clock that never moves; add clock.tick() to its step");
  }
  std::vector<Range> kept{solver.step_number.range()};  // the state is never scratch
  if (solver.stop) kept.push_back(solver.stop->value);
  mark_temporaries(solver.step, kept);
  if (solver.step_number.size() == 0) return solver;

  // Those that may read the step number come before the count.
  for (Segment& segment : solver.step) {
    std::vector<Op> ops = segment.ops();
    for (Op& op : ops) {
      if (may_read(op, solver.step_number.data())) op.reads.push_back(solver.step_number.range(0, 1));
    }
    const bool counts = &segment == &solver.step.back() && !segment.has_explicit_edges();
    if (counts) ops.push_back(count_step(solver.step_number));
    segment = segment.with_ops(std::move(ops));
  }
  if (solver.step.back().has_explicit_edges())
    solver.step.emplace_back("count", std::vector{count_step(solver.step_number)});
  return solver;
}

}  // namespace lockstep

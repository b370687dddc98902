#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/io/output_schedule.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>
#include <lockstep/solver/teukolsky/physics/case.hpp>

namespace lockstep::teukolsky {
namespace {

constexpr std::int64_t most_points = 1'000'000'000;
constexpr std::int64_t most_steps = 1'000'000'000'000;
/// Lengths stay where their fourth powers neither overflow nor vanish.
constexpr double smallest_length = 1e-30;
constexpr double largest_length = 1e30;

const std::vector<std::string> direction_names{"ingoing", "outgoing", "static"};
const std::vector<std::string> source_names{"power-law", "pulse"};
const std::vector<std::string> mode_set_names{"reachable", "all"};

double read_length(const CaseTable& table, const std::string& key) {
  const double value = table.positive(key);
  if (value < smallest_length || value > largest_length) {
    table.refuse(key, fmt::format("must be from {} to {}", smallest_length, largest_length));
  }
  return value;
}

Equation read_equation(const CaseTable& table) {
  table.allow({"spin_weight", "l_max", "mass", "a", "lambda", "ko_epsilon", "modes"});
  Equation e;
  e.spin_weight = static_cast<int>(table.whole("spin_weight", -2, 2));
  e.l_max = static_cast<int>(table.whole("l_max", 0, largest_l_max));
  if (e.l_max < std::abs(e.spin_weight)) {
    table.refuse("l_max", fmt::format("must be at least the size of {}", table.show("spin_weight")));
  }
  e.mass = read_length(table, "mass");
  e.a = table.real("a");
  if (std::abs(e.a) >= e.mass) table.refuse("a", fmt::format("must be below {} in size", table.show("mass")));
  e.lambda = table.real("lambda", 0.0);
  if (e.cubic() && e.spin_weight != 0) {
    table.refuse("lambda", fmt::format("needs spin weight 0, but {}", table.show("spin_weight")));
  }
  e.ko_epsilon = table.real("ko_epsilon", 0.0);
  if (e.ko_epsilon < 0) table.refuse("ko_epsilon", "must not be negative");
  e.all_modes = table.choice("modes", mode_set_names, 0) == 1;
  return e;
}

Grid read_grid(const CaseTable& table) {
  table.allow({"r_star_min", "r_star_max", "points"});
  const Grid grid{table.real("r_star_min"), table.real("r_star_max"),
                  static_cast<int>(table.whole("points", 5, most_points))};
  for (const char* end : {"r_star_min", "r_star_max"}) {
    if (std::abs(table.real(end)) > largest_length)
      table.refuse(end, fmt::format("must be at most {} in size", largest_length));
  }
  if (grid.r_star_max <= grid.r_star_min)
    table.refuse("r_star_max", "must be above " + table.show("r_star_min"));
  const double resolution = 0x1p-50 * std::max(std::abs(grid.r_star_min), std::abs(grid.r_star_max));
  if (grid.spacing() < std::max(resolution, smallest_length)) {
    table.refuse("points", "leaves a spacing that double precision cannot resolve");
  }
  return grid;
}

std::int64_t read_steps(const CaseTable& table, double dt) {
  if (table.has("steps") && table.has("t_end")) {
    table.refuse("t_end",
                 fmt::format("cannot be combined with {}; give one of the two", table.show("steps")));
  }
  if (table.has("steps")) return table.whole("steps", 1, most_steps);
  if (!table.has("t_end")) table.refuse("time.steps or time.t_end is missing");
  // The run reaches t_end: a quotient that is whole but for rounding counts as whole, and any other goes up.
  const double steps = std::ceil(table.positive("t_end") / dt * (1 - 0x1p-48));
  if (!(steps <= static_cast<double>(most_steps)))
    table.refuse("t_end", fmt::format("takes more than {} steps", most_steps));
  return std::max<std::int64_t>(static_cast<std::int64_t>(steps), 1);
}

Mode read_mode(const CaseTable& table, const Equation& equation) {
  constexpr int any = std::numeric_limits<int>::max();
  const Mode mode{static_cast<int>(table.whole("l", -any, any)),
                  static_cast<int>(table.whole("m", -any, any))};
  if (mode.l < std::abs(equation.spin_weight) || mode.l > equation.l_max) {
    table.refuse(
        "l", fmt::format("names no mode: l must be from |equation.spin_weight| = {} to equation.l_max = {}",
                         std::abs(equation.spin_weight), equation.l_max));
  }
  if (std::abs(mode.m) > mode.l) table.refuse("m", "names no mode: |m| must be at most " + table.show("l"));
  return mode;
}

Gaussian read_gaussian(const CaseTable& table, const Equation& equation) {
  table.allow({"l", "m", "center", "width", "amplitude", "direction"});
  return {read_mode(table, equation), table.real("center"), read_length(table, "width"),
          table.real("amplitude", 1.0),
          static_cast<Gaussian::Direction>(table.choice("direction", direction_names))};
}

Source read_source(const CaseTable& table, const Equation& equation, const Grid& grid) {
  table.allow(
      {"kind", "l", "m", "amplitude", "width", "beta", "delay", "r_star_from", "t_center", "r_center"});
  Source source{static_cast<Source::Kind>(table.choice("kind", source_names)), read_mode(table, equation),
                table.real("amplitude", 1.0), read_length(table, "width")};
  const auto forbid = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (table.has(key)) table.refuse(key, "does not belong to a source with " + table.show("kind"));
    }
  };
  if (source.kind == Source::Kind::power_law) {
    forbid({"t_center", "r_center"});
    source.beta = table.real("beta");
    source.delay = table.real("delay", 0.0);
    source.r_star_from = table.real("r_star_from", grid.r_star_min);
  } else {
    forbid({"beta", "delay", "r_star_from"});
    source.t_center = table.real("t_center");
    source.r_center = table.real("r_center");
  }
  return source;
}

Output read_output(const CaseTable& table, const Grid& grid) {
  const OutputSchedule schedule = read_schedule(table, {"probes", "probe_every"});
  Output output{.snapshot_every = schedule.snapshot_every, .checkpoint_every = schedule.checkpoint_every};
  for (const std::string& key : table.items("probes")) {
    output.probes.push_back(table.real(key));
    if (output.probes.back() < grid.r_star_min || output.probes.back() > grid.r_star_max) {
      table.refuse(
          key, fmt::format("is off the grid, which runs from {} to {}", grid.r_star_min, grid.r_star_max));
    }
  }
  output.probe_every = table.whole("probe_every", 1, most_steps, 1);
  return output;
}

void read_data(const CaseTable& root, Case& spec) {
  for (const std::string& key : root.items("initial"))
    spec.initial.push_back(read_gaussian(root.table(key), spec.equation));
  for (const std::string& key : root.items("source")) {
    spec.sources.push_back(read_source(root.table(key), spec.equation, spec.grid));
  }
  if (root.has("seed")) spec.seed = root.whole("seed", 0, std::numeric_limits<std::int64_t>::max());
  if (root.has("initial_state")) {
    if (!spec.initial.empty())
      root.refuse("initial_state", "cannot be combined with [[initial]]; give one of the two");
    spec.initial_state = std::filesystem::absolute(root.file_path("initial_state"));
    try {
      open_initial_state(spec);
    } catch (const InputError& error) {
      root.refuse("initial_state", fmt::format("cannot be used: {}", error.what()));
    }
  }
  if (spec.initial.empty() && spec.sources.empty() && !spec.seed && !spec.initial_state) {
    root.refuse("the field would stay zero: give [[initial]], [[source]], seed or initial_state");
  }
}

}  // namespace

std::string Mode::label() const { return fmt::format("(l, m) = ({}, {})", l, m); }

Mode Mode::at(int index) {
  const int l = static_cast<int>(std::sqrt(index));
  return {l, index - l * l - l};
}

int Grid::nearest(double position) const {
  return std::clamp(static_cast<int>(std::lround((position - r_star_min) / spacing())), 0, points - 1);
}

Case read_case(const CaseFile& file) {
  const CaseTable root(file);
  root.allow(
      {"workload", "equation", "grid", "time", "initial", "initial_state", "seed", "source", "output"});
  Case spec;
  spec.equation = read_equation(root.table("equation"));
  spec.grid = read_grid(root.table("grid"));
  const CaseTable time = root.table("time");
  time.allow({"dt", "steps", "t_end", "tolerance"});
  spec.dt = time.positive("dt");
  spec.steps = read_steps(time, spec.dt);
  if (time.has("tolerance")) spec.tolerance = time.positive("tolerance");
  if (spec.tolerance && *spec.tolerance < 1e-15)
    time.refuse("tolerance", "must be at least 1e-15, or rounding alone exceeds it");
  if (spec.tolerance && time.has("t_end")) {
    spec.t_end = time.positive("t_end");
    spec.steps = most_steps;
  }
  spec.output = read_output(root.table("output"), spec.grid);
  read_data(root, spec);
  return spec;
}

std::string to_toml(const Case& spec) {
  std::string text = "workload = \"teukolsky\"\n";
  const auto line = [&](const char* key, const auto& value) { text += fmt::format("{} = {}\n", key, value); };
  const auto name = [&](const char* key, const auto& names, auto which) {
    line(key, toml_string(names.at(static_cast<std::size_t>(which))));
  };
  if (spec.seed) line("seed", *spec.seed);
  if (spec.initial_state) line("initial_state", toml_string(spec.initial_state->string()));
  text += "\n[equation]\n";
  line("spin_weight", spec.equation.spin_weight);
  line("l_max", spec.equation.l_max);
  line("mass", spec.equation.mass);
  line("a", spec.equation.a);
  line("lambda", spec.equation.lambda);
  line("ko_epsilon", spec.equation.ko_epsilon);
  name("modes", mode_set_names, spec.equation.all_modes);
  text += "\n[grid]\n";
  line("r_star_min", spec.grid.r_star_min);
  line("r_star_max", spec.grid.r_star_max);
  line("points", spec.grid.points);
  text += "\n[time]\n";
  line("dt", spec.dt);
  if (spec.tolerance) line("tolerance", *spec.tolerance);
  if (spec.t_end) {
    line("t_end", *spec.t_end);
  } else {
    line("steps", spec.steps);
  }
  const auto term = [&](const char* table, const auto& item) {
    text += fmt::format("\n[[{}]]\n", table);
    line("l", item.mode.l);
    line("m", item.mode.m);
    line("amplitude", item.amplitude);
    line("width", item.width);
  };
  for (const Gaussian& gaussian : spec.initial) {
    term("initial", gaussian);
    line("center", gaussian.center);
    name("direction", direction_names, gaussian.direction);
  }
  for (const Source& source : spec.sources) {
    term("source", source);
    name("kind", source_names, source.kind);
    if (source.kind == Source::Kind::power_law) {
      line("beta", source.beta);
      line("delay", source.delay);
      line("r_star_from", source.r_star_from);
    } else {
      line("t_center", source.t_center);
      line("r_center", source.r_center);
    }
  }
  text += fmt::format("\n[output]\nprobes = [{}]\n", fmt::join(spec.output.probes, ", "));
  line("probe_every", spec.output.probe_every);
  line("snapshot_every", spec.output.snapshot_every);
  line("checkpoint_every", spec.output.checkpoint_every);
  return text;
}

}  // namespace lockstep::teukolsky

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/solver/teukolsky/physics/case_keys.hpp>

namespace lockstep::teukolsky {
namespace {

const std::vector<std::string> direction_names{"ingoing", "outgoing", "static"};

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

Gaussian read_gaussian(const CaseTable& table, const Equation& equation) {
  table.allow({"l", "m", "center", "width", "amplitude", "direction"});
  return {read_mode(table, equation), table.real("center"), read_length(table, "width"),
          table.real("amplitude", 1.0),
          static_cast<Gaussian::Direction>(table.choice("direction", direction_names))};
}

double read_probe(const CaseTable& table, const std::string& key, const Grid& grid) {
  const double r_star = table.real(key);
  if (r_star < grid.r_star_min || r_star > grid.r_star_max) {
    table.refuse(key,
                 fmt::format("is off the grid, which runs from {} to {}", grid.r_star_min, grid.r_star_max));
  }
  return r_star;
}

void read_data(const CaseTable& root, Case& spec) {
  for (const std::string& key : root.items("initial"))
    spec.initial.push_back(read_gaussian(root.table(key), spec.equation));
  for (const std::string& key : root.items("source"))
    spec.sources.push_back(read_source(root.table(key), spec.equation, spec.grid.r_star_min));
  spec.seed = read_seed(root);
  spec.initial_state = read_initial_state(root, spec.equation, spec.grid.points);
  require_data(root);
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
  root.table("equation").allow({"spin_weight", "l_max", "mass", "a", "lambda", "ko_epsilon", "modes"});
  spec.equation = read_equation(root.table("equation"));
  spec.grid = read_grid(root.table("grid"));
  const CaseTable time = root.table("time");
  time.allow({"dt", "steps", "t_end", "tolerance"});
  spec.dt = time.positive("dt");
  if (time.has("tolerance")) spec.tolerance = time.positive("tolerance");
  if (spec.tolerance && *spec.tolerance < 1e-15)
    time.refuse("tolerance", "must be at least 1e-15, or rounding alone exceeds it");
  if (spec.tolerance && time.has("t_end") && !time.has("steps")) spec.t_end = time.positive("t_end");
  spec.steps = spec.t_end ? most_steps : read_steps(time, spec.dt);
  const CaseTable output = root.table("output");
  spec.output =
      read_output(output, [&](const std::string& key) { return read_probe(output, key, spec.grid); });
  read_data(root, spec);
  return spec;
}

std::string to_toml(const Case& spec) {
  CaseText out("teukolsky", spec.seed, spec.initial_state);
  out.equation(spec.equation, true);
  out.table("[grid]");
  out.number("r_star_min", spec.grid.r_star_min);
  out.number("r_star_max", spec.grid.r_star_max);
  out.number("points", spec.grid.points);
  out.table("[time]");
  out.number("dt", spec.dt);
  if (spec.tolerance) out.number("tolerance", *spec.tolerance);
  if (spec.t_end) {
    out.number("t_end", *spec.t_end);
  } else {
    out.number("steps", spec.steps);
  }
  for (const Gaussian& gaussian : spec.initial) {
    out.term("[[initial]]", gaussian.mode, gaussian.amplitude, gaussian.width);
    out.number("center", gaussian.center);
    out.word("direction", direction_names.at(static_cast<std::size_t>(gaussian.direction)));
  }
  return out.finish(spec.sources, spec.output);
}

}  // namespace lockstep::teukolsky

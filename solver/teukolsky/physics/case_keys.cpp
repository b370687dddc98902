#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/limits.hpp>
#include <lockstep/io/output_schedule.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>
#include <lockstep/solver/teukolsky/physics/case_keys.hpp>

namespace lockstep::teukolsky {
namespace {

const std::vector<std::string> source_names{"power-law", "pulse"};
const std::vector<std::string> mode_set_names{"reachable", "all"};

}  // namespace

double read_length(const CaseTable& table, const std::string& key) {
  const double value = table.positive(key);
  if (value < smallest_length || value > largest_length) {
    table.refuse(key, fmt::format("must be from {} to {}", smallest_length, largest_length));
  }
  return value;
}

Equation read_equation(const CaseTable& table) {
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
    table.refuse("t_end", fmt::format("takes more than {} steps of time.dt = {}", most_steps, dt));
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

Source read_source(const CaseTable& table, const Equation& equation, double r_star_min) {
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
    source.r_star_from = table.real("r_star_from", r_star_min);
  } else {
    forbid({"beta", "delay", "r_star_from"});
    source.t_center = table.real("t_center");
    source.r_center = table.real("r_center");
  }
  return source;
}

Output read_output(const CaseTable& table, const std::function<double(const std::string& key)>& read_probe) {
  const OutputSchedule schedule = read_schedule(table, {"probes", "probe_every"});
  Output output{.snapshot_every = schedule.snapshot_every, .checkpoint_every = schedule.checkpoint_every};
  for (const std::string& key : table.items("probes")) output.probes.push_back(read_probe(key));
  output.probe_every = table.whole("probe_every", 1, most_steps, 1);
  return output;
}

std::optional<std::int64_t> read_seed(const CaseTable& root) {
  if (!root.has("seed")) return std::nullopt;
  return root.whole("seed", 0, std::numeric_limits<std::int64_t>::max());
}

std::optional<std::filesystem::path> read_initial_state(const CaseTable& root, const Equation& equation,
                                                        int points) {
  if (!root.has("initial_state")) return std::nullopt;
  if (!root.items("initial").empty())
    root.refuse("initial_state", "cannot be combined with [[initial]]; give one of the two");
  std::filesystem::path file = std::filesystem::absolute(root.file_path("initial_state"));
  try {
    open_initial_state(file, equation, points);
  } catch (const InputError& error) {
    root.refuse("initial_state", fmt::format("cannot be used: {}", error.what()));
  }
  return file;
}

void require_data(const CaseTable& root) {
  if (root.items("initial").empty() && root.items("source").empty() && !root.has("seed") &&
      !root.has("initial_state"))
    root.refuse("the field would stay zero: give [[initial]], [[source]], seed or initial_state");
}

void require_few_sources(const std::vector<Source>& sources, const CaseFile& file) {
  if (sources.size() > limits::sources)
    throw InputError(fmt::format("the case has {}, and the limit is {} ({})",
                                 counted(std::ssize(sources), "source"), with_commas(limits::sources),
                                 file.origin()));
}

CaseText::CaseText(const std::string& workload, std::optional<std::int64_t> seed,
                   const std::optional<std::filesystem::path>& initial_state) {
  word("workload", workload);
  if (seed) number("seed", *seed);
  if (initial_state) word("initial_state", initial_state->string());
}

void CaseText::equation(const Equation& equation, bool with_lambda) {
  table("[equation]");
  number("spin_weight", equation.spin_weight);
  number("l_max", equation.l_max);
  number("mass", equation.mass);
  number("a", equation.a);
  if (with_lambda) number("lambda", equation.lambda);
  number("ko_epsilon", equation.ko_epsilon);
  word("modes", mode_set_names.at(equation.all_modes ? 1 : 0));
}

void CaseText::term(const char* heading, Mode mode, double amplitude, double width) {
  table(heading);
  number("l", mode.l);
  number("m", mode.m);
  number("amplitude", amplitude);
  number("width", width);
}

std::string CaseText::finish(const std::vector<Source>& sources, const Output& output) {
  for (const Source& source : sources) {
    term("[[source]]", source.mode, source.amplitude, source.width);
    word("kind", source_names.at(static_cast<std::size_t>(source.kind)));
    if (source.kind == Source::Kind::power_law) {
      number("beta", source.beta);
      number("delay", source.delay);
      number("r_star_from", source.r_star_from);
    } else {
      number("t_center", source.t_center);
      number("r_center", source.r_center);
    }
  }
  table("[output]");
  text_ += fmt::format("probes = [{}]\n", fmt::join(output.probes, ", "));
  number("probe_every", output.probe_every);
  number("snapshot_every", output.snapshot_every);
  number("checkpoint_every", output.checkpoint_every);
  return text_;
}

}  // namespace lockstep::teukolsky

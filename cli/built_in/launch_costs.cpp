#include <fmt/core.h>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/timing/graph_costs.hpp>
#include <lockstep/cli/built_in/launch_costs.hpp>
#include <lockstep/solver/launch_cost/ticks.hpp>

namespace lockstep::cli {

void report_launch_costs(std::ostream& out, std::map<std::string, double>& figures) {
  using launch_cost::Form;

  std::vector<std::vector<std::string>> rows{{"Graph", "Nodes", "Launches us", "Build us", "Instantiate us",
                                              "Update us", "Replay us", "Pays after"}};
  for (const Form form : {Form::chain, Form::fan}) {
    const std::string& name = launch_cost::form_names.at(static_cast<std::size_t>(form));
    for (const int nodes : {1, 10, 100, 1000}) {
      const auto segment = [&] {
        return launch_cost::ticks(form, Array<double>(Place::device, std::vector<double>(nodes)));
      };
      const GraphCosts costs = measure_graph_costs(segment(), segment());
      const std::string prefix = fmt::format("{}_{}_", name, nodes);
      std::vector<std::string>& row = rows.emplace_back(std::vector{name, std::to_string(nodes)});
      for (const auto& [key, seconds] : {std::pair{"launches_us", costs.plain},
                                         {"build_us", costs.build},
                                         {"instantiate_us", costs.instantiate},
                                         {"update_us", costs.update},
                                         {"replay_us", costs.replay}}) {
        figures[prefix + key] = 1e6 * seconds;
        row.push_back(fmt::format("{:.1f}", 1e6 * seconds));
      }
      const auto replays = costs.break_even();
      if (replays) figures[prefix + "break_even_replays"] = static_cast<double>(*replays);
      row.push_back(replays ? std::to_string(*replays) : "never");
    }
  }
  print_table(out, rows, {1, 2, 3, 4, 5, 6, 7});
  out << '\n';
}

}  // namespace lockstep::cli

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::cli {
namespace {

int list(const Invocation& call, bool as_json) {
  const Registry registry = call.registry();
  nlohmann::ordered_json json{{"format_version", 1},
                              {"cases", nlohmann::ordered_json::array()},
                              {"strategies", nlohmann::ordered_json::array()},
                              {"devices", nlohmann::ordered_json::array()}};

  Table cases{{"Case", "Size", "About"}};
  for (const std::string& name : call.catalog.listed_cases()) {
    const NamedCase subject = call.catalog.load(name);
    const std::string summary = call.catalog.find(name)->summary();
    const std::string size = subject.workload->describe().size;
    cases.push_back({subject.name, size, summary});
    json["cases"].push_back(
        {{"name", subject.name}, {"workload", subject.kind}, {"size", size}, {"summary", summary}});
  }

  std::vector<StrategyKind> kinds = registry.kinds();
  kinds.push_back(
      {auto_name, "Times the others briefly, checks that they agree, takes the fastest", {}, nullptr});
  Table strategies{{"Strategy", "About", "Available"}};
  for (const StrategyKind& kind : kinds) {
    strategies.push_back({kind.name, kind.summary, kind.unavailable ? "no: " + *kind.unavailable : "yes"});
    json["strategies"].push_back({{"name", kind.name},
                                  {"summary", kind.summary},
                                  {"available", !kind.unavailable},
                                  {"reason", kind.unavailable ? nlohmann::ordered_json(*kind.unavailable)
                                                              : nlohmann::ordered_json()}});
  }

  Table devices{{"Device", "Name", "About"},
                {"cpu", cpu_name(),
                 fmt::format("{}, vectors of {} doubles", counted(cpu_threads(), "thread"), cpu_lanes())}};
  for (const Device& device : visible_devices()) {
    const std::string capability =
        fmt::format("{}.{}", device.compute_capability / 10, device.compute_capability % 10);
    devices.push_back(
        {std::to_string(device.index), device.name,
         fmt::format("compute capability {}, {} multiprocessors, {}", capability, device.multiprocessors,
                     in_bytes(static_cast<double>(device.memory_bytes)))});
    json["devices"].push_back({{"index", device.index},
                               {"name", device.name},
                               {"compute_capability", capability},
                               {"multiprocessors", device.multiprocessors},
                               {"memory_bytes", device.memory_bytes}});
  }

  if (as_json) {
    call.out << json.dump(2) << '\n';
    return success;
  }
  call.out << to_columns(cases) << '\n' << to_columns(strategies) << '\n' << to_columns(devices);
  return success;
}

class ListCommand final : public Command {
 public:
  explicit ListCommand(CommandLine& line) {
    options_.gpu.declare(line);
    line.add({"--json", &json_, "Print JSON"});
  }

  [[nodiscard]] int run(const Context& context) const override { return list({context, options_}, json_); }

 private:
  CaseOptions options_;
  bool json_ = false;
};

}  // namespace

const CommandEntry list_command{"list", "Show the cases, strategies and devices", make_command<ListCommand>};

}  // namespace lockstep::cli

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/cases.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::cli {

int list_command(const Invocation& call) {
  const Registry registry = call.registry();
  nlohmann::ordered_json json{{"format_version", 1},
                              {"cases", nlohmann::ordered_json::array()},
                              {"strategies", nlohmann::ordered_json::array()},
                              {"devices", nlohmann::ordered_json::array()}};

  std::vector<std::vector<std::string>> cases{{"Case", "Size", "About"}};
  for (const std::string& name : built_in_cases(call.program)) {
    const NamedCase subject = load_case(name, {}, call.program);
    const std::string summary = built_in_summary(name, call.program);
    cases.push_back({subject.name, subject.workload->size(), summary});
    json["cases"].push_back({{"name", subject.name},
                             {"workload", subject.kind},
                             {"size", subject.workload->size()},
                             {"summary", summary}});
  }

  std::vector<StrategyKind> kinds = registry.kinds();
  kinds.push_back(
      {auto_name, "Times the others briefly, checks that they agree, takes the fastest", {}, nullptr});
  std::vector<std::vector<std::string>> strategies{{"Strategy", "About", "Available"}};
  for (const StrategyKind& kind : kinds) {
    strategies.push_back({kind.name, kind.summary, kind.unavailable ? "no: " + *kind.unavailable : "yes"});
    json["strategies"].push_back({{"name", kind.name},
                                  {"summary", kind.summary},
                                  {"available", !kind.unavailable},
                                  {"reason", kind.unavailable ? nlohmann::ordered_json(*kind.unavailable)
                                                              : nlohmann::ordered_json()}});
  }

  std::vector<std::vector<std::string>> devices{
      {"Device", "Name", "About"},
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

  if (call.options.json) {
    call.out << json.dump(2) << '\n';
    return success;
  }
  for (const auto* table : {&cases, &strategies, &devices}) {
    print_table(call.out, *table);
    if (table != &devices) call.out << '\n';
  }
  return success;
}

}  // namespace lockstep::cli

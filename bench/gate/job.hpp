#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// The hidden command with which `gate` starts each program.
inline constexpr const char* gate_worker_command_name = "gate-worker";

/// The options of `bench` that say what each program loads.
struct GateJob {
  std::vector<std::string> cases{}, overrides{}, axes{}, strategies{};
  std::string graph_build = "nodes";
  int handles = 2;
  std::string device{};  ///< an index, or empty
  bool require_gpu = false;
  std::string hash_file{};
};

}  // namespace lockstep

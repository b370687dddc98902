#pragma once

#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The name that stands for whichever strategy is the fastest for a case.
inline constexpr const char* auto_name = "auto";

/// The strategies, and whether each is available on the machine that runs the program.
class Registry {
 public:
  /// Makes `device` the current one of this thread, if it can be used.
  explicit Registry(int device = 0, const StrategyOptions& options = {});

  /// All of them, available or not. The first is `cpu`, the reference.
  [[nodiscard]] const std::vector<StrategyKind>& kinds() const { return kinds_; }
  [[nodiscard]] std::vector<StrategyKind>& kinds() { return kinds_; }
  /// Throws `InputError` for an unknown name.
  [[nodiscard]] const StrategyKind& find(const std::string& name) const;
  /// The names that a user asked for, each once. "gpu" stands for every GPU strategy, and none for all but
  /// `auto`. Throws `InputError` for an unknown name.
  [[nodiscard]] std::vector<std::string> select(const std::vector<std::string>& asked) const;

  [[nodiscard]] const std::optional<Device>& gpu() const { return gpu_; }
  [[nodiscard]] const std::optional<std::string>& why_no_gpu() const { return why_no_gpu_; }
  /// The name of the GPU or of the CPU.
  [[nodiscard]] std::string processor_name(Place place) const;

 private:
  std::optional<std::string> why_no_gpu_;
  std::optional<Device> gpu_;
  std::vector<StrategyKind> kinds_;
};

}  // namespace lockstep

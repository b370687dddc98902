#pragma once

#include <lockstep/fusion/tiling.hpp>

namespace lockstep::fusion {

/// The code of a stage that is not plain, for one processor.
class StageCode {
 public:
  virtual ~StageCode() = default;

  /// It is the same for stages that differ only in their addresses.
  [[nodiscard]] virtual const std::string& key() const = 0;
  /// At least one.
  [[nodiscard]] virtual const std::vector<Tiling>& tilings() const = 0;
  /// Operations that do not wait for one another. They need this object, and the stage, for as long as they
  /// run.
  [[nodiscard]] virtual Segment launch(std::size_t tiling, const Launch& launch) = 0;
};

/// The schedule of a step, and the code of each stage that is not plain.
struct Program {
  Schedule stages;
  std::vector<std::unique_ptr<StageCode>> code{};
};

}  // namespace lockstep::fusion

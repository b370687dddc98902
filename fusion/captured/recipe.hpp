// The ways to run a stretch of a cycle.
#pragma once

#include <lockstep/fusion/captured/chains.hpp>
#include <lockstep/fusion/captured/renaming.hpp>
#include <lockstep/fusion/captured/tiles.hpp>

namespace lockstep::captured {

struct Recipe {
  enum class Kind { in_order, side_by_side, fused };

  Kind kind = Kind::fused;
  ChainOptions chains{};
  Tiling tiling{};  ///< without stages, there are only chains

  /// The inverse of `to_text`; nothing for any other text.
  static std::optional<Recipe> from_text(const std::string& text);
  [[nodiscard]] std::string to_text() const;
};

/// A cycle, or a stretch of one, as it will run.
struct Program {
  std::vector<Part> parts{};
  std::vector<std::vector<bool>> are_ordered{};  ///< for each two parts
  /// Of a period, as the search has timed it and the best graph of the operations; 0 if it has not.
  double seconds = 0, graph_seconds = 0;
  double search_seconds = 0;  ///< that reading, compiling and trying have taken
  std::string setback{};      ///< why some stretch is not fused, if that is no matter of speed

  /// "turns the 84 launches of a step into 1, ...", for a period of so many steps.
  [[nodiscard]] std::string describe(std::int64_t steps) const;
  /// Adds the next stretch.
  void append(const Cycle& cycle, Program later);
  [[nodiscard]] bool fuses() const {
    return std::ranges::any_of(parts, [](const Part& part) { return !part.kernels.empty(); });
  }
};

/// Makes the programs of one stretch, on any thread.
class ProgramMaker {
 public:
  ProgramMaker(const Cycle& cycle, Members stretch) : cycle_(cycle), stretch_(std::move(stretch)) {}

  /// Throws `NotSupported` if it cannot be made.
  [[nodiscard]] Program make(const Recipe& recipe) const;

  // Each is found when it is first needed, and may be null.
  [[nodiscard]] const TiledRun* run() const;
  [[nodiscard]] const Renaming* renaming() const;

 private:
  [[nodiscard]] std::vector<Part> fused_parts(const Cycle& cycle, const Recipe& recipe) const;

  const Cycle& cycle_;
  Members stretch_;
  mutable fusion::Memo<std::monostate, std::unique_ptr<TiledRun>> run_;
  mutable fusion::Memo<std::monostate, std::unique_ptr<Renaming>> renaming_;
};

}  // namespace lockstep::captured

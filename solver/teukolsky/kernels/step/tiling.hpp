// Chooses the kernel and the tiles of the fused step for a problem and a processor.
#pragma once

#include <variant>

#include <lockstep/core/strategy.hpp>
#include <lockstep/solver/teukolsky/kernels/step/catalogue.hpp>
#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// No choice here changes a bit of the result.
struct TileSize {
  int columns = 0;  ///< threads, or vectors, along the grid in one block
  int cluster = 0;
  int steps = 0;  ///< in one launch
};

class Tiling {
 public:
  /// The tiling, or why there is none. The members of `fixed` that are not 0 are taken as they are.
  static std::variant<Tiling, std::string> choose(const Problem& problem, const Processor& processor,
                                                  TileSize fixed = {});

  [[nodiscard]] const TileSize& size() const { return size_; }

  /// Fills in the geometry of `args` for a launch of `args.steps` steps, at most `size().steps`.
  [[nodiscard]] Kernel kernel(StepArgs args) const;

 private:
  Tiling(const Problem& problem, const StepCode& code) : problem_(&problem), code_(&code) {}

  [[nodiscard]] int halo(int steps) const;
  [[nodiscard]] int narrowest() const;
  [[nodiscard]] std::size_t shared_bytes() const;
  [[nodiscard]] int bands() const;
  [[nodiscard]] int rows() const;
  [[nodiscard]] int threads() const;
  [[nodiscard]] bool owns_points(int steps) const;
  [[nodiscard]] bool works_on(const Processor& processor) const;
  [[nodiscard]] int blocks(int steps) const;
  [[nodiscard]] int best_steps(const Processor& processor) const;
  [[nodiscard]] int tiles(int group_size, int steps) const;
  void size_for_gpu(const Processor& processor, const TileSize& fixed);
  void size_for_cpu(const Processor& processor, const TileSize& fixed);

  const Problem* problem_;
  const StepCode* code_;
  TileSize size_;
};

}  // namespace lockstep::teukolsky

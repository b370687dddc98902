// Work that is the same for all points, such as `exp(t)`. Before a tile starts, each of its threads does that
// of another pass, and leaves the results in shared memory.
#pragma once

#include <lockstep/fusion/point_call.hpp>
#include <lockstep/fusion/tile_loop.hpp>

namespace lockstep::fusion {

class PassTable {
 public:
  /// It lies in shared memory from `offset` on. `scalars` are the registers of the part's scalars, with their
  /// bits.
  PassTable(std::size_t offset, std::map<std::string, int> scalars)
      : offset_(offset), scalars_(std::move(scalars)) {}

  /// The code of a call in pass `%ls_pass`, less what the table takes over.
  std::string without_uniform_work(const Step& step, const PointCall& call, const ptx::Body& body);
  /// Every sweep that writes scalars must be given, with its code.
  void add_scalar_sweep(const TileLoop::Sweep& sweep, const std::string& text) {
    steps_[sweep.steps.data()].scalar = text;
  }

  /// What fills it. All threads must run this, once they hold the scalars.
  [[nodiscard]] std::string code_for(const TileLoop& loop, int threads) const;
  /// Where it ends in shared memory.
  [[nodiscard]] std::size_t end() const { return offset_ + columns_ * column_bytes; }

 private:
  static constexpr std::size_t column_bytes = sizeof(double) * most_passes_of_a_launch;

  struct Work {
    std::string scalar{};                          ///< of the sweep that starts with the step
    std::map<std::string, std::size_t> uniform{};  ///< each text, with the first column of its results
    std::string text{};                            ///< of all those
  };

  std::size_t offset_, columns_ = 0;
  std::map<std::string, int> scalars_;
  std::map<const Step*, Work> steps_;
};

}  // namespace lockstep::fusion

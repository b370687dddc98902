// Where the threads of a GPU tile keep the values of a part, and how a step finds them there.
#pragma once

#include <lockstep/fusion/kernel_writer.hpp>
#include <lockstep/fusion/point_call.hpp>
#include <lockstep/fusion/tile_loop.hpp>

namespace lockstep::fusion {

/// A thread has `depth` points, along a row or down a column of a grid, and holds each channel there in
/// registers. Its first point is at `%ls_x` and `%ls_y`. What other threads need goes through shared memory,
/// in two banks that take turns, so that one barrier is enough for each exchange.
class TileRegisters {
 public:
  /// Conditions on the index seldom concern points that are farther from the edge of a row, or of a grid.
  static constexpr int edge_of_a_row = 32, edge_of_a_grid = 4;

  TileRegisters(KernelWriter& out, const Stage& stage, const Part& part, const TileLoop& loop,
                const Tiling& tiling);

  const int depth, threads_across;

  [[nodiscard]] std::size_t shared_bytes() const { return 2 * bank_bytes_; }
  [[nodiscard]] int points_of(int channel) const { return part_.channels[channel].is_scalar ? 1 : depth; }
  [[nodiscard]] std::vector<std::string> lanes_of(int channel, int point, const char* prefix = "%c") const;
  /// In elements, from the thread's first point.
  [[nodiscard]] std::int64_t offset_of(int point) const {
    return point * std::max<std::int64_t>(part_.width, 1);
  }

  /// Of the thread's point in memory, in `%ls_address`.
  void write_address(const TileLoop::Move& move, int point);
  /// After it, calls find the neighbours that `stencils` read. It declares registers.
  void write_exchange(const std::vector<Link>& stencils);
  [[nodiscard]] PointCall call_of(const Step& step, int point, bool is_far_from_edges);

 private:
  /// The thread that has a neighbour, counted from this one, and which of its points that is.
  struct Owner {
    int thread, point;
  };

  [[nodiscard]] Owner owner_of(const Link& link, int point) const;
  [[nodiscard]] std::int64_t origin_of(const Buffer* array) const;
  [[nodiscard]] std::string address_of(const Buffer* array, Side side, std::byte* unnamed = nullptr);
  void add_neighbour(const Step& step, const Link& link, int point, PointCall::Neighbour& to) const;
  /// Finds a place in a bank for each value that another thread reads. Returns the bytes of that bank.
  std::size_t lay_out(const std::vector<Link>& stencils);

  KernelWriter& out_;
  const Stage& stage_;
  const Part& part_;
  int threads_;
  std::map<const Buffer*, std::int64_t> origins_;  ///< the element from which the code counts, if not 0
  std::size_t bank_bytes_ = 0;
  std::map<std::pair<int, int>, std::size_t> published_;  ///< by channel and point: the offset in a bank
};

}  // namespace lockstep::fusion

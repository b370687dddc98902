#pragma once

#include <lockstep/fusion/captured/tile_tables.hpp>

namespace lockstep::captured {

/// The bytes that a block copies into its shared memory, and out of it.
///
/// Each tile has four words: its first piece, and how many there are to copy in, out, and out if all is kept.
/// Each piece has four too: its address, its slot and its bytes. The top bit of an address stands for the
/// spare memory.
struct CopyLists {
  static constexpr std::uint64_t in_spare = std::uint64_t{1} << 63U;
  static constexpr std::uint32_t longest_piece = 1024;

  struct Piece {
    std::uint64_t address;
    std::uint32_t slot, bytes;
  };

  struct Tile {
    std::vector<Piece> in{}, out{}, out_if_kept{};
  };

  std::vector<Tile> tiles;

  [[nodiscard]] std::vector<std::uint32_t> words() const;
  /// 4 or 8: the most bytes that a thread can copy at once.
  [[nodiscard]] int unit() const;
};

/// The kernel of a stage, without its tables and lists.
FusedKernel tile_kernel_of(const TileStage& stage, KernelText& text, TileTables& tables,
                           std::int64_t most_passes, std::uint32_t threads, int unit);
/// One that only copies in and out.
FusedKernel copying_kernel_of(KernelText& text, const Shape& shape, int unit, int architecture);

}  // namespace lockstep::captured

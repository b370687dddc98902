// The tables that tell each block of a tile kernel what to do. Tiles whose tables are equal share them, so a
// large grid has only a few, and they stay in the cache.
#pragma once

#include <lockstep/fusion/captured/kernel_text.hpp>
#include <lockstep/fusion/captured/tile_layout.hpp>
#include <lockstep/fusion/captured/tile_stage.hpp>

namespace lockstep::captured {

/// The threads that run one copy of a kernel's code: those of one level that take one route.
struct Group {
  static constexpr std::uint16_t absent = UINT16_MAX;  ///< in place of a slot

  /// A site finds its slot at a constant distance from one of the entry's.
  struct Slot {
    std::size_t field;
    std::int64_t offset;
  };

  std::size_t level = 0;
  Route route{};
  std::set<int> other_stores{};  ///< as in `Strand`
  Members operations{};
  std::vector<std::pair<std::size_t, ptx::Intervals>>
      launches{};  ///< of the stage, each with its threads that belong here
  ptx::Body body{};
  std::vector<int> sites{};  ///< the instructions that go to shared memory
  std::set<int> guarded{};   ///< the staged reads among them at which some threads have no slot

  // Each thread has an entry of 16-bit fields: two for its position, if the code needs that; one for its
  // launch, if there are several; and slots, in words.
  bool has_position = false;
  std::array<unsigned, 3> position_shifts{};
  std::map<int, Slot> slots{};
  std::size_t entry_bytes = 0;
  std::uint32_t most_threads = 0;  ///< of a tile
};

struct TileTables {
  /// The record of a tile starts with so many words: the first and the number of bytes of its entries. Each
  /// group then has the offset of its first entry, the position that its entries count from, and its threads
  /// in each pass.
  static constexpr std::size_t heading_words = 2, group_words = 2;

  TileTables(const TileStage& stage, const Cut& cut, std::int64_t most_passes, const KernelText& text);

  std::vector<ptx::Intervals> inputs, outputs;  ///< of each tile
  std::vector<TileIndices> indices;
  std::optional<TileLayout> layout;
  std::vector<Group> groups;
  std::size_t record_words = 0, most_entry_bytes = 0;
  std::vector<std::uint32_t> words;  ///< the records, and then the entries
};

}  // namespace lockstep::captured

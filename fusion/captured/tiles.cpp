#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/tile_code.hpp>
#include <lockstep/fusion/captured/tiles.hpp>

namespace lockstep::captured {
namespace {

using ptx::Intervals;
using Pieces = std::vector<CopyLists::Piece>;

Intervals all_contested(const std::vector<std::unique_ptr<TileStage>>& stages) {
  Intervals all;
  for (const auto& stage : stages) all = all | stage->contested;
  return all;
}

/// A second copy of the arrays that tiles write while others read them. A stage writes each contested byte to
/// the copy that it does not read.
class Spare {
 public:
  Spare(const Geometry& geometry, const Intervals& contested) : geometry_(geometry) {
    constexpr std::uint64_t alignment = 256;
    for (const Grid& grid : geometry.grids) {
      starts_.push_back(bytes + grid.begin % alignment);
      if (contested.has_any(grid.begin, grid.end))
        bytes = (starts_.back() + grid.end - grid.begin + alignment - 1) / alignment * alignment;
    }
  }

  std::uint64_t bytes = 0;

  [[nodiscard]] std::uint64_t address_of(std::uint64_t original) const {
    const Grid& grid = *geometry_.at(original);
    return CopyLists::in_spare + starts_[&grid - geometry_.grids.data()] + original - grid.begin;
  }

 private:
  const Geometry& geometry_;
  std::vector<std::uint64_t> starts_;
};

void add_piece(Pieces& to, std::uint64_t address, std::uint32_t slot, std::uint32_t bytes) {
  if ((address | slot | bytes) % 4 != 0) throw NotSupported("its arrays are not made of whole words");
  const CopyLists::Piece* last = to.empty() ? nullptr : &to.back();
  if (last != nullptr && last->address + last->bytes == address && last->slot + last->bytes == slot &&
      last->bytes + bytes <= CopyLists::longest_piece) {
    to.back().bytes += bytes;
  } else {
    to.push_back({address, slot, bytes});
  }
}

/// `moved` are the bytes whose values are in the spare memory. It is brought up to date.
CopyLists lists_of(const TileStage& stage, const TileTables& tables, const Spare& spare, Intervals& moved) {
  const Intervals moved_after = (moved - stage.contested) | (stage.contested - moved);
  const ptx::ByteSet& live = stage.cycle.live_after(stage.operations.back());
  CopyLists lists{std::vector<CopyLists::Tile>(tables.inputs.size())};
  parallel_for(std::ssize(lists.tiles), stage.cycle.host_threads, [&](std::int64_t number, int /*thread*/) {
    CopyLists::Tile& tile = lists.tiles[number];
    const auto add = [&](const Intervals& bytes, const Intervals& elsewhere, const auto& list_for) {
      for (const bool is_moved : {false, true}) {
        for (auto [at, end] : is_moved ? bytes& elsewhere : bytes - elsewhere) {
          for (std::uint64_t past = 0; at < end; at = past) {
            const TileLayout::Piece piece = tables.layout->at(tables.indices[number], at);
            past = std::min({end, piece.end, at + CopyLists::longest_piece});
            add_piece(list_for(at, past), is_moved ? spare.address_of(at) : at, piece.slot,
                      static_cast<std::uint32_t>(past - at));
          }
        }
      }
    };
    if (!((tables.inputs[number] & stage.written) - stage.contested).empty())
      throw std::logic_error("a tile reads what another may have written");
    add(tables.inputs[number] & stage.geometry.allocated, moved,
        [&](std::uint64_t /*begin*/, std::uint64_t /*end*/) -> Pieces& { return tile.in; });
    add(tables.outputs[number], moved_after, [&](std::uint64_t begin, std::uint64_t end) -> Pieces& {
      return live.has_any(begin, end) || stage.contested.has_any(begin, end) ? tile.out : tile.out_if_kept;
    });
  });
  moved = moved_after;
  return lists;
}

FusedKernel copy_back_of(const TiledRun& run, const Spare& spare, const Intervals& moved,
                         bool starts_next_early) {
  constexpr std::uint32_t threads = 256, of_a_block = 8 * CopyLists::longest_piece, alignment = 8;
  CopyLists lists;
  std::uint32_t slot = of_a_block;
  for (auto [at, end] : moved) {
    for (std::uint64_t past = 0; at < end; at = past) {
      past = std::min({end, run.geometry.at(at)->end, at + CopyLists::longest_piece});
      const auto bytes = static_cast<std::uint32_t>(past - at);
      if (slot + bytes > of_a_block || lists.tiles.back().in.size() == threads / 8) {
        lists.tiles.emplace_back();
        slot = 0;
      }
      add_piece(lists.tiles.back().in, spare.address_of(at), slot, bytes);
      add_piece(lists.tiles.back().out, at, slot, bytes);
      slot += (bytes + alignment - 1) / alignment * alignment;
    }
  }
  KernelText text(run.cycle, {}, 1, starts_next_early);
  FusedKernel kernel =
      copying_kernel_of(text, {static_cast<std::uint32_t>(lists.tiles.size()), threads, of_a_block},
                        lists.unit(), run.cycle.gpu.architecture);
  kernel.copy_lists[0] = lists.words();
  return kernel;
}

}  // namespace

std::unique_ptr<TiledRun> TiledRun::in(const Cycle& given, const Members& stretch) {
  const Cycle& cycle = given.unstaged();
  Members longest, current;
  std::map<std::pair<const ptx::Accesses*, const ptx::Editable*>, bool> can_be_tiled;
  for (const std::size_t operation : stretch) {
    const auto [known, is_new] =
        can_be_tiled.try_emplace({&cycle.analysis().of(operation), cycle[operation].code.get()});
    if (is_new) known->second = !why_not_tiled(cycle, operation);
    known->second ? current.push_back(operation) : current.clear();
    if (current.size() > longest.size()) longest = current;
  }
  if (longest.size() < std::min<std::size_t>(2, cycle.size())) return nullptr;
  auto run = std::make_unique<TiledRun>(cycle, std::move(longest));
  return run->geometry.grids.empty() ? nullptr : std::move(run);
}

const std::vector<std::unique_ptr<TileStage>>& TiledRun::stages(std::size_t count) const {
  return stages_.get(count, [&] {
    const std::size_t size = operations.size(), leeway = size / count / 3;
    if (count == 0 || count > size) throw NotSupported("it has too few operations");
    std::vector<Members> groups;
    for (std::size_t first = 0, end = 0; first < size; first = end) {
      const std::size_t even = (groups.size() + 1) * size / count;
      const auto cost_of = [&](std::size_t at) {
        return std::pair(cycle.live_after(operations[at - 1]).size(),
                         std::max(at, even) - std::min(at, even));
      };
      end = even;
      for (std::size_t at = even - leeway; even < size && at <= even + leeway; ++at)
        end = cost_of(at) < cost_of(end) ? at : end;
      groups.emplace_back(operations.begin() + static_cast<std::ptrdiff_t>(first),
                          operations.begin() + static_cast<std::ptrdiff_t>(end));
    }
    std::vector<std::unique_ptr<TileStage>> made(groups.size());
    for (std::size_t round = 0; round < std::min<std::size_t>(count, 2); ++round) {
      const Intervals moved = round > 0 ? all_contested(made) : Intervals();
      for (std::size_t i = 0; i < made.size(); ++i)
        made[i] = std::make_unique<TileStage>(cycle, geometry, groups[i], moved);
    }
    return made;
  });
}

// After two rounds, each byte has moved an even number of times.
Part TiledRun::part(const Tiling& tiling, bool starts_next_early) const {
  const auto& all = stages(tiling.stages.size());
  const Spare spare(geometry, all_contested(all));
  Part part{
      .operations = operations, .most_passes = is_whole() ? tiling.passes : 0, .spare_bytes = spare.bytes};
  std::vector<KernelText> texts;
  texts.reserve(all.size());
  for (const auto& stage : all)
    texts.emplace_back(cycle, stage->operations, tiling.passes, starts_next_early);
  std::vector<TileTables> tables;
  for (std::size_t i = 0; i < all.size(); ++i)
    tables.emplace_back(*all[i], tiling.stages[i].cut, tiling.passes, texts[i]);
  std::vector<std::array<CopyLists, 2>> lists(all.size());
  Intervals moved;
  for (std::size_t i = 0; i < all.size(); ++i) lists[i][0] = lists_of(*all[i], tables[i], spare, moved);
  if (!moved.empty()) part.copy_back = copy_back_of(*this, spare, moved, starts_next_early);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (part.copy_back && is_whole()) lists[i][1] = lists_of(*all[i], tables[i], spare, moved);
    FusedKernel& kernel = part.kernels.emplace_back(
        tile_kernel_of(*all[i], texts[i], tables[i], tiling.passes, tiling.stages[i].threads,
                       std::min(lists[i][0].unit(), lists[i][1].unit())));
    kernel.tables = std::move(tables[i].words);
    kernel.copy_lists = {lists[i][0].words(), lists[i][1].words()};
  }
  return part;
}

}  // namespace lockstep::captured

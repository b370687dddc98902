// Times are in cycles of a multiprocessor. The constants were fitted on an H100, and need only rank the
// tilings.
#include <cmath>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/tile_layout.hpp>
#include <lockstep/fusion/captured/tiles.hpp>

namespace lockstep::captured {
namespace {

constexpr std::array<std::int64_t, 10> pass_counts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32};

/// Roughly the instructions that a thread of a launch runs in a tile.
double instructions_of(const Cycle::Node& node, const TileStage::Launch& launch) {
  double count = 8 + 2.0 * static_cast<double>(launch.reads.size() + launch.writes.size());
  for (const ptx::Instruction& one : node.code->body.instructions) {
    const double width = one.has("f64") ? 2 : one.has("f32") ? 1 : 0;
    const std::string& opcode = one.opcode();
    count += opcode == "call"                                         ? 150
             : opcode == "div" || opcode == "sqrt" || opcode == "rcp" ? 5 * width
             : opcode == "mov" || opcode == "neg" || opcode == "st"   ? 0
             : opcode == "ld"                                         ? 0.5
                                                                      : width;
  }
  return count * static_cast<double>(launch.writes.size()) /
             static_cast<double>(
                 std::max<std::size_t>(launch.writes.size() + launch.other_stores.size(), 1)) +
         4;
}

struct Estimate {
  Tiling::Stage stage{};
  double cycles = HUGE_VAL;  ///< of one pass
};

/// What a level of one pass has to do.
struct Work {
  double threads = 0, instructions = 0, longest = 0;
};

class Model {
 public:
  explicit Model(const TileStage& stage) : stage_(stage) {
    for (const TileStage::Launch& launch : stage.launches)
      instructions_.push_back(instructions_of(stage.cycle[launch.operation], launch));
  }

  /// For each of `pass_counts`, as far as the tile fits. It looks at one tile in the middle.
  [[nodiscard]] std::vector<Estimate> estimates(const Cut& cut, std::int64_t most_passes) const {
    constexpr double room_for_others = 1.06;  // tiles at the edges may need more
    const ptx::Intervals outputs =
        stage_.outputs_of(cut, (cut[2] / 2 * cut[1] + cut[1] / 2) * cut[0] + cut[0] / 2);
    const double tiles = 1.0 * cut[0] * cut[1] * cut[2];
    Cone cone(stage_, outputs);
    std::vector<Work> levels;
    std::vector<Estimate> all;
    for (const std::int64_t passes : pass_counts) {
      if (passes > most_passes) break;
      while (std::ssize(cone.threads) < passes) {
        cone.deepen();
        add_work(cone.threads.back(), levels);
      }
      const std::array indices{TileIndices(stage_.geometry, cut, cone.touched())};
      const double shared_bytes =
          room_for_others * static_cast<double>(TileLayout(stage_.geometry, cut, indices).bytes) + 1024;
      if (shared_bytes > static_cast<double>(stage_.cycle.gpu.shared_bytes)) break;
      Estimate& best = all.emplace_back();
      const ptx::Intervals stored = outputs & stage_.contested;
      for (const std::uint32_t threads : {128, 256, 512, 1024}) {
        const double cycles = cycles_of(levels, tiles, threads, shared_bytes,
                                        static_cast<double>(cone.inputs.size() + stored.size()),
                                        static_cast<double>(cone.inputs.pieces() + stored.pieces())) /
                              static_cast<double>(passes);
        if (cycles < best.cycles) best = {{cut, threads}, cycles};
      }
      if (all.size() > 2 && best.cycles > 1.2 * all[all.size() - 2].cycles) break;
    }
    return all;
  }

 private:
  void add_work(const std::vector<ptx::Intervals>& threads, std::vector<Work>& to) const {
    std::size_t i = 0;
    for (const std::size_t end : stage_.level_ends) {
      Work& work = to.emplace_back();
      for (; i < end; ++i) {
        const auto count = static_cast<double>(threads[i].size());
        work = {work.threads + count, work.instructions + count * instructions_[i],
                std::max(work.longest, count > 0 ? instructions_[i] : 0)};
      }
    }
  }

  [[nodiscard]] double cycles_of(const std::vector<Work>& levels, double tiles, double threads,
                                 double shared_bytes, double bytes, double pieces) const {
    constexpr double of_a_launch = 2200, of_a_copy = 1500, of_a_barrier = 60, of_a_piece = 70, latency = 3.5,
                     lanes_a_cycle = 80;
    constexpr double cached_bytes_a_cycle = 20, bytes_a_cycle = 11, cache_bytes = 3e7;
    const Gpu& gpu = stage_.cycle.gpu;
    const double each = std::ceil(tiles / gpu.multiprocessors);
    const double resident = std::min({each, std::floor(static_cast<double>(gpu.shared_bytes) / shared_bytes),
                                      std::floor(most_threads_ / threads)});
    double waiting = of_a_copy + of_a_piece * pieces * 32 / threads, busy = 25 * 32 * pieces / lanes_a_cycle;
    for (const auto& [count, instructions, longest] : levels) {
      waiting += of_a_barrier + std::ceil(count / threads) * (of_a_barrier + latency * longest);
      busy += (instructions + 6 * threads) / lanes_a_cycle;
    }
    const double moving =
        (bytes + 32 * pieces) / (tiles * bytes < cache_bytes ? cached_bytes_a_cycle : bytes_a_cycle);
    const double alone = std::hypot(waiting, busy) + moving;
    return of_a_launch + std::hypot(std::ceil(each / resident) * alone,
                                    (each - each / resident) * std::hypot(busy, moving));
  }

  const TileStage& stage_;
  double most_threads_ = stage_.resident_threads();
  std::vector<double> instructions_;
};

std::vector<Cut> cuts_of(const TileStage& stage) {
  constexpr double most_tiles = 65'536;
  const Grid::Indices& counts = stage.geometry.grids[stage.geometry.main].counts;
  const double growth = counts[2] > 16  ? 1.4
                        : counts[1] > 1 ? 1.19
                                        : 1.05,
               multiprocessors = stage.cycle.gpu.multiprocessors;
  std::array<std::set<std::uint32_t>, 3> along;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t most = std::max<std::uint64_t>(counts.at(axis) / (axis == 0 ? 4 : 2), 1);
    for (int power = 0; std::pow(growth, power) <= static_cast<double>(most); ++power)
      along.at(axis).insert(static_cast<std::uint32_t>(std::lround(std::pow(growth, power))));
    for (const int whole : {stage.cycle.gpu.multiprocessors, 2 * stage.cycle.gpu.multiprocessors}) {
      if (std::cmp_less_equal(whole, most)) along.at(axis).insert(whole);
    }
  }
  const double fewest =
      static_cast<double>(stage.written.size()) / static_cast<double>(stage.cycle.gpu.shared_bytes);
  const double most = std::min(most_tiles, std::max(4 * multiprocessors, 16 * fewest));
  std::vector<Cut> cuts;
  for (const std::uint32_t x : along[0]) {
    for (const std::uint32_t y : along[1]) {
      for (const std::uint32_t z : along[2]) {
        const double tiles = 1.0 * x * y * z;
        if (tiles >= fewest && tiles <= most &&
            (tiles >= std::min(multiprocessors / 3, 40 * fewest) || tiles == 1))
          cuts.push_back({x, y, z});
      }
    }
  }
  return cuts;
}

/// For each of `pass_counts`, the estimates of all cuts, the best first.
std::vector<std::vector<Estimate>> ranked(const TileStage& stage, std::int64_t most_passes) {
  const Model model(stage);
  const std::vector<Cut> cuts = cuts_of(stage);
  std::vector<std::vector<Estimate>> of_cuts(cuts.size()), of_passes(pass_counts.size());
  parallel_for(std::ssize(cuts), stage.cycle.host_threads, [&](std::int64_t i, int /*thread*/) {
    try {
      of_cuts[i] = model.estimates(cuts[i], most_passes);
    } catch (const NotSupported&) {
      return;  // its arrays do not suit this cut
    }
  });
  for (const std::vector<Estimate>& some : of_cuts) {
    for (std::size_t i = 0; i < some.size(); ++i) of_passes[i].push_back(some[i]);
  }
  for (std::vector<Estimate>& some : of_passes) std::ranges::stable_sort(some, {}, &Estimate::cycles);
  return of_passes;
}

double tiles_of(const Tiling::Stage& stage) { return 1.0 * stage.cut[0] * stage.cut[1] * stage.cut[2]; }

/// The best few, each with another number of tiles or of threads.
std::vector<Estimate> unlike(const std::vector<Estimate>& sorted) {
  constexpr std::size_t most = 4;
  std::vector<Estimate> kept;
  for (const Estimate& one : sorted) {
    if (kept.size() < most && std::ranges::none_of(kept, [&](const Estimate& other) {
          return std::abs(std::log(tiles_of(one.stage) / tiles_of(other.stage))) < 0.3 &&
                 one.stage.threads == other.stage.threads;
        }))
      kept.push_back(one);
  }
  return kept;
}

}  // namespace

std::vector<Tiling> likely_tilings(const TiledRun& run, std::size_t most) {
  constexpr double for_each_rank = 1.08, hopeless = 1.5;
  std::multimap<double, Tiling> all;
  for (const std::size_t count : {1, 2, 3, 4, 6, 8, 12, 24}) {
    if (count > 1 && 3 * count > run.operations.size()) break;
    std::vector<std::vector<std::vector<Estimate>>> of_stages;
    try {
      for (const auto& stage : run.stages(count))
        of_stages.push_back(ranked(*stage, count == 1 && run.is_whole() ? pass_counts.back() : 1));
    } catch (const NotSupported&) {
      continue;
    }
    double best = HUGE_VAL;
    for (std::size_t passes = 0; passes < pass_counts.size(); ++passes) {
      std::vector<std::vector<Estimate>> choices;
      choices.reserve(of_stages.size());
      for (const auto& one : of_stages) choices.push_back(unlike(one[passes]));
      for (std::size_t rank = 0; rank < std::ranges::min(choices, {}, &std::vector<Estimate>::size).size();
           ++rank) {
        Tiling tiling{.passes = pass_counts.at(passes)};
        double cycles = 0;
        for (const std::vector<Estimate>& some : choices) {
          tiling.stages.push_back(some[rank].stage);
          cycles += some[rank].cycles;
        }
        all.emplace(cycles * std::pow(for_each_rank, rank), tiling);
        best = std::min(best, cycles);
      }
    }
    if (!all.empty() && best > hopeless * all.begin()->first) break;
  }
  std::vector<Tiling> tilings;
  for (const auto& [cycles, tiling] : all) {
    if (tilings.size() < most && cycles < 2 * hopeless * all.begin()->first) tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace lockstep::captured

#include <cmath>

#include <fmt/ranges.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/captured/search.hpp>
#include <lockstep/fusion/disk_cache.hpp>

namespace lockstep::captured {
namespace {

/// Of all that a choice depends on, without the addresses. A wrong match costs only speed.
std::string key_of(const Cycle& cycle, const Members& stretch, const std::string& gpu_name) {
  std::string facts =
      fmt::format("recipe 2 {} {} {}", gpu_name, toolkit_version(), cycle.size() == stretch.size());
  for (const std::size_t operation : stretch) {
    const Cycle::Node& node = cycle[operation];
    facts += fmt::format("\n{} {}", cycle.name(operation), node.code ? node.code->hash : "");
    for (const ptx::SiteSpans& site : node.sites)
      facts += fmt::format(" {} {}", site.spans->end - site.spans->begin, site.spans->list.size());
    for (const std::size_t other : stretch)
      facts += static_cast<char>('0' + static_cast<int>(cycle.link(operation, other)));
  }
  return sha256_of(facts);
}

class Search {
 public:
  Search(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench, bool tries_all)
      : cycle_(cycle), stretch_(stretch), trial_(cycle, stretch, passes, bench), tries_all_(tries_all) {}

  Finding finding;

  /// Whether it holds.
  bool take(const Recipe& recipe) {
    const std::shared_ptr<const Program> program = make(recipe);
    return program && take(program);
  }

  Recipe find() {
    constexpr std::size_t most_tilings = 20, most_of_a_large_grid = 6;
    constexpr std::uint64_t large_bytes = 1 << 26;
    std::vector<Recipe> recipes{{Recipe::Kind::in_order}, {Recipe::Kind::side_by_side}};
    for (const bool is_late : {false, true}) {
      for (const EarlyStart early : {EarlyStart::none, EarlyStart::all})
        recipes.push_back({.chains = {is_late, false, early}});
      if (maker_.renaming() != nullptr)
        recipes.push_back({.chains = {.is_late = is_late, .early = EarlyStart::all, .renames = true}});
    }
    if (const TiledRun* run = takes_many_passes_in_registers() ? nullptr : maker_.run()) {
      const Grid& main = run->geometry.grids[run->geometry.main];
      for (const Tiling& tiling :
           likely_tilings(*run, tries_all_ || main.end - main.begin >= large_bytes ? most_of_a_large_grid
                                                                                   : most_tilings))
        recipes.push_back({.chains = {true, false, EarlyStart::all}, .tiling = tiling});
    }
    time_all(recipes);
    for (const std::size_t count : {recipes.size() > most_tilings ? 3 : 1, 1}) {
      if (!tries_all_) time_all(neighbours_of_the_fastest(count));
    }
    for (const auto& [seconds, candidate] : timed_) {
      if ((!tries_all_ || candidate.program->fuses()) && take(candidate.program)) {
        finding.program.seconds = candidate.seconds;
        finding.program.graph_seconds = graph_seconds_;
        return candidate.recipe;
      }
    }
    take(recipes[0]);
    return recipes[0];
  }

 private:
  struct Candidate {
    Recipe recipe;
    std::shared_ptr<const Program> program;
    double seconds;
  };

  [[nodiscard]] bool takes_many_passes_in_registers() const {
    for (const std::size_t a : stretch_) {
      if (std::ranges::any_of(stretch_,
                              [&](std::size_t b) { return cycle_.link(a, b) == Cycle::Link::grid; }))
        return false;
    }
    return levels_of_chains(cycle_, stretch_, false).size() == 1;
  }

  [[nodiscard]] std::vector<Recipe> neighbours_of_the_fastest(std::size_t count) const {
    std::vector<Recipe> recipes;
    for (auto one = timed_.begin(); one != timed_.end() && count > 0; ++one) {
      const Recipe& good = one->second.recipe;
      if (good.kind != Recipe::Kind::fused) continue;
      --count;
      const bool has_chains = good.tiling.stages.empty() || maker_.run()->operations != stretch_;
      for (const EarlyStart early :
           {EarlyStart::none, has_chains ? EarlyStart::of_short_kernels : EarlyStart::all})
        recipes.emplace_back(good).chains.early = early;
      if (has_chains) recipes.emplace_back(good).chains.keeps_chains_apart = true;
      for (const double factor : {0.5, 2.0}) {
        const auto scale = [&](std::uint32_t& threads) {
          threads = std::clamp<std::uint32_t>(static_cast<std::uint32_t>(factor * threads), 64, 1024);
        };
        Recipe& other = recipes.emplace_back(good);
        if (good.tiling.stages.empty()) scale(other.chains.threads);
        for (Tiling::Stage& stage : other.tiling.stages) scale(stage.threads);
      }
    }
    return recipes;
  }

  std::shared_ptr<const Program> make(const Recipe& recipe) try {
    return std::make_shared<const Program>(maker_.make(recipe));
  } catch (const NotSupported& reason) {
    const std::scoped_lock lock(mutex_);
    finding.failure = reason.what();
    return nullptr;
  }

  std::optional<LoadedProgram> load(const std::shared_ptr<const Program>& program) {
    return if_there_is_room([&] { return LoadedProgram(program); }, finding.failure);
  }

  bool holds(const LoadedProgram& loaded) {
    std::optional<std::string> difference =
        loaded.program().fuses() ? trial_.difference(loaded) : std::nullopt;
    if (difference) finding.difference = difference;
    return !difference;
  }

  bool take(const std::shared_ptr<const Program>& program) {
    const std::optional<LoadedProgram> loaded = load(program);
    if (!loaded || !holds(*loaded)) return false;
    finding.program = *program;
    return true;
  }

  void time_all(std::vector<Recipe> recipes) {
    constexpr double least_gain = 1.01;  // over a graph, which is simpler to profile
    std::erase_if(recipes, [&](const Recipe& one) { return !tried_.insert(one.to_text()).second; });
    std::vector<std::shared_ptr<const Program>> programs(recipes.size());
    parallel_for(std::ssize(recipes), cycle_.host_threads,
                 [&](std::int64_t i, int /*thread*/) { programs[i] = make(recipes[i]); });
    for (std::size_t i = 0; i < recipes.size(); ++i) {
      if (!programs[i] || (recipes[i].kind == Recipe::Kind::fused && !is_new(*programs[i]))) continue;
      const std::optional<LoadedProgram> loaded = load(programs[i]);
      if (!loaded || (tries_all_ && !holds(*loaded))) continue;
      const double seconds = tries_all_ ? -static_cast<double>(i) : trial_.seconds_per_pass(*loaded);
      timed_.emplace(seconds * (programs[i]->fuses() ? least_gain : 1),
                     Candidate{recipes[i], programs[i], seconds});
      if (!programs[i]->fuses()) graph_seconds_ = std::min(graph_seconds_, seconds);
    }
  }

  /// Several recipes may give the same kernels.
  bool is_new(const Program& program) {
    std::string all;
    for (const Part& part : program.parts) {
      for (const FusedKernel& kernel : part.kernels)
        all += fmt::format("{} {}", kernel.shape.blocks, kernel.ptx);
    }
    return program.fuses() && tried_.insert(sha256_of(all)).second;
  }

  const Cycle& cycle_;
  const Members& stretch_;
  Trial trial_;
  bool tries_all_;
  ProgramMaker maker_{cycle_, stretch_};
  std::set<std::string> tried_;
  std::multimap<double, Candidate> timed_;
  double graph_seconds_ = HUGE_VAL;
  std::mutex mutex_;
};

Finding recall_or_find(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench) {
  const bool tries_all = bench.options.tries_every_fusion;
  const std::string key = key_of(cycle, stretch, bench.gpu_name);
  const std::optional<Recipe> known =
      tries_all ? std::nullopt : Recipe::from_text(fusion::read_cached(key).value_or(""));
  Search search(cycle, stretch, passes, bench, tries_all);
  if (known && search.take(*known)) return std::move(search.finding);
  const Recipe found = search.find();
  if (!tries_all && !search.finding.difference) fusion::write_cached(key, found.to_text());
  return std::move(search.finding);
}

}  // namespace

Finding search(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench) {
  const NvtxRange range("search");
  Finding unfused{ProgramMaker(cycle, stretch).make({Recipe::Kind::side_by_side})};
  if (std::ranges::none_of(stretch, [&](std::size_t one) { return cycle[one].code != nullptr; }) ||
      (stretch.size() == 1 && cycle.size() > 1))
    return unfused;
  std::optional<Finding> found =
      if_there_is_room([&] { return recall_or_find(cycle, stretch, passes, bench); }, unfused.failure);
  return std::move(found ? *found : unfused);
}

}  // namespace lockstep::captured

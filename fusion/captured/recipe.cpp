#include <sstream>

#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/captured/recipe.hpp>

namespace lockstep::captured {
namespace {

bool are_linked(const Cycle& cycle, const Part& a, const Part& b) {
  return std::ranges::any_of(a.operations, [&](std::size_t one) {
    return std::ranges::any_of(
        b.operations, [&](std::size_t other) { return cycle.link(one, other) != Cycle::Link::none; });
  });
}

}  // namespace

std::string Recipe::to_text() const {
  std::string text = fmt::format("{} {:d} {:d} {} {} {:d} {}", static_cast<int>(kind), chains.is_late,
                                 chains.keeps_chains_apart, static_cast<int>(chains.early), chains.threads,
                                 chains.renames, tiling.passes);
  for (const auto& [cut, threads] : tiling.stages)
    text += fmt::format(" {} {}", fmt::join(cut, " "), threads);
  return text;
}

std::optional<Recipe> Recipe::from_text(const std::string& text) {
  std::istringstream words(text);
  Recipe recipe;
  int kind = 0, early = 0;
  words >> kind >> recipe.chains.is_late >> recipe.chains.keeps_chains_apart >> early >>
      recipe.chains.threads >> recipe.chains.renames >> recipe.tiling.passes;
  recipe.chains.early = static_cast<EarlyStart>(early);
  recipe.kind = static_cast<Kind>(kind);
  for (Tiling::Stage stage; words >> stage.cut[0] >> stage.cut[1] >> stage.cut[2] >> stage.threads;)
    recipe.tiling.stages.push_back(stage);
  return recipe.to_text() == text ? std::optional(recipe) : std::nullopt;
}

std::string Program::describe(std::int64_t steps) const {
  std::int64_t before = 0, after = 0;
  bool has_tiles = false, has_copies = false;
  for (const Part& part : parts) {
    before += std::ssize(part.operations);
    after += std::max<std::int64_t>(std::ssize(part.kernels), 1) +
             (part.copy_back && part.most_passes == 0 ? 1 : 0);
    has_tiles = has_tiles || (!part.kernels.empty() && !part.kernels[0].tables.empty());
    for (const FusedKernel& kernel : part.kernels)
      has_copies = has_copies ||
                   std::ranges::any_of(kernel.arguments, [](const auto& one) { return one.copy != nullptr; });
  }
  const auto per_step = [&](double time) { return figure(1e6 * time / static_cast<double>(steps)); };
  std::string text = fuses()           ? fmt::format("turns the {} launches of {} into {}, with {}", before,
                                           steps > 1 ? counted(steps, "step") : "a step", after,
                                           has_tiles    ? "tiles"
                                                     : has_copies ? "chains and copies of their scratch"
                                                                  : "chains")
                     : setback.empty() ? "keeps the kernels in a graph, since no fused code is faster"
                                       : "keeps the kernels in a graph";
  if (!parts.empty() && parts[0].most_passes > 1)
    text += fmt::format(" that take up to {} at once", counted(steps * parts[0].most_passes, "step"));
  if (fuses() && seconds > 0)
    text += fmt::format(". In its search they took {} us a step, and the best graph {}", per_step(seconds),
                        per_step(graph_seconds));
  if (!setback.empty()) text += (fuses() ? ". Some stay in a graph: " : ": ") + setback;
  return search_seconds > 0 ? fmt::format("{}. Choosing that took {} s", text, figure(search_seconds)) : text;
}

void Program::append(const Cycle& cycle, Program later) {
  seconds += later.seconds;
  graph_seconds += later.graph_seconds;
  if (setback.empty()) setback = later.setback;
  for (std::size_t i = 0; i < later.parts.size(); ++i) {
    std::vector<bool> row;
    for (const Part& earlier : parts) {
      row.push_back(are_linked(cycle, earlier, later.parts[i]));
      are_ordered[row.size() - 1].push_back(row.back());
    }
    row.insert(row.end(), later.are_ordered[i].begin(), later.are_ordered[i].end());
    are_ordered.push_back(std::move(row));
  }
  std::ranges::move(later.parts, std::back_inserter(parts));
}

const TiledRun* ProgramMaker::run() const {
  return run_.get({}, [&] { return TiledRun::in(cycle_, stretch_); }).get();
}

const Renaming* ProgramMaker::renaming() const {
  return renaming_.get({}, [&] { return Renaming::in(cycle_, stretch_); }).get();
}

std::vector<Part> ProgramMaker::fused_parts(const Cycle& cycle, const Recipe& recipe) const {
  std::vector<Part> parts;
  const auto add_chains = [&](const Members& some) {
    if (!some.empty())
      std::ranges::move(chained(cycle, some, cycle.live_after(some.back()), recipe.chains),
                        std::back_inserter(parts));
  };
  if (recipe.tiling.stages.empty()) {
    add_chains(stretch_);
    return parts;
  }
  if (run() == nullptr) throw NotSupported("nothing can be tiled");
  add_chains({stretch_.begin(), std::ranges::find(stretch_, run()->operations[0])});
  parts.push_back(run()->part(recipe.tiling, recipe.chains.early != EarlyStart::none));
  add_chains({std::ranges::upper_bound(stretch_, run()->operations.back()), stretch_.end()});
  return parts;
}

Program ProgramMaker::make(const Recipe& recipe) const {
  const bool renames = recipe.chains.renames;
  if (renames &&
      (recipe.kind != Recipe::Kind::fused || !recipe.tiling.stages.empty() || renaming() == nullptr))
    throw NotSupported("no scratch can be renamed");
  const Cycle& cycle = renames ? renaming()->cycle() : cycle_;
  Program program;
  if (recipe.kind == Recipe::Kind::fused) program.parts = fused_parts(cycle, recipe);
  for (std::size_t i = 0; recipe.kind != Recipe::Kind::fused && i < stretch_.size(); ++i)
    program.parts.push_back({{stretch_[i]}});
  std::vector<FusedKernel*> kernels;
  for (Part& part : program.parts) {
    std::vector<bool>& row = program.are_ordered.emplace_back();
    for (const Part& other : program.parts) {
      row.push_back(recipe.kind == Recipe::Kind::in_order || &part == &other ||
                    are_linked(cycle, part, other));
    }
    for (FusedKernel& kernel : part.kernels) kernels.push_back(&kernel);
    if (part.copy_back) kernels.push_back(&*part.copy_back);
  }
  parallel_for(std::ssize(kernels), cycle.host_threads, [&](std::int64_t i, int /*thread*/) {
    if (renames) renaming()->mark_copies(*kernels[i]);
    kernels[i]->cubin = fusion::cubin_of(kernels[i]->ptx, cycle.gpu.architecture);
  });
  return program;
}

}  // namespace lockstep::captured

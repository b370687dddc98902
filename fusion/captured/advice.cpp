#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/captured/advice.hpp>
#include <lockstep/fusion/captured/chains.hpp>
#include <lockstep/fusion/captured/kernel_text.hpp>
#include <lockstep/fusion/captured/renaming.hpp>
#include <lockstep/fusion/captured/tiles.hpp>

namespace lockstep::captured {
namespace {

class Adviser {
 public:
  explicit Adviser(const Cycle& cycle) : cycle_(cycle) {}

  std::vector<std::string> sentences;

  void add_stretch(const Members& stretch) {
    for (const std::size_t operation : stretch) {
      if (!cycle_[operation].code)
        say(fmt::format("'{}' stays as it is{}: {}", cycle_.name(operation),
                        cycle_[operation].is_a_boundary ? ", and nothing is fused across it" : "",
                        cycle_[operation].why_not_fused));
    }
    if (cycle_[stretch[0]].is_a_boundary) return;
    const std::vector<Level> levels = levels_of_chains(cycle_, stretch, true);
    const std::unique_ptr<TiledRun> run = TiledRun::in(cycle_, stretch);
    if (levels.size() < stretch.size())
      say(fmt::format("Chains make {} of {}", counted(std::ssize(levels), "kernel"),
                      name_of(cycle_, stretch)));
    if (const std::unique_ptr<Renaming> renaming = Renaming::in(cycle_, stretch))
      say(fmt::format("With a copy of their scratch for each use, chains make {}",
                      counted(std::ssize(levels_of_chains(renaming->cycle(), stretch, true)), "kernel")));
    const bool repeats_as_a_chain = std::ranges::none_of(
        stretch, [&](std::size_t one) { return cycle_.link(one, one) == Cycle::Link::grid; });
    if (run && (levels.size() > 1 || (run->is_whole() && !repeats_as_a_chain)))
      say(fmt::format("Tiles can join {}{}", name_of(cycle_, run->operations),
                      run->is_whole() ? ", and several steps" : ""));
    for (std::size_t i = 1; i < levels.size(); ++i) add_boundary(levels[i - 1], levels[i]);
    if (levels.size() == 1 && stretch.size() == cycle_.size()) add_boundary(levels[0], levels[0]);
  }

 private:
  void say(std::string sentence) {
    if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(std::move(sentence));
  }

  /// Only where tiles do not cross it either.
  void add_boundary(const Level& before, const Level& after) {
    for (const Chain& earlier : before) {
      for (const Chain& later : after) {
        for (const std::size_t a : earlier.operations) {
          const auto b = std::ranges::find_if(
              later.operations, [&](std::size_t one) { return cycle_.link(a, one) == Cycle::Link::grid; });
          if (b == later.operations.end() || !cycle_[a].code || !cycle_[*b].code) continue;
          const std::size_t culprit = why_not_tiled(cycle_.unstaged(), *b) ? *b : a;
          if (const std::optional<std::string> reason = why_not_tiled(cycle_.unstaged(), culprit))
            return say(
                fmt::format("A kernel must end between '{}' and '{}', whose threads share data. Tiles would "
                            "join them, but in '{}' {}",
                            cycle_.name(a), cycle_.name(*b), cycle_.name(culprit), *reason));
        }
      }
    }
  }

  const Cycle& cycle_;
};

}  // namespace

std::vector<std::string> advice_on(const Cycle& cycle) {
  Adviser adviser(cycle);
  for (const Members& stretch : cycle.stretches()) adviser.add_stretch(stretch);
  return adviser.sentences;
}

}  // namespace lockstep::captured

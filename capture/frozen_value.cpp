#include <set>

#include <fmt/format.h>

#include <lockstep/capture/period.hpp>
#include <lockstep/core/difference.hpp>

namespace lockstep::capture {
namespace {

/// Replays the first step with some of the changes that later steps have.
class FrozenValueSearch {
 public:
  FrozenValueSearch(const Steps& steps, Player& player) : steps_(steps), player_(player) {}

  [[nodiscard]] bool is_repeatable() const { return !matters({}); }

  [[nodiscard]] std::optional<std::string> culprit() const {
    if (steps_.forms().size() != 1) return std::nullopt;
    const std::vector<Change> all = changes();
    if (all.empty() || !matters(all)) return std::nullopt;
    std::size_t harmless = 0;
    for (std::size_t harmful = all.size(); harmful - harmless > 1;) {
      const std::size_t middle = (harmless + harmful) / 2;
      (matters(std::span(all).first(middle)) ? harmful : harmless) = middle;
    }
    Change change = all[harmless];
    const Launch& launch = first_.launches[change.launch];
    // The other half of a float's word may be padding, which would hide its value.
    if (change.bytes.size() == word_bytes && !player_.is_in_an_address(launch, change.at)) {
      const Change low{change.launch, change.at, change.bytes.substr(0, word_bytes / 2), change.step};
      const Change high{change.launch, change.at + word_bytes / 2, change.bytes.substr(word_bytes / 2),
                        change.step};
      if (const bool is_low = matters({&low, 1}); is_low != matters({&high, 1})) change = is_low ? low : high;
    }
    return fmt::format("step {} differs from step 1: in launch {}, '{}', {}", change.step + 1,
                       change.launch + 1, launch.name,
                       with({&change, 1}).launches[change.launch].changes_since(launch).at(0));
  }

 private:
  static constexpr std::size_t word_bytes = 8;
  static constexpr std::int64_t trial_steps = 3;

  /// Some bytes of the arguments of a launch, in the first step in which they differ.
  struct Change {
    std::size_t launch, at;
    std::string bytes;
    std::int64_t step;
  };

  [[nodiscard]] std::vector<Change> changes() const {
    std::map<std::pair<std::size_t, std::size_t>, std::pair<Change, std::set<std::string>>> by_word;
    for (std::int64_t index = 1; index < steps_.size(); ++index) {
      const Step step = steps_.at(index);
      for (std::size_t i = 0; i < step.launches.size(); ++i) {
        const std::size_t size = step.launches[i].kernel ? step.launches[i].kernel->in_struct.size() : 0;
        for (std::size_t at = 0; at < size; at += word_bytes) {
          const std::string now = step.launches[i].arguments.substr(at, std::min(word_bytes, size - at));
          if (first_.launches[i].arguments.compare(at, now.size(), now) == 0) continue;
          auto& values = by_word.try_emplace({i, at}, Change{i, at, now, index}, std::set<std::string>())
                             .first->second.second;
          if (std::ssize(values) < Pattern::longest_short_period) values.insert(now);
        }
      }
    }
    std::vector<Change> found;
    for (const auto& [word, seen] : by_word) {
      const auto& [change, other_values] = seen;
      // The address of scratch takes a few values, and has to change in all its kernels at once.
      if (std::ssize(other_values) == Pattern::longest_short_period ||
          !player_.is_in_an_address(first_.launches[change.launch], change.at))
        found.push_back(change);
    }
    return found;
  }

  [[nodiscard]] Step with(std::span<const Change> changes) const {
    Step step = first_;
    for (const Change& one : changes)
      step.launches[one.launch].arguments.replace(one.at, one.bytes.size(), one.bytes);
    return step;
  }

  [[nodiscard]] Fields after_replays(const Step& step) const {
    player_.restart();
    for (std::int64_t done = 0; done < std::min(trial_steps, steps_.size()); ++done) player_.play(step, 0);
    return player_.state();
  }

  [[nodiscard]] bool matters(std::span<const Change> changes) const {
    return first_difference(expected_, after_replays(with(changes))).has_value();
  }

  const Steps& steps_;
  Player& player_;
  Step first_ = steps_.at(0);
  Fields expected_ = after_replays(first_);
};

}  // namespace

std::optional<std::string> find_frozen_value(const Recording& recording, Player& player) {
  const FrozenValueSearch search(recording.steps, player);
  if (!search.is_repeatable()) return std::nullopt;
  return search.culprit().value_or(recording.repetition.variation);
}

}  // namespace lockstep::capture

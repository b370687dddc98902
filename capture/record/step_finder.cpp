#include <algorithm>
#include <numeric>
#include <unordered_set>

#include <lockstep/capture/record/step_finder.hpp>

namespace lockstep::record {
namespace {

using Tokens = std::span<const std::uint32_t>;

constexpr std::size_t longest_history = std::size_t{1} << 16U;
constexpr std::size_t shortest_search = 6, fewest_periods = 3;

/// The share of the tokens that equal the one `lag` before, or 0 as soon as it must be below `least`.
double match_at(Tokens tokens, std::size_t lag, double least) {
  constexpr std::size_t block = 256;
  const std::size_t count = tokens.size() - lag;
  const double most_misses = (1 - least) * static_cast<double>(count);
  std::size_t misses = 0;
  for (std::size_t first = 0; first < count; first += block) {
    const Tokens part = tokens.subspan(first, std::min(block, count - first));
    misses +=
        std::inner_product(part.begin(), part.end(), part.data() + lag, 0U, std::plus(), std::not_equal_to());
    if (static_cast<double>(misses) > most_misses) return 0;
  }
  return 1 - static_cast<double>(misses) / static_cast<double>(count);
}

/// How many of `all` are of a launcher in `period`. A step that launches each kernel many times in a row also
/// matches at a lag of 1.
double share_of(Tokens period, Tokens all) {
  const std::unordered_set<std::uint32_t> own(period.begin(), period.end());
  return static_cast<double>(
             std::ranges::count_if(all, [&](std::uint32_t one) { return own.contains(one); })) /
         static_cast<double>(all.size());
}

/// Where the longest stretch starts that repeats exactly, or else the last period. Set-up may repeat too.
std::size_t start_of_loop(Tokens tokens, std::size_t first, std::size_t period) {
  while (first > 0 && tokens[first - 1] == tokens[first - 1 + period]) --first;
  std::size_t start = tokens.size() - period, longest = period - 1, equal = 0;
  for (std::size_t at = first; at + period < tokens.size(); ++at) {
    equal = tokens[at] == tokens[at + period] ? equal + 1 : 0;
    if (equal > longest) std::tie(longest, start) = std::pair(equal, at + 1 - equal);
  }
  return start;
}

}  // namespace

void StepFinder::mark(std::uint32_t launcher) {
  is_marked_ = true;
  marker_ = {launcher};
}

bool StepFinder::add(std::uint32_t launcher, std::uint32_t shape) {
  if (launchers_.size() == 2 * longest_history) {
    for (auto* history : {&launchers_, &shaped_})
      history->erase(history->begin(), history->begin() + longest_history);
  }
  launchers_.push_back(launcher);
  shaped_.push_back(launcher * 0x9e37'79b9U + shape);
  if (launcher >= counts_.size()) counts_.resize(launcher + 1);
  ++counts_[launcher];
  if (marker_ && marker_->launcher == launcher) phase_ = (phase_ + 1) % marker_->every;
  // Ever more seldom, so that the searches of a run cost as much as a few of them.
  if (++launches_ < last_search_ + std::max<std::int64_t>(last_search_ / 4, 2) || is_marked_) return false;
  const bool has_changed = search();
  last_search_ = launches_;
  return has_changed;
}

std::optional<StepFinder::Loop> StepFinder::find_loop(std::size_t length, double least_match) const {
  const std::size_t longest = length / (period_ > 0 ? 2 : fewest_periods);
  // Grids tell apart the levels of a multigrid cycle, but those of a search change all the time.
  for (const Tokens tokens : {Tokens(shaped_), Tokens(launchers_)}) {
    for (std::size_t lag = std::max<std::int64_t>(period_, 1); lag <= longest; ++lag) {
      if (match_at(tokens.last(length), lag, least_match) > 0) {
        const Loop loop{start_of_loop(tokens, tokens.size() - length, lag), lag, length};
        if (period_ > 0 || share_of(Tokens(launchers_).subspan(loop.start, lag),
                                    Tokens(launchers_).last(length)) >= least_match)
          return loop;
      }
      if (period_ > 0) break;
    }
  }
  return std::nullopt;
}

// Set-up has loops too, and a step has inner ones. The loop that has made the most launches is the step.
bool StepFinder::search() {
  constexpr double good_match = 0.9, poor_match = 0.6;
  constexpr std::size_t launches_for_a_poor_match = 256;
  const std::size_t all = std::min(launchers_.size(), longest_history);
  std::optional<Loop> loop;
  for (std::size_t length = all; !loop && length >= shortest_search; length /= 2)
    loop = find_loop(length, period_ > 0 ? poor_match : good_match);
  if (!loop && !marker_ && all >= launches_for_a_poor_match) loop = find_loop(all / 2, poor_match);
  if (!loop) return false;

  std::uint64_t signature = loop->period;  // the same wherever the period is cut
  for (const std::uint32_t launcher : Tokens(launchers_).subspan(loop->start, loop->period))
    signature += std::hash<double>()(launcher + 1.0);
  const auto length = static_cast<std::int64_t>(loop->length);
  std::int64_t& weight = weights_[signature];
  weight = std::max(length, weight + (loop->length == all ? launches_ - last_search_
                                                          : std::min(length, launches_ - last_search_)));
  if (marker_ && signature == signature_) ++confirmations_;
  if (marker_ && 4 * weight <= 5 * weights_[signature_]) return false;
  signature_ = signature;
  const std::optional<Marker> before = marker_;
  choose_marker(*loop);
  if (before && before->launcher == marker_->launcher && before->every == marker_->every) return false;
  confirmations_ = 0;
  return true;
}

/// The first of the launchers that come least often.
void StepFinder::choose_marker(const Loop& loop) {
  const Tokens period = Tokens(launchers_).subspan(loop.start, loop.period);
  std::map<std::uint32_t, std::int64_t> counts;
  for (const std::uint32_t launcher : period) ++counts[launcher];
  const std::uint32_t rarest =
      *std::ranges::min_element(period, {}, [&](std::uint32_t one) { return counts[one]; });
  marker_ = {rarest, counts[rarest]};
  phase_ = std::ranges::count(Tokens(launchers_).subspan(loop.start), rarest) % counts[rarest];
}

std::int64_t StepFinder::steps_begun() const {
  if (!marker_ || marker_->launcher >= counts_.size()) return 0;
  return (counts_[marker_->launcher] - phase_) / marker_->every + (phase_ > 0 ? 1 : 0);
}

std::vector<Period> StepFinder::periods() const {
  constexpr double least_match = 0.7, least_gain = 0.25;  // of the misses
  const Tokens tokens = Tokens(shaped_).last(std::min(shaped_.size(), longest_history) * 3 / 4);
  std::vector<Period> found;
  double to_beat = least_match;
  for (std::size_t lag = 1; lag <= tokens.size() / fewest_periods && to_beat < 1; ++lag) {
    const double match = match_at(tokens, lag, to_beat);
    if (match == 0) continue;
    found.push_back({static_cast<std::int64_t>(lag), match});
    to_beat = match + least_gain * (1 - match);
  }
  return found;
}

}  // namespace lockstep::record

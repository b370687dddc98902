#include <algorithm>

#include <lockstep/capture/period.hpp>
#include <lockstep/capture/recording.hpp>

namespace lockstep::capture {

namespace {

std::string form_key_of(const Step& step) {
  std::string key = packed(step.waits.size());
  for (const std::size_t wait : step.waits) key += packed(wait);
  for (std::size_t i = 0; i < step.launches.size(); ++i) {
    key += step.launches[i].form_key() + packed(step.edges.at(i).size());
    for (const int earlier : step.edges[i]) key += packed(earlier);
  }
  return key;
}

std::string arguments_of(const Step& step) {
  std::string arguments;
  for (const Launch& launch : step.launches) arguments += launch.arguments;
  return arguments;
}

/// Whether launches could have been queued in another order, to the same effect.
bool has_free_order(const Step& step) {
  bool has_branches = false;
  for (int i = 1; i < std::ssize(step.edges); ++i)
    has_branches = has_branches || std::ranges::count(step.edges[i], i - 1) == 0;
  return has_branches && std::ranges::count(step.launches, Launch::Kind::planned, &Launch::kind) == 0 &&
         (step.waits.empty() || step.waits[0] == step.launches.size());
}

std::string canonical_bytes(const Step& step) {
  const Step sorted = in_canonical_order(step);
  return form_key_of(sorted) + arguments_of(sorted);
}

}  // namespace

Step in_canonical_order(const Step& step) {
  const Step blank = with_blank_structs(step);
  // The depth; a hash of the launch and all before it, without and with what may be padding; and the index.
  std::vector<std::array<std::size_t, 4>> ranks;
  for (std::size_t index = 0; index < step.launches.size(); ++index) {
    std::array<std::size_t, 4> rank{0, 0, 0, index};
    for (const int earlier : step.edges[index])
      rank = {std::max(rank[0], ranks[earlier][0] + 1), rank[1] + ranks[earlier][1],
              rank[2] + ranks[earlier][2], index};
    const auto hash = [](const Launch& launch, std::size_t before) {
      return std::hash<std::string>()(launch.name + launch.form + launch.arguments + packed(before));
    };
    ranks.push_back(
        {rank[0], hash(blank.launches[index], rank[1]), hash(step.launches[index], rank[2]), index});
  }
  std::ranges::sort(ranks);
  Step sorted{.waits = step.waits};
  std::vector<int> places(ranks.size());
  for (const auto& [depth, blank_hash, hash, index] : ranks) {
    places[index] = static_cast<int>(sorted.launches.size());
    sorted.launches.push_back(step.launches[index]);
    std::vector<int>& after = sorted.edges.emplace_back();
    for (const int earlier : step.edges[index]) after.push_back(places[earlier]);
    std::ranges::sort(after);
  }
  return sorted;
}

void Steps::add(const Step& step) {
  std::string key = form_key_of(step), arguments = arguments_of(step);
  const auto known = form_numbers_.find(key);
  const std::string canonical = has_free_order(step) ? canonical_bytes(step) : "";
  const std::size_t hash = std::hash<std::string>()(canonical.empty() ? key + arguments : canonical);
  for (auto [one, end] = originals_.equal_range(hash); one != end; ++one) {
    const Entry& original = entries_[one->second];
    if ((known != form_numbers_.end() && original.form == known->second && original.arguments == arguments) ||
        (!canonical.empty() && canonical_bytes(at(one->second)) == canonical))
      return entries_.push_back({original.form, one->second});
  }
  const auto [form, is_new] = form_numbers_.try_emplace(std::move(key), forms_.size());
  if (is_new) forms_.push_back(step);
  originals_.emplace(hash, size());
  entries_.push_back({form->second, size(), std::move(arguments)});
}

Step Steps::at(std::int64_t index) const {
  Step step = forms_[form_of(index)];
  const std::string& arguments = entries_[original_of(index)].arguments;
  std::size_t offset = 0;
  for (Launch& launch : step.launches)
    offset += arguments.copy(launch.arguments.data(), launch.arguments.size(), offset);
  return step;
}

std::int64_t Recording::different_steps() const {
  std::int64_t count = 0;
  for (std::int64_t index = 0; index < repetition.pattern.value().length(); ++index)
    count += steps.original_of(index) == index ? 1 : 0;
  return count;
}

bool Recording::has_unreadable_call() const {
  return origin < Origin::adopted && std::ranges::any_of(calls, [](const UserCall& call) {
           return !call.is_recorded && call.why_not_capturable.empty();
         });
}

std::int64_t Recording::steps_of_all_forms() const {
  constexpr std::size_t most_forms = 16;
  if (const auto& pattern = repetition.pattern) {
    // Other arguments may make a race too.
    std::int64_t count = pattern->length();
    while (pattern->period > Pattern::longest_short_period && steps.original_of(count - 1) != count - 1)
      --count;
    return pattern->period > Pattern::longest_short_period ? first + count : count;
  }
  for (std::int64_t index = 0; index < steps.size(); ++index) {
    if (steps.form_of(index) + 1 == std::min(steps.forms().size(), most_forms)) return first + index + 1;
  }
  return 0;
}

void Recording::noting_hazards(const std::function<void()>& work) {
  try {
    return work();
  } catch (const HazardError& error) {
    hazard = error.hazard;
  } catch (const CheckError& error) {
    if (!hazard) hazard = {Hazard::Kind::threw, "", error.what()};
  }
  not_captured = hazard->kind < Hazard::Kind::reported || hazard->detail.empty()
                     ? "its launches have a fault, which verify names"
                     : hazard->detail;
  for (UserCall& call : calls) call.why_not_capturable = *not_captured;
  steps = {};
  repetition = {};
}

}  // namespace lockstep::capture

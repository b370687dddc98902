#include <algorithm>

#include <lockstep/capture/recording.hpp>

namespace lockstep::capture {

void Steps::add(const Step& step) {
  std::string key = packed(step.waits.size());
  for (const std::size_t wait : step.waits) key += packed(wait);
  std::string arguments;
  for (std::size_t i = 0; i < step.launches.size(); ++i) {
    key += step.launches[i].form_key() + packed(step.edges.at(i).size());
    for (const int earlier : step.edges[i]) key += packed(earlier);
    arguments += step.launches[i].arguments;
  }
  const auto [form, is_new] = form_numbers_.try_emplace(std::move(key), forms_.size());
  if (is_new) forms_.push_back(step);
  for (std::int64_t back = 1; back <= std::min(Pattern::longest_period, size()); ++back) {
    if (const auto recent = entries_[size() - back].arguments; *recent == arguments)
      return entries_.push_back({form->second, recent});
  }
  entries_.push_back({form->second, std::make_shared<const std::string>(std::move(arguments))});
}

Step Steps::at(std::int64_t index) const {
  Step step = forms_[form_of(index)];
  std::size_t offset = 0;
  for (Launch& launch : step.launches)
    offset += entries_[index].arguments->copy(launch.arguments.data(), launch.arguments.size(), offset);
  return step;
}

bool Steps::are_same(std::int64_t a, std::int64_t b) const {
  return form_of(a) == form_of(b) && *entries_[a].arguments == *entries_[b].arguments;
}

bool Recording::has_unreadable_call() const {
  return origin < Origin::adopted && std::ranges::any_of(calls, [](const UserCall& call) {
           return !call.is_recorded && call.why_not_capturable.empty();
         });
}

std::int64_t Recording::steps_of_all_forms() const {
  if (repetition.pattern) return repetition.pattern->length();
  constexpr std::size_t most_forms = 16;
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

#include <algorithm>

#include <lockstep/core/field.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/solver/odeint/time_trial.hpp>

namespace lockstep::odeint {
namespace {

/// What an operation was given, as words.
struct Inputs {
  std::string name;
  std::vector<std::uintptr_t> words{};
};

/// `made` are the arrays that the step has made, whose first values count too.
Inputs inputs_of(const Op& op, const std::vector<std::shared_ptr<Buffer>>& made) {
  Inputs inputs{op.name};
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) {
    inputs.words = words_of(kernel->args);
    // Padding holds whatever was on the stack, which may be a t. It never starts a word.
    for (std::uintptr_t& word : inputs.words) word &= kernel->has_clear_padding ? UINTPTR_MAX : 0xffU;
    inputs.words.push_back(reinterpret_cast<std::uintptr_t>(kernel->host));
  }
  for (const Range& range : op.reads) {
    if (!range.buffer->is_scratch() && std::ranges::count(made, range.buffer) > 0)
      inputs.words.push_back(
          std::hash<std::string>()(state_hash(read_fields({{"", ElementType::of_bytes(), range}}))));
  }
  return inputs;
}

}  // namespace

std::optional<std::string> operation_that_follows_the_time(Recorder& recorder, std::int64_t steps,
                                                           const std::function<void(double)>& step) {
  std::int64_t most_times = 1000;
  const auto record = [&](double steps_later) {
    ArrayLog log;
    log.trial_steps = steps;
    std::vector<Inputs> all;
    for (const Segment& segment : recorder.aside([&] { step(steps_later); })) {
      for (const Op& op : segment.ops()) all.push_back(inputs_of(op, log.buffers));
    }
    if (!log.buffers.empty()) most_times = 16;
    return all;
  };
  const std::vector<Inputs> first = record(0);
  // What differs at one time is not the time: the address of a new array, say.
  const std::vector<Inputs> again = record(0);
  if (first.size() != again.size()) return std::nullopt;

  const std::int64_t times = std::min(steps - 1, most_times);
  for (std::int64_t time = 0; times > 0 && time <= times; ++time) {
    constexpr double odd_fraction = 0.1234567;  // which changes the low bits of a round t
    const std::int64_t whole_steps = (steps - 1) * time / times;
    const std::vector<Inputs> later = record(time == 0 ? odd_fraction : static_cast<double>(whole_steps));
    for (std::size_t op = 0; op < std::max(first.size(), later.size()); ++op) {
      if (op >= std::min(first.size(), later.size())) return (op < first.size() ? first : later)[op].name;
      const std::vector<std::uintptr_t>& words = first[op].words;
      if (again[op].words.size() != words.size()) continue;
      if (later[op].words.size() != words.size()) return later[op].name;
      for (std::size_t k = 0; k < words.size(); ++k) {
        if (words[k] == again[op].words[k] && words[k] != later[op].words[k]) return later[op].name;
      }
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::odeint

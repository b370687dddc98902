#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <lockstep/bench/gate/live_pair.hpp>
#include <lockstep/core/cuda/gpu_status.hpp>
#include <lockstep/core/support/affinity.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

/// A turn this long needs no warm-up.
constexpr double long_turn_seconds = 0.05;

}  // namespace

std::array<Role, 2> LivePair::random_order() {
  return random_() % 2 == 0 ? std::array{base_role, head_role} : std::array{head_role, base_role};
}

std::array<Message, 2> LivePair::ask_both(const std::function<Message(Role)>& request,
                                          const std::string& activity) {
  for (const Role role : random_order()) sides_[role]->send(request(role), activity);
  std::array<Message, 2> replies;
  for (const Role role : {head_role, base_role})
    replies[role] = sides_[role]->receive();  // head's failure counts first
  return replies;
}

void LivePair::start() {
  sides_ = {};
  for (const Role role : random_order()) sides_[role] = std::make_unique<Side>(request_, role);
  for (const Role role : {head_role, base_role}) sides_[role]->await_greeting();
  const auto load = [&](Role role) {
    GateJob job = request_.job;
    if (role == base_role) job.hash_file.clear();  // the file is head's
    return Message{{"do", "load"}, {"job", to_message(job)}};
  };
  pci_address_ = ask_both(load, loading_activity)[head_role].at("pci_address");
}

std::array<Message, 2> LivePair::verify() {
  return ask_both([](Role /*role*/) { return Message{{"do", "verify"}}; }, "was verifying");
}

void LivePair::next_pair() {
  if (std::exchange(used_, true)) start();
}

void LivePair::open(PairedRow& row) {
  const std::string activity = "was setting up " + row.name;
  const auto request = [&](Role role) {
    return Message{{"do", "open"},
                   {"case", row.cases[role]},
                   {"strategy", row.strategy},
                   {"cold", row.cold},
                   {"steps", row.steps},
                   {"seed", random_()},
                   {"warm_up", row.turn_seconds < long_turn_seconds}};
  };
  if (row.steps == 0) {
    sides_[base_role]->send(request(base_role), activity);
    const Message reply = sides_[base_role]->receive();
    row.steps = reply.at("steps");
    row.on_gpu = reply.at("on_gpu");
  }
  ask_both(request, activity);
}

void LivePair::read_timed_states(PairedRow& row) {
  const auto states = ask_both(
      [](Role /*role*/) {
        return Message{{"do", "state"}};
      },
      "was reading the state of " + row.name);
  for (const Role role : {base_role, head_role}) row.timed_hashes[role] = states[role].at("hash");
  if (states[base_role].at("not_finite").get<std::string>().empty())
    row.not_finite = states[head_role].at("not_finite");
}

bool LivePair::is_throttling(const PairedRow& row) const {
  if (!row.on_gpu) return false;
  const std::optional<GpuStatus> status = read_gpu_status({.pci_address = pci_address_});
  return status && !status->throttling.empty();
}

std::optional<double> LivePair::measure_block(std::size_t index) {
  PairedRow& row = rows.at(index);
  const Stopwatch setup;
  open(row);
  const bool throttled_before = is_throttling(row);
  const std::vector<int> cores = allowed_cores();
  Message turn{{"do", "turn"}, {"core", cores.at(random_() % cores.size())}};
  if (row.batch > 0) turn["batch"] = row.batch;
  std::vector<double> ratios;
  std::array<std::vector<Sample>, 2> samples;
  const double setup_seconds = setup.seconds();
  for (const Stopwatch watch;
       wants_more_turns(ratios, watch.seconds(), setup_seconds, request_.options.threshold);) {
    // A head that no longer converges need not go on once it is sure to be slower.
    const bool finds_the_end = row.batch > 0 && row.samples[base_role].empty() && ratios.empty();
    for (const Role role : finds_the_end ? std::array{base_role, head_role} : random_order()) {
      turn["steps"] = row.steps;
      sides_[role]->send(turn, "was timing " + row.name);
      const Sample& sample = samples[role].emplace_back(sample_of(sides_[role]->receive()));
      const double enough = 4 * (1 + request_.options.threshold) * static_cast<double>(sample.steps);
      if (finds_the_end && role == base_role && enough < static_cast<double>(row.steps))
        row.steps = std::llround(enough);
    }
    // Of whole turns, since one solve may need more steps to converge than the other.
    ratios.push_back(std::log(samples[head_role].back().seconds / samples[base_role].back().seconds));
  }
  const bool throttled = throttled_before || is_throttling(row);
  row.turn_seconds = samples[base_role].back().seconds;
  if (row.compares_states && row.timed_hashes[base_role].empty()) read_timed_states(row);
  if (throttled) return std::nullopt;
  for (const Role role : {base_role, head_role})
    row.samples[role].insert(row.samples[role].end(), samples[role].begin(), samples[role].end());
  return median(ratios);
}

TimedState LivePair::turn_of_head(std::size_t own_case, const std::string& strategy, bool cold,
                                  std::int64_t steps, const std::string& checker) {
  const auto ask = [&](const Message& request) {
    sides_[head_role]->send(request, "was checking a timed state under " + strategy);
    return sides_[head_role]->receive();
  };
  steps = ask({{"do", "open"},
               {"case", own_case},
               {"strategy", strategy},
               {"cold", cold},
               {"steps", steps},
               {"seed", random_()},
               {"warm_up", false}})
              .at("steps");
  ask({{"do", "turn"}, {"steps", steps}, {"core", allowed_cores().front()}});
  if (checker.empty()) return {steps, true, ask({{"do", "state"}}).at("not_finite")};
  const Message state = ask({{"do", "state"}, {"strategy", checker}});
  if (!state.contains("agrees"))
    throw EnvironmentError(
        name_of(request_, head_role) +
        " is older than this gate, and has a row that base cannot vouch for; run head's own gate");
  return {steps, state.at("agrees"), state.at("not_finite")};
}

std::optional<std::string> LivePair::difference_in_windows(PairedRow& row, std::int64_t window_steps) {
  open(row);
  const TemporaryFolder folder;
  const std::string file = std::filesystem::absolute(folder.path() / "state");
  const auto ask = [&](Role role, const Message& request) {
    sides_[role]->send(request, "was taking " + row.name + " to its end");
    return sides_[role]->receive();
  };
  const ProgressListener listener(request_.note);
  const LongTask task("comparing the states of " + row.name, row.steps);
  for (std::int64_t from = 0; from < row.steps; from += window_steps) {
    const std::int64_t steps = std::min(window_steps, row.steps - from);
    const Message lead = ask(base_role, {{"do", "lead"}, {"from", from}, {"steps", steps}, {"file", file}});
    const std::int64_t reached = lead.at("step");
    const std::string difference =
        ask(head_role, {{"do", "follow"}, {"from", from}, {"lead", lead}, {"file", file}}).at("difference");
    if (!difference.empty())
      return fmt::format("from base's state after step {}, head's differs after step {}, at {}", from,
                         reached, difference);
    if (reached < from + steps) break;
    task.reached(reached);
  }
  return std::nullopt;
}

std::array<std::map<std::string, double>, 2> LivePair::time_operations(const PairedRow& row) {
  std::array<std::map<std::string, double>, 2> seconds;
  for (const Role role : random_order()) {
    sides_[role]->send(
        {{"do", "operations"}, {"case", row.cases[role]}, {"strategy", row.strategy}, {"steps", row.steps}},
        "was timing the operations of " + row.name);
    sides_[role]->receive().at("seconds").get_to(seconds[role]);
  }
  return seconds;
}

}  // namespace lockstep

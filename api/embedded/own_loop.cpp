#include <fmt/format.h>

#include <lockstep/adopt/derived_state.hpp>
#include <lockstep/adopt/run.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/embedded/own_loop.hpp>
#include <lockstep/capture/saved_device.hpp>
#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::embedded {

OwnLoop::OwnLoop(const Definition& definition, const Settings& settings)
    : definition_(definition), program_(*definition.adopted) {
  if (program_.setup) definition.adopted->setup(settings, program_);
  if (program_.framework)
    throw InputError(fmt::format("'{}' captures itself, so it cannot be embedded", program_.name));
  solver_ = adopt::solver_of(definition, program_);
  if (program_.step_number != nullptr)
    device_memory::fill(solver_.step_number.range().data(), 0, sizeof(std::int64_t));
}

void OwnLoop::call(cudaStream_t stream) {
  ++steps_done_;
  program_.step(stream);
  if (program_.step_number == nullptr) return;
  Counters uncounted;
  cuda::launch(count_step(solver_.step_number), stream, uncounted);
}

void OwnLoop::test_stop(cudaStream_t stream) {
  if (!solver_.stop) return;
  alignas(std::max_align_t) std::array<std::byte, sizeof(std::max_align_t)> value{};
  cuda::Stream(cuda::borrowed_stream(stream))
      .read(solver_.stop->value, std::span(value).first(solver_.stop->value.bytes));
  stopped = solver_.stop->test(value.data());
}

void OwnLoop::run(cudaStream_t stream, std::int64_t most) {
  for (; most > 0 && !stopped; --most) {
    call(stream);
    test_stop(stream);
  }
}

void OwnLoop::add_replayed(const LoopOutcome& outcome) {
  steps_done_ += outcome.passes;
  stopped = outcome.stopped;
}

std::vector<std::optional<std::string>> OwnLoop::rehearse(cudaStream_t stream,
                                                          std::span<const capture::Step> steps,
                                                          const Run& reference,
                                                          std::span<const Run> others) const {
  std::optional<capture::SavedDevice> saved;
  Solver solver = solver_;
  try {
    if (solver.state.empty()) {
      capture::Steps all;
      for (const capture::Step& step : steps) all.add(step);
      solver.state = adopt::derived_state(all, solver);
    }
    adopt::check_state(definition_, solver, Place::device);  // the program may have freed it since
    saved.emplace(steps, adopt::changing_memory(solver));
  } catch (const Error& error) {
    reference();
    throw Unfit{fmt::format("no strategy can be checked: {}", error.what())};
  }
  const auto result_of = [&](const Run& run) {
    const std::int64_t taken = run();
    synchronize(stream);
    return std::pair(taken, adopt::read_state(solver, definition_.tolerance, SavedFor::comparison));
  };
  const auto expected = result_of(reference);
  const auto difference_of = [&](const Run& run) -> std::optional<std::string> {
    saved->restore();
    const auto [taken, state] = result_of(run);
    if (taken != expected.first)
      return fmt::format("the step at which it stops, {} for {}", taken, expected.first);
    const std::optional<Difference> difference = first_difference(expected.second, state);
    return difference ? std::optional(difference->describe()) : std::nullopt;
  };
  std::vector<std::optional<std::string>> differences;
  std::ranges::transform(others, std::back_inserter(differences), difference_of);
  const std::optional<std::string> from_itself = difference_of(reference);
  if (!from_itself) return differences;

  const std::string fault = fmt::format(
      "two runs of the same steps differ at {}. If they sum with atomics, set .tolerance", *from_itself);
  if (saved->is_whole()) throw Unfit{fault};
  throw CheckError(
      fmt::format("'{}': {}. Otherwise they write memory that .state does not name, which is now wrong",
                  program_.name, fault));
}

std::string OwnLoop::describe(const capture::GuardedCapture::Outcome& cut) const {
  const std::string library = library_call(cut.stack.frames()), site = call_site(cut.stack.frames());
  return fmt::format("step {} {}{}{}{}, which no graph can hold", with_commas(steps_done_), cut.culprit,
                     library.empty() ? "" : " within " + library, site.empty() ? "" : " ", site);
}

void launch_nodes(const Segment& nodes, cudaStream_t stream) {
  Counters uncounted;
  for (const Op& op : nodes.ops()) cuda::launch(op, stream, uncounted);
}

}  // namespace lockstep::embedded

#include <fmt/format.h>

#include <lockstep/capture/described_steps.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/verify/code_reading.hpp>

namespace lockstep {
namespace {

/// A user's own code may have filled a scratch array, so its ends must still be as they were made.
bool is_untouched(const Buffer& buffer, ptx::Memory& memory) {
  const ptx::Allocation* allocation = memory.at(reinterpret_cast<std::uintptr_t>(buffer.data()));
  if (!buffer.is_scratch() || allocation == nullptr || !allocation->read ||
      allocation->bytes != buffer.bytes())
    return false;
  std::array<std::byte, 3> samples{};
  for (std::size_t i = 0; i < samples.size(); ++i)
    allocation->read((buffer.bytes() - 1) * i / 2, {&samples[i], 1});
  return std::ranges::count(samples, std::byte{0xff}) == std::ssize(samples);
}

std::string read_captures(const capture::Recording& recording, ptx::Steps& steps, CodeReading& reading) {
  const std::int64_t covered = capture::add_distinct_steps(recording.steps, recording.first + 1, steps);
  reading.covers_all_steps = covered == recording.steps.size();
  return fmt::format("steps {} to {}{}", with_commas(recording.first + 1),
                     with_commas(recording.first + covered),
                     reading.covers_all_steps ? "" : ", after which the addresses still change");
}

}  // namespace

CodeReading read_code(const Workload& workload, StrategyKind plain) {
  if (const record::Replay* replay = workload.replay())
    return {replay->analysis(), replay->run().window.describe()};
  const Description description = workload.describe();
  const Place place = plain.target.place;
  const capture::Recording* recording = place == Place::device ? workload.recording() : nullptr;
  const bool has_captures = description.is_adopted() && recording != nullptr && !recording->not_captured &&
                            recording->steps.size() > 0;
  if (!description.is_adopted()) plain.target.user_code = UserCode::split;
  // A built-in workload may look at the result of one plan before it makes the next.
  Plan last;
  Interceptor catcher(plain, [&](const Plan& plan, Strategy& inner) {
    last = plan;
    if (!description.is_users()) inner.submit(plan);
  });
  const ArrayLog log;
  const std::unique_ptr<Run> run = workload.start(catcher);
  if (!has_captures) run->advance(1);
  catcher.wait();

  CodeReading reading;
  ptx::Steps steps{ptx::memory_at(place)};
  std::vector<std::shared_ptr<Buffer>> buffers = log.buffers;
  for (const RunArray& array : run->arrays()) {
    buffers.push_back(array.range.buffer);
    if (array.name.empty()) continue;
    reading.state.push_back(array);
    steps.memory->label(reinterpret_cast<std::uintptr_t>(array.range.data()), array.range.bytes,
                        fmt::format("'{}'", array.name));
  }
  std::erase_if(buffers, [&](const std::shared_ptr<Buffer>& buffer) { return buffer->place() != place; });
  for (const std::shared_ptr<Buffer>& buffer : buffers) ptx::add_buffer(*steps.memory, buffer);
  if (has_captures) {
    reading.steps = read_captures(*recording, steps, reading);
  } else {
    steps.add(1, capture::described(merge({&last, 1}), *steps.memory));
    const bool repeats = description.is_users() && (recording == nullptr || !recording->has_host_state());
    reading.steps = repeats ? "every step" : "the first step";
    reading.covers_all_steps = repeats;
  }
  if (description.is_users() && !description.is_adopted()) {
    for (const std::shared_ptr<Buffer>& buffer : buffers) {
      if (is_untouched(*buffer, *steps.memory))
        steps.memory->mark_blank(reinterpret_cast<std::uintptr_t>(buffer->data()));
    }
    reading.footprints = ptx::prove_footprints(last, buffers, ptx::WithoutCode::trust_footprints).proofs;
  }
  reading.analysis =
      std::make_shared<const ptx::Analysis>(std::move(steps), ptx::Analysis::Values::of_tables);
  return reading;
}

}  // namespace lockstep

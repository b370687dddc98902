#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/fusion/noise.hpp>
#include <lockstep/fusion/rehearsal.hpp>

namespace lockstep::fusion {
namespace {

Range range_of(const Part& part, const Channel& channel) {
  const std::size_t size = channel.array->element_bytes();
  return {channel.array, channel.first * size, (channel.is_scalar ? 1 : part.points) * size};
}

std::string last_writer(const Stage& stage, const Part& part, int channel) {
  std::string name;
  for (const Phase& phase : part.phases) {
    for (const Step& step : phase.steps) {
      if (std::ranges::any_of(step.links,
                              [&](const Link& link) { return link.channel == channel && link.writes(); }))
        name = stage.operations[step.operation].op.name;
    }
  }
  return name;
}

}  // namespace

Rehearsal::Rehearsal(const Stage& stage, StageCode& code, Strategy& plain)
    : stage_(stage), code_(code), plain_(plain) {
  std::set<const Buffer*> seen;
  std::vector<Op> save;
  std::vector<Op> restore;
  for (const Part& part : stage.parts) {
    for (const Channel& channel : part.channels) {
      if (channel.is_stored) stored_.emplace_back(&part, &channel - part.channels.data());
      if ((!channel.is_loaded && !channel.is_stored) || !seen.insert(channel.array.get()).second) continue;
      const Range whole{channel.array, 0, channel.array->bytes()};
      const Range backup{std::make_shared<Buffer>(channel.array->place(), whole.bytes), 0, whole.bytes};
      save.push_back({"save", Copy{}, {whole}, {backup}});
      restore.push_back({"restore", Copy{}, {backup}, {whole}});
    }
  }
  restore_ = {Segment("restore", restore)};
  plain_.submit({Segment("save", save)});
}

double Rehearsal::seconds_per_pass(std::size_t tiling, std::int64_t passes) {
  const Plan plan{code_.launch(tiling, {passes})};
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 4; ++round) {
    least = std::min(least, plain_.time([&] { plain_.submit(plan); }));
    plain_.submit(restore_);
  }
  return least / static_cast<double>(passes);
}

void Rehearsal::require_same_bits(std::size_t tiling, std::int64_t most_of_a_launch, std::int64_t passes) {
  const Launches launches(stage_, passes, most_of_a_launch);
  Plan fused;
  for (std::int64_t i = 0; i < launches.count; ++i)
    fused.push_back(code_.launch(tiling, launches.cycle[i % launches.cycle.size()]));
  for (const Launch& launch : launches.rest) fused.push_back(code_.launch(tiling, launch));
  compare(fused, passes, false);
  // Where the state is flat, the wrong element may hold the right value.
  compare(fused, passes, true);
}

// The fused code goes first, so that it cannot find in scratch what the operations have left there.
void Rehearsal::compare(const Plan& fused, std::int64_t passes, bool roughened) {
  if (roughened) roughen_state();
  plain_.submit(fused);
  const Snapshot actual(results());
  plain_.submit(restore_);
  if (roughened) roughen_state();
  plain_.repeat({{{stage_.unfused()}}, passes});
  const std::vector<Range> ranges = results();
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (actual.is_current(i)) continue;
    const auto& [part, channel] = stored_[i];
    const std::vector<std::byte> expected = plain_.read<std::byte>(ranges[i]);
    std::vector<std::byte> found(expected.size());
    actual.read(i, 0, found);
    const auto byte = std::ranges::mismatch(expected, found).in1 - expected.begin();
    plain_.submit(restore_);
    plain_.wait();
    throw CheckError(fmt::format(
        "fused code differs from the operations that it replaces, at index {} of what '{}' "
        "writes. A footprint of one of them is wrong, or a functor reaches an array through memory "
        "or through a pointer that lies outside it",
        byte / static_cast<std::ptrdiff_t>(part->channels[channel].array->element_bytes()),
        last_writer(stage_, *part, channel)));
  }
  plain_.submit(restore_);
  plain_.wait();
}

void Rehearsal::roughen_state() {
  std::uint64_t arrays = 0;
  for (const Part& part : stage_.parts) {
    for (const Channel& channel : part.channels) {
      if (channel.is_loaded && !channel.is_scalar) roughen(plain_, range_of(part, channel), ++arrays << 40U);
    }
  }
}

std::vector<Range> Rehearsal::results() {
  std::vector<Range> ranges;
  for (const auto& [part, channel] : stored_) {
    unify_nans(plain_, ranges.emplace_back(range_of(*part, part->channels[channel])));
  }
  plain_.wait();
  return ranges;
}

}  // namespace lockstep::fusion

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <set>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/rehearsal.hpp>

namespace lockstep::fusion {
namespace {

Range range_of(const Part& part, const Channel& channel) {
  const std::size_t size = channel.array->element_bytes();
  return {channel.array, channel.first * size, (channel.is_scalar ? 1 : part.points) * size};
}

/// Which NaN an instruction passes on depends on the order of its operands, which the compiler is free to
/// choose.
std::vector<std::byte> with_one_nan(std::vector<std::byte> bytes, const ElementType& type) {
  const auto replace = [&]<class Real>(Real value) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof value) {
      std::memcpy(&value, &bytes[at], sizeof value);
      if (std::isnan(value)) std::memset(&bytes[at], 0xff, sizeof value);
    }
  };
  if (type.scalar == Scalar::f64) replace(0.0);
  if (type.scalar == Scalar::f32) replace(0.0F);
  return bytes;
}

/// Moves each value a little, by its own amount. They keep within their span, so an index that is computed
/// from one stays valid.
template <class Real>
void roughen(Strategy& plain, const Range& range, std::minstd_rand& random) {
  constexpr Real most = 0x1p-8;
  std::vector<Real> values = plain.read<Real>(range);
  const auto [low, high] = std::ranges::minmax(values);
  const Real from_high = low < high ? low : high == 0 ? most : 0;
  for (Real& value : values) {
    const Real way = (value < high ? high : from_high) - value;
    if (std::isfinite(way)) value += way * most * static_cast<Real>(random() % 4096) / 4096;
  }
  plain.write(std::as_bytes(std::span(values)), range);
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
  const Contents actual = take_results();
  if (roughened) roughen_state();
  plain_.repeat({{{stage_.unfused()}}, passes});
  const Contents expected = take_results();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::memcmp(expected[i].data(), actual[i].data(), expected[i].size()) == 0) continue;
    const auto& [part, channel] = stored_[i];
    const auto byte = std::ranges::mismatch(expected[i], actual[i]).in1 - expected[i].begin();
    throw CheckError(
        fmt::format("fused code differs from the operations that it replaces, at index {} of what '{}' "
                    "writes. A footprint "
                    "of one of them is wrong, or a functor reaches an array through memory or through a "
                    "pointer that lies outside it",
                    byte / static_cast<std::ptrdiff_t>(part->channels[channel].array->element_bytes()),
                    last_writer(stage_, *part, channel)));
  }
}

void Rehearsal::roughen_state() {
  std::minstd_rand random;
  for (const Part& part : stage_.parts) {
    for (const Channel& channel : part.channels) {
      if (!channel.is_loaded || channel.is_scalar) continue;
      if (channel.array->type.scalar == Scalar::f64) roughen<double>(plain_, range_of(part, channel), random);
      if (channel.array->type.scalar == Scalar::f32) roughen<float>(plain_, range_of(part, channel), random);
    }
  }
}

Rehearsal::Contents Rehearsal::take_results() {
  Contents contents;
  for (const auto& [part, channel] : stored_) {
    const Range range = range_of(*part, part->channels[channel]);
    contents.push_back(with_one_nan(plain_.read<std::byte>(range), range.buffer->type));
  }
  plain_.submit(restore_);
  plain_.wait();
  return contents;
}

}  // namespace lockstep::fusion

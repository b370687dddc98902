#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/tuner.hpp>

namespace lockstep::fusion {
namespace {

constexpr std::int64_t any_length = std::numeric_limits<std::int64_t>::max();

struct KnownChoices {
  std::mutex mutex;
  std::map<std::string, Choice> by_key;
};

KnownChoices& known_choices() {
  static KnownChoices known;
  return known;
}

Range range_of(const Part& part, const Channel& channel) {
  const std::size_t size = channel.array->element_bytes();
  return {channel.array, channel.first * size, (channel.is_scalar ? 1 : part.points) * size};
}

/// Runs a stage from the same memory again and again.
class Rehearsal {
 public:
  Rehearsal(const Stage& stage, StageCode& code, Strategy& plain)
      : stage_(stage), code_(code), plain_(plain) {
    std::set<const Buffer*> seen;
    std::vector<Op> save;
    std::vector<Op> restore;
    for (const Part& part : stage.parts) {
      for (const Channel& channel : part.channels) {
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

  double seconds_per_pass(const Choice& choice) {
    const Plan plan{code_.launch(choice.tiling, {choice.passes})};
    double least = std::numeric_limits<double>::infinity();
    for (int round = 0; round < 4; ++round) {
      least = std::min(least, plain_.time([&] { plain_.submit(plan); }));
      restore();
    }
    return least / static_cast<double>(choice.passes);
  }

  void require_same_bits(const Choice& choice, std::int64_t passes) {
    plain_.repeat({{{stage_.unfused()}}, passes});
    const std::vector<std::vector<std::byte>> expected = results();
    plain_.submit({code_.launch(choice.tiling, {passes})});
    if (stage_.needs_shadows()) plain_.submit({code_.launch(choice.tiling, {0, true})});
    const std::vector<std::vector<std::byte>> actual = results();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (expected[i] == actual[i]) continue;
      const auto& [part, channel] = stored_[i];
      const Channel& row = part->channels[channel];
      const auto byte = std::mismatch(expected[i].begin(), expected[i].end(), actual[i].begin()).first -
                        expected[i].begin();
      throw CheckError(fmt::format(
          "fused code differs from the operations that it replaces, at index {} of what '{}' writes. A range "
          "of one of "
          "them names the wrong elements, or they are not compiled with exact arithmetic",
          byte / static_cast<std::ptrdiff_t>(row.array->element_bytes()), last_writer(*part, channel)));
    }
  }

 private:
  void restore() { plain_.submit(restore_); }

  std::vector<std::vector<std::byte>> results() {
    std::vector<std::vector<std::byte>> contents;
    stored_.clear();
    for (const Part& part : stage_.parts) {
      for (int channel = 0; channel < std::ssize(part.channels); ++channel) {
        if (!part.channels[channel].is_stored) continue;
        stored_.emplace_back(&part, channel);
        contents.push_back(with_one_nan(plain_.read<std::byte>(range_of(part, part.channels[channel])),
                                        part.channels[channel].array->type));
      }
    }
    restore();
    plain_.wait();
    return contents;
  }

  /// Which NaN an instruction passes on depends on the order of its operands, which the compiler is free to
  /// choose.
  static std::vector<std::byte> with_one_nan(std::vector<std::byte> bytes, const ElementType& type) {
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

  [[nodiscard]] std::string last_writer(const Part& part, int channel) const {
    std::string name;
    for (const Phase& phase : part.phases) {
      for (const Step& step : phase.steps) {
        if (std::ranges::any_of(step.links,
                                [&](const Link& link) { return link.channel == channel && link.writes(); }))
          name = stage_.operations[step.operation].op.name;
      }
    }
    return name;
  }

  const Stage& stage_;
  StageCode& code_;
  Strategy& plain_;
  Plan restore_;
  std::vector<std::pair<const Part*, int>> stored_;
};

/// Those for a loop of any length.
std::vector<Choice> candidates_of(const Stage& stage, const StageCode& code, Place place) {
  const bool has_halo = std::ranges::any_of(stage.parts, [](const Part& part) { return part.halo() > 0; });
  std::vector<Choice> all;
  for (std::size_t tiling = 0; tiling < code.tilings().size(); ++tiling) {
    const auto most = [&](double share) {
      return std::max<std::int64_t>(most_passes(stage, code.tilings()[tiling], share), 1);
    };
    if (place == Place::host || !has_halo) {
      all.push_back({tiling, most(0.8)});
      continue;
    }
    for (std::int64_t passes = 1; passes <= most(0.25);
         passes += std::max<std::int64_t>(std::bit_floor(std::uint64_t(passes)) / 2, 1))
      all.push_back({tiling, passes});
  }
  return all;
}

}  // namespace

Launches::Launches(const Stage& stage, std::int64_t total, std::int64_t most) {
  const bool alternates = stage.needs_shadows();
  cycle = alternates ? std::vector<Launch>{{most, false}, {most, true}} : std::vector<Launch>{{most}};
  count = total / (most * std::ssize(cycle)) * std::ssize(cycle);
  const std::int64_t left = total - count * most;
  if (left > 0)
    rest = alternates ? std::vector<Launch>{{left - left / 2, false}, {left / 2, true}}
                      : std::vector<Launch>{{left}};
}

std::optional<Choice> known_choice(const StageCode& code, std::int64_t passes) {
  const std::scoped_lock lock(known_choices().mutex);
  const auto found = known_choices().by_key.find(code.key());
  if (found == known_choices().by_key.end() || found->second.tried_for < passes) return std::nullopt;
  return found->second;
}

Choice choose(const Stage& stage, StageCode& code, std::int64_t passes, Strategy& plain) {
  const NvtxRange range("tune");
  std::vector<Choice> candidates = candidates_of(stage, code, plain.target().place);
  const std::int64_t longest = std::ranges::max(candidates, {}, &Choice::passes).passes;
  const bool has_options = candidates.size() > 1;
  Choice best = candidates[0];
  best.tried_for = has_options ? 0 : any_length;
  if (const auto cached = has_options ? read_cached(code.key()) : std::nullopt)
    std::istringstream(*cached) >> best.tiling >> best.passes >> best.tried_for;

  // The case does not define what follows its last step, so no trial may be longer than the loop.
  Rehearsal rehearsal(stage, code, plain);
  if (best.tried_for < passes) {
    const bool passes_are_fixed = candidates.size() == code.tilings().size();
    double least = std::numeric_limits<double>::infinity();
    for (const Choice& one : candidates) {
      if (one.passes > passes && !passes_are_fixed) continue;
      const double seconds = rehearsal.seconds_per_pass({one.tiling, std::min(one.passes, passes)});
      if (seconds < least) best = one;
      least = std::min(least, seconds);
    }
    best.tried_for = passes >= std::min<std::int64_t>(longest, 32) ? any_length : passes + passes / 2;
    write_cached(code.key(), fmt::format("{} {} {}", best.tiling, best.passes, best.tried_for));
  }
  if (stage.kind == Stage::Kind::fused)
    rehearsal.require_same_bits(best, std::min({best.passes, passes, std::int64_t{3}}));
  const std::scoped_lock lock(known_choices().mutex);
  return known_choices().by_key[code.key()] = best;
}

}  // namespace lockstep::fusion

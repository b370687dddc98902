#include <cmath>

#include <lockstep/core/support/address.hpp>
#include <lockstep/fusion/captured/trial.hpp>
#include <lockstep/fusion/noise.hpp>

namespace lockstep::captured {
namespace {

using ptx::Intervals;

Range range_of(std::uint64_t begin, std::uint64_t end, Scalar type = Scalar::opaque) {
  const auto buffer =
      std::make_shared<Buffer>(Place::device, Buffer::Borrowed{pointer_at(begin), end - begin});
  buffer->type.scalar = type;
  return {buffer, 0, end - begin};
}

}  // namespace

// Noise spares whatever may give an address, and the memory that the host can see.
Trial::Trial(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench)
    : cycle_(cycle), stretch_(stretch), passes_(passes), bench_(bench) {
  std::map<const ptx::Allocation*, std::map<Scalar, Intervals::List>> typed;
  ptx::ByteSet changed, written_by_steps;
  for (const std::size_t operation : cycle.analysis().distinct())
    written_by_steps |= cycle.analysis().of(operation).known[ptx::Mode::write].possible;
  for (const std::size_t operation : stretch) {
    changed |= cycle.analysis().changed_by(operation);
    cycle.for_each_range(
        operation, [&](const ptx::Site& site, const ptx::Allocation& within, Intervals::Interval bytes) {
          if (!within.is_shared_with_host && (site.steers || site.type != Scalar::opaque))
            typed[&within][site.steers ? Scalar::opaque : site.type].push_back(bytes);
        });
  }
  for (auto& [allocation, of_types] : typed) {
    for (const auto& [type, other] :
         {std::pair(Scalar::f32, Scalar::f64), std::pair(Scalar::f64, Scalar::f32)}) {
      for (const auto& [begin, end] :
           Intervals(of_types[type]) - Intervals(of_types[other]) - Intervals(of_types[Scalar::opaque])) {
        if ((begin | end) % bytes_of(type) != 0 ||
            (bench.options.is_embedded && !written_by_steps.has_any(begin, end)))
          continue;
        reals_.push_back(range_of(begin, end, type));
        changed |= {begin, end};
      }
    }
  }
  for (const ptx::Allocation* one : cycle.analysis().memory().holding(changed)) {
    const ptx::ByteSet own = changed & one->all();
    changed_.push_back(range_of(own.first(), own.last() + 1));
  }
  bench_.plain.wait();
  before_ = Snapshot(changed_);
}

Trial::~Trial() {
  try {
    start(false);
  } catch (const std::exception&) {
    return;  // the GPU has failed, and will again at its next use
  }
}

void Trial::start(bool with_noise) {
  bench_.plain.wait();
  before_.restore();
  for (std::size_t i = 0; with_noise && i < reals_.size(); ++i)
    fusion::roughen(bench_.plain, reals_[i], (i + 1) << 40U);
}

void Trial::finish(bool with_noise) {
  for (std::size_t i = 0; with_noise && i < reals_.size(); ++i) fusion::unify_nans(bench_.plain, reals_[i]);
  bench_.plain.wait();
}

std::vector<const Pass*> Trial::first_passes(std::int64_t count) const {
  std::vector<const Pass*> some(count);
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = passes_[i % passes_.size()];
  return some;
}

// What is dead in the whole cycle may be live in a stretch that repeats by itself.
Segment Trial::segment_of(const LoadedProgram& program, std::int64_t passes) const {
  if (stretch_.size() == cycle_.size()) return program.plan_for(first_passes(passes))[0];
  std::vector<Segment> each;
  Edges edges;
  for (const Pass* pass : first_passes(passes)) {
    edges.push_back(each.empty() ? std::vector<int>() : std::vector{static_cast<int>(each.size()) - 1});
    each.push_back(program.plan_for({&pass, 1})[0]);
  }
  return compose("trial", each, edges);
}

double Trial::seconds_per_pass(const LoadedProgram& program) {
  constexpr double long_enough = 4e-4, hopeless = 1.3;
  constexpr int rounds = 5;
  const std::int64_t at_once = std::min<std::int64_t>(program.program().parts[0].most_passes, 64);
  std::int64_t passes = std::max<std::int64_t>(2 * at_once, 2);
  while (least_seconds_ > 0 && static_cast<double>(passes) * least_seconds_ < long_enough &&
         2 * passes <= program.passes_of_a_batch())
    passes *= 2;
  const std::function<void()> launch = bench_.graph_of(program.plan_for(first_passes(passes))[0]);
  start(false);
  double least = HUGE_VAL;
  for (int round = 0;
       round < rounds && (round < 2 || least < hopeless * least_seconds_ || least_seconds_ == 0); ++round)
    least = std::min(least, bench_.plain.time(launch) / static_cast<double>(passes));
  if (least_seconds_ == 0) {
    least_seconds_ = least;
    return seconds_per_pass(program);
  }
  least_seconds_ = std::min(least_seconds_, least);
  return least;
}

// Three launches use both lists of copies, and one the kernel that copies back.
std::optional<std::string> Trial::difference(const LoadedProgram& program) {
  const std::int64_t at_once = std::clamp<std::int64_t>(program.program().parts[0].most_passes, 1, 32);
  for (const auto& [with_noise, passes] :
       {std::pair{false, 4 * at_once - 1}, {true, 2 * at_once}, {true, 1}}) {
    start(with_noise);
    bench_.graph_of(segment_of(program, passes))();
    finish(with_noise);
    const Snapshot found(changed_, SavedFor::comparison);
    start(with_noise);
    for (const Pass* pass : first_passes(passes)) {
      const auto ops = std::span(pass->ops).subspan(stretch_[0], stretch_.size());
      bench_.plain.submit({Segment("original", {ops.begin(), ops.end()}, Edges(ops.size()))});
    }
    finish(with_noise);
    for (std::size_t i = 0; i < changed_.size(); ++i) {
      if (found.is_current(i)) continue;
      ptx::Memory& memory = cycle_.analysis().memory();
      return fmt::format("fused code leaves other bits in {} than the original kernels, {}",
                         memory.name_of(*memory.at(reinterpret_cast<std::uintptr_t>(changed_[i].data()))),
                         with_noise ? "once noise is added to the data" : "on the program's data");
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::captured

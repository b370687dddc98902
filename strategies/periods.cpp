#include <lockstep/capture/described_steps.hpp>
#include <lockstep/strategies/periods.hpp>

namespace lockstep {
namespace {

using captured::Pass;

Pass pass_of(const Plan& plan, ptx::Memory& memory) {
  Pass pass;
  for (const Segment& segment : plan) {
    std::ranges::copy(segment.ops(), std::back_inserter(pass.ops));
    std::ranges::move(capture::described(segment, memory), std::back_inserter(pass.code));
  }
  for (ptx::Operation& operation : pass.code) operation.after.clear();
  captured::replace_transfers(pass.code, memory);
  return pass;
}

Pass joined(std::span<Pass> steps) {
  Pass all;
  for (Pass& step : steps) {
    std::ranges::move(step.ops, std::back_inserter(all.ops));
    std::ranges::move(step.code, std::back_inserter(all.code));
  }
  return all;
}

/// The words of its arguments that give addresses, and are too large to be an index.
std::vector<std::uint64_t> pointers_of(const ptx::Launch& launch) {
  std::vector<std::uint64_t> pointers;
  for (std::size_t i = 0; !launch.why_unknown() && i < launch.arguments.size(); ++i) {
    for (std::size_t end = sizeof(std::int64_t); end <= launch.arguments[i].size();
         end += sizeof(std::int64_t)) {
      const auto word = capture::unpacked<std::int64_t>(std::string_view(launch.arguments[i]).substr(0, end));
      const ptx::Parameter::Field* field = launch.kernel->parameters[i].field_at(end - 1);
      if (launch.kernel->steers[i][end - 1] && word > UINT32_MAX &&
          (field == nullptr ||
           (field->bytes == sizeof word && field->type != ptx::Parameter::Field::Type::real)))
        pointers.push_back(word);
    }
  }
  return pointers;
}

/// Without `with_indices`, it leaves out the integers among the arguments.
std::string shape_of(const Pass& pass, bool with_indices) {
  std::string shape;
  for (std::size_t i = 0; i < pass.code.size(); ++i) {
    const ptx::Launch* launch = pass.code[i].launch();
    std::string own = launch == nullptr || with_indices
                          ? pass.code[i].key()
                          : capture::packed(launch->kernel.get()) + capture::packed(launch->sizes);
    if (launch != nullptr)
      own += capture::packed(std::array{launch->shared_bytes, launch->groups_blocks ? 1U : 0U});
    for (const std::uint64_t pointer :
         launch != nullptr ? pointers_of(*launch) : std::vector<std::uint64_t>())
      own += capture::packed(pointer);
    shape += capture::packed(std::array{own.size(), pass.ops[i].what.index()}) + own;
  }
  return shape;
}

void mark_varying_arguments(std::vector<Pass>& passes) {
  for (std::size_t i = 0; i < passes[0].code.size(); ++i) {
    auto* launch = std::get_if<ptx::Launch>(&passes[0].code[i].what);
    for (std::size_t number = 0;
         launch != nullptr && !launch->why_unknown() && number < launch->arguments.size(); ++number) {
      const std::string& first = launch->arguments[number];
      const ptx::Parameter& parameter = launch->kernel->parameters[number];
      std::vector<bool>& varies = launch->varies.emplace_back(first.size());
      for (const Pass& pass : passes) {
        const std::string& other = pass.code[i].launch()->arguments[number];
        if (other == first) continue;
        if (parameter.escapes) varies.assign(first.size(), true);
        for (const auto& [offset, bytes, type] : parameter.fields) {
          if (first.compare(offset, bytes, other, offset, bytes) != 0)
            std::fill_n(varies.begin() + static_cast<std::ptrdiff_t>(offset), bytes, true);
        }
      }
    }
  }
}

struct Repetition {
  std::size_t period = 1, steps = 0;
};

/// The whole periods at the start. A longer period must cover far more.
Repetition repetition_of(std::span<const std::size_t> shapes) {
  constexpr std::size_t longest_period = 32;
  Repetition best;
  for (std::size_t period = 1; period <= std::min(longest_period, shapes.size() / 2); ++period) {
    const std::size_t steps =
        (std::mismatch(shapes.begin() + static_cast<std::ptrdiff_t>(period), shapes.end(), shapes.begin())
             .first -
         shapes.begin()) /
        period * period;
    if (steps >= 2 * period && 2 * steps > 3 * best.steps) best = {period, steps};
  }
  return best;
}

std::vector<std::size_t> numbered_shapes(const std::vector<Pass>& steps, bool with_indices) {
  std::unordered_map<std::string, std::size_t> known;
  std::vector<std::size_t> numbers;
  numbers.reserve(steps.size());
  for (const Pass& step : steps)
    numbers.push_back(known.try_emplace(shape_of(step, with_indices), known.size()).first->second);
  return numbers;
}

}  // namespace

// An unknown offset is bounded by its allocation.
std::string Periods::key(ptx::Memory& memory) const {
  std::string all = shape_of(passes.at(0), true);
  for (const ptx::Operation& operation : passes[0].code) {
    if (operation.launch() == nullptr) continue;
    for (const std::vector<bool>& varies : operation.launch()->varies)
      std::ranges::copy(varies, std::back_inserter(all));
    for (const std::uint64_t pointer : pointers_of(*operation.launch())) {
      if (const ptx::Allocation* within = memory.at(pointer))
        all += capture::packed(std::array{within->start, within->bytes});
    }
  }
  return all;
}

// Integers that come round again, such as the colour of a sweep, are better compiled in than left to vary.
std::vector<Periods> periods_of(const Loop& loop, ptx::Memory& memory) {
  const std::int64_t cycle = std::ssize(loop.cycle);
  std::vector<Pass> steps;
  for (const Plan& plan : std::span(loop.cycle).first(std::min(cycle, loop.max_passes)))
    steps.push_back(pass_of(plan, memory));
  std::vector<Periods> all(1);
  const auto add_remainder = [&](std::size_t first, std::size_t end) {
    constexpr std::int64_t negligible = 48, longest = 32, shortest_loop = 16;
    const auto count = static_cast<std::int64_t>(end - first);
    const bool matters = loop.max_passes >= shortest_loop && count * negligible > loop.max_passes &&
                         count <= longest && 3 * count <= loop.max_passes;
    std::vector<Pass> own;
    for (const Plan& plan : std::span(loop.cycle).subspan(first, end - first))
      matters ? own.push_back(pass_of(plan, memory))
              : static_cast<void>(std::ranges::copy(plan, std::back_inserter(all.back().rest)));
    if (matters) mark_varying_arguments(all.emplace_back(Periods{{joined(own)}, 1, count, {}, true}).passes);
  };
  if (loop.max_passes > cycle || steps.size() == 1) {
    const std::int64_t period = std::ssize(steps);
    all[0] = {{joined(steps)}, loop.max_passes / period, period};
    mark_varying_arguments(all[0].passes);
    add_remainder(0, loop.max_passes % period);
    return all;
  }
  const std::vector<std::size_t> loose = numbered_shapes(steps, false), strict = numbered_shapes(steps, true);
  std::size_t done = 0;
  for (std::size_t first = 0; first < steps.size();) {
    const Repetition any = repetition_of(std::span(loose).subspan(first)),
                     exact = repetition_of(std::span(strict).subspan(first));
    const auto [period, count] = 5 * exact.steps >= 4 * any.steps ? exact : any;
    if (count == 0) {
      ++first;
      continue;
    }
    add_remainder(std::exchange(done, first + count), first);
    Periods& next = all.emplace_back(Periods{.count = static_cast<std::int64_t>(count / period),
                                             .steps = static_cast<std::int64_t>(period)});
    for (; first < done; first += period)
      next.passes.push_back(joined(std::span(steps).subspan(first, period)));
    mark_varying_arguments(next.passes);
  }
  add_remainder(done, steps.size());
  return all;
}

}  // namespace lockstep

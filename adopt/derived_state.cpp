#include <cmath>

#include <fmt/format.h>

#include <lockstep/adopt/derived_state.hpp>
#include <lockstep/capture/described_steps.hpp>
#include <lockstep/core/support/address.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/roles.hpp>

namespace lockstep::adopt {
namespace {

std::string next_name(const std::vector<StateArray>& state) {
  return fmt::format("array{}", state.size() + 1);
}

/// Between the parts that the steps write, memory may hold anything.
template <class Real>
StateArray array_of_reals(std::string name, std::uint64_t start, std::uint64_t bytes,
                          const ptx::ArrayUse& use) {
  StateArray array = borrow(std::move(name), pointer_at<Real>(start), bytes / sizeof(Real));
  if (use.written.size() == bytes) return array;
  std::vector<Real> values(bytes / sizeof(Real));
  use.allocation->read(start - use.allocation->start, std::as_writable_bytes(std::span(values)));
  return std::ranges::all_of(values, [](Real value) { return std::isfinite(value); })
             ? array
             : array.allow_not_finite();
}

}  // namespace

std::vector<StateArray> derived_state(const capture::Steps& steps, const Solver& solver) {
  ptx::Steps described{ptx::memory_at(Place::device)};
  if (const std::int64_t covered = capture::add_distinct_steps(steps, 1, described); covered < steps.size())
    throw NotSupported(fmt::format("each of its first {} steps touches other memory", with_commas(covered)));
  const ptx::Analysis analysis(std::move(described), ptx::Analysis::Values::of_tables, 1);
  for (const std::size_t operation : analysis.distinct()) {
    if (analysis.of(operation).is_unbounded || analysis.of(operation).has_inner_pointers)
      throw NotSupported(fmt::format("'{}' may touch any memory, as {}",
                                     analysis.operations()[operation].name,
                                     analysis.of(operation).why_unknown()));
  }
  const auto counter = reinterpret_cast<std::uintptr_t>(solver.step_number.data());
  std::vector<StateArray> state;
  for (ptx::ArrayUse& use : ptx::array_uses(analysis, &ptx::Accesses::bounds)) {
    use.written =
        use.written - ptx::ByteSet(counter, counter + solver.step_number.size() * sizeof(std::int64_t));
    if (use.written.empty() || (use.carried.possible.empty() && !use.has_unread_bytes)) continue;
    const std::uint64_t start = use.written.first(), bytes = use.written.last() + 1 - start;
    const bool has_reals =
        use.allocation->read && start % bytes_of(use.type) == 0 && bytes % bytes_of(use.type) == 0;
    state.push_back(has_reals && use.type == Scalar::f64
                        ? array_of_reals<double>(next_name(state), start, bytes, use)
                    : has_reals && use.type == Scalar::f32
                        ? array_of_reals<float>(next_name(state), start, bytes, use)
                        : borrow(next_name(state), pointer_at<std::uint8_t>(start), bytes));
  }
  if (state.empty()) throw NotSupported("its steps leave nothing in memory");
  return state;
}

std::vector<StateArray> derived_state(const Solver& solver) {
  std::set<const Buffer*> seen{solver.step_number.range().buffer.get()};
  std::vector<StateArray> state;
  for (const Segment& segment : solver.step) {
    for (const Op& op : segment.ops()) {
      for (const Range& range : op.writes) {
        const std::shared_ptr<Buffer>& buffer = range.buffer;
        if (!buffer->is_scratch() && !buffer->is_internal && seen.insert(buffer.get()).second)
          state.emplace_back(next_name(state), Range{buffer, 0, buffer->bytes()}, buffer->type);
      }
    }
  }
  return state;
}

}  // namespace lockstep::adopt

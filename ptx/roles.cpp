#include <lockstep/ptx/roles.hpp>

namespace lockstep::ptx {
namespace {

/// The bytes that some step reads before it has written them.
Accesses::Bytes inputs_of_steps(const Analysis& analysis, Extent extent) {
  ByteSet::Builder possible, certain;
  std::set<std::vector<const Accesses*>> seen;
  for (const Steps::Step& step : analysis.steps().steps) {
    std::vector<const Accesses*> all;
    for (std::size_t i = step.first; i < step.end; ++i) all.push_back(&analysis.of(i));
    if (!seen.insert(all).second) continue;
    Accesses::Bytes written;
    for (const Accesses* one : all) {
      const ByteSet vague =
          one->are_known() ? ByteSet() : (one->*extent)[Mode::read] | (one->*extent)[Mode::atomic];
      possible.add((one->inputs.possible | vague) - written.certain);
      certain.add(one->inputs.certain - written.possible - one->contested);
      written = {written.possible | one->may_change(), written.certain | one->known[Mode::write].certain};
    }
  }
  return {possible.build(), certain.build()};
}

}  // namespace

const char* word_of(ArrayUse::Role role) {
  return std::array{"state", "output", "scratch", "table"}.at(static_cast<std::size_t>(role));
}

std::vector<ArrayUse> array_uses(const Analysis& analysis, Extent extent) {
  std::vector<ArrayUse> uses;
  std::set<const Allocation*> seen;
  std::map<const Allocation*, Scalar> types;
  ByteSet written, surely_written, read, tables;
  for (const std::size_t operation : analysis.distinct()) {
    const Accesses& one = analysis.of(operation);
    const ByteSet changed = (one.*extent)[Mode::write] | (one.*extent)[Mode::atomic];
    written |= changed;
    surely_written |= one.known[Mode::write].certain | one.known[Mode::atomic].certain;
    tables |= one.tables;
    if (analysis.operations()[operation].launch() != nullptr || !changed.empty())
      read |= (one.*extent)[Mode::read];
    // Addresses differ from run to run, so the kernel's arguments give the order.
    std::vector<const Allocation*> touched = analysis.memory().holding(changed | (one.*extent)[Mode::read]);
    const Launch* launch = analysis.operations()[operation].launch();
    std::ranges::stable_sort(touched, {}, [&](const Allocation* allocation) {
      return launch != nullptr ? launch->first_pointer_into(allocation->start, allocation->end())
             : changed.meets(allocation->all()) ? 1
                                                : 0;
    });
    for (const Allocation* allocation : touched) {
      if (seen.insert(allocation).second) uses.push_back({allocation});
    }
    for (const auto& [pointer, type] : one.stored_types) {
      Scalar& known = types.try_emplace(analysis.memory().at(pointer), type).first->second;
      if (known != type) known = Scalar::opaque;
    }
  }
  const Accesses::Bytes inputs = inputs_of_steps(analysis, extent);
  for (ArrayUse& use : uses) {
    using enum ArrayUse::Role;
    const ByteSet all = use.allocation->all();
    use.written = written & all;
    use.has_unread_bytes = !(use.written - read).empty();
    use.carried = {inputs.possible & use.written, inputs.certain & surely_written & all};
    use.role = use.written.empty()             ? table
               : !use.carried.possible.empty() ? state
               : read.meets(use.written)       ? scratch
                                               : output;
    use.type = types.try_emplace(use.allocation, Scalar::opaque).first->second;
    use.gives_addresses = tables.meets(all);
  }
  return uses;
}

}  // namespace lockstep::ptx

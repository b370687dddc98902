#include <lockstep/ptx/threads/machine.hpp>

namespace lockstep::ptx {
namespace {

// Counts of work, and no clock, so that a result is the same on every machine.
constexpr double most_quick_work = 1e8, least_of_a_list = 2e8, of_a_listed_thread = 1500,
                 most_of_a_list = 2e10;

}  // namespace

RunOutcome interpret(const Launch& launch, Memory& memory, const Effort& effort, Observer& observer) {
  return Machine(launch, memory, effort, observer).run();
}

Lattice lattice_of(const Formula& address, std::uint64_t bytes, const Counts& counts) {
  Lattice lattice{static_cast<std::uint64_t>(address.range(counts).first), bytes};
  for (int k = 0; k < most_variables; ++k) {
    if (address.factors[k] != 0)
      lattice.axes.push_back(
          {static_cast<std::uint64_t>(magnitude(address.factors[k])), static_cast<std::uint64_t>(counts[k])});
  }
  return lattice;
}

void ThreadObserver::see(const Box& box, std::span<const BoxAccess> accesses) {
  std::vector<const BoxAccess*> wanted;
  for (const BoxAccess& access : accesses) {
    if (wants(*access.site, lattice_of(access.address, access.bytes, box.counts))) wanted.push_back(&access);
  }
  for (std::int64_t first = 0; !wanted.empty() && static_cast<double>(first) < box.size();
       first += BoxLanes::most) {
    const BoxLanes lanes(box, first);
    const auto values_of = [&](const Formula& formula) { return Value::of(lanes.values_of(formula)); };
    const std::array position{values_of(box.position[0]), values_of(box.position[1]),
                              values_of(box.position[2])};
    for (const BoxAccess* one : wanted)
      see(ListedAccess{one->site, one->is_certain, one->bytes, one->origin, values_of(one->address), position,
                       lanes.size()});
  }
}

RunOutcome Machine::run() {
  Group all{.paths = {{.registers = std::vector<Value>(program_.registers)}}};
  for (int axis = 0; axis < 3; ++axis) {
    all.box.counts[axis] = std::int64_t{launch_.sizes[axis]} * launch_.sizes[3 + axis];
    all.box.position[axis].factors[axis] = all.box.counts[axis] > 1 ? 1 : 0;
  }
  most_work_ = effort_.lists_threads
                   ? std::min(least_of_a_list + of_a_listed_thread * all.box.size(), most_of_a_list)
                   : 10 * most_quick_work;
  run_to_end(std::move(all));
  return outcome_;
}

bool Machine::is_tired() const { return !effort_.lists_threads && work_ > most_quick_work; }

void Machine::run_to_end(Group first) {
  std::vector<Group> parts;
  parts.push_back(std::move(first));
  while (!parts.empty() && outcome_.is_complete) {
    Group group = std::move(parts.back());
    parts.pop_back();
    if (const std::optional<Division> division = advance(group)) {
      divide(std::move(group), *division, parts);
    } else {
      report(group);
    }
  }
}

void Machine::report(Group& group) {
  constexpr double work_of_an_access = 200;
  // A set of bytes holds a word for every 64 of the longest stride.
  for (const BoxAccess& access : group.accesses)
    work_ +=
        work_of_an_access +
        std::min(static_cast<double>(magnitude(std::ranges::max(access.address.factors, {}, magnitude))) / 64,
                 group.box.size());
  if (!group.accesses.empty()) observer_.see(group.box, group.accesses);
  group.accesses.clear();
}

bool Machine::takes_a_list(const Group& group, const Division& division) {
  return division.kind == Division::Kind::list ||
         (division.kind == Division::Kind::rough_cut && group.box.size() <= 2 * BoxLanes::most) ||
         (division.kind == Division::Kind::factor && std::ranges::count(group.box.counts, 1) == 0);
}

bool Machine::allows(const Group& group, const Division& division) const {
  return effort_.lists_threads ||
         (!is_tired() && !takes_a_list(group, division) && division.kind != Division::Kind::rough_cut);
}

void Machine::divide(Group group, const Division& division, std::vector<Group>& parts) {
  constexpr double work_of_a_copy = 2000, work_of_an_access = 40;
  work_ += work_of_a_copy + work_of_an_access * static_cast<double>(group.accesses.size());
  // With fewer variables, the statement may need another division, or none.
  if (!std::exchange(group.was_divided, true) && group.merge_variables())
    return parts.push_back(std::move(group));
  if (takes_a_list(group, division)) return run_as_lists(std::move(group));
  if (division.kind == Division::Kind::partition) {
    const Lanes& values = *division.values.lanes();
    std::array<std::vector<std::uint32_t>, 2> sides;
    for (std::uint32_t lane = 0; lane < values.size(); ++lane)
      sides[values[lane] == values[0] ? 0 : 1].push_back(lane);
    if (sides[0].size() < sides[1].size()) std::swap(sides[0], sides[1]);
    work_ += static_cast<double>(values.size()) * 10;
    for (const std::vector<std::uint32_t>& side : sides) parts.push_back(group.among(side));
  } else if (division.kind == Division::Kind::factor) {
    const auto free = static_cast<int>(std::ranges::find(group.box.counts, 1) - group.box.counts.begin());
    parts.push_back(group.after({Substitution::Kind::factor, division.variable, free, 0, division.at}));
  } else {
    // The smaller part comes first, so few are waiting at any time.
    std::array<std::pair<std::int64_t, std::int64_t>, 2> sides{
        {{0, division.at}, {division.at, group.box.counts[division.variable] - division.at}}};
    if (sides[0].second < sides[1].second) std::swap(sides[0], sides[1]);
    for (const auto& [first, count] : sides)
      parts.push_back(group.after({Substitution::Kind::part, division.variable, 0, first, count}));
  }
}

void Machine::run_as_lists(Group group) {
  constexpr std::int64_t sample = 8 * BoxLanes::most;
  report(group);
  const double work_before = work_, threads = group.box.size();
  for (std::int64_t first = 0; static_cast<double>(first) < threads && outcome_.is_complete;
       first += BoxLanes::most) {
    if (first >= sample &&
        work_before + (work_ - work_before) * threads / static_cast<double>(first) > most_work_)
      outcome_.is_complete = false;
    run_to_end(group.as_list(BoxLanes(group.box, first)));
  }
}

}  // namespace lockstep::ptx

#include <fmt/format.h>

#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/hazards.hpp>

namespace lockstep::ptx {
namespace {

constexpr std::size_t most_of_a_kind = 3;

/// An address beyond the allocation that a pointer is into, if that is reached from it. But the pointer may
/// be the end of the array before, or lie just before the next, and then all is reached outside.
std::optional<std::uint64_t> overrun(std::uint64_t pointer, const Allocation& own,
                                     const Accesses::Reach& reach, Memory& memory) {
  const auto [start, end] = memory.mapping_of(own);
  if (own.is_a_part) return std::nullopt;
  if (reach.highest >= end &&
      (pointer == own.start || reach.lowest < end || memory.at(reach.highest) == nullptr))
    return reach.highest;
  if (reach.lowest < start &&
      (own.has_margins || reach.highest >= start || memory.at(reach.lowest) == nullptr))
    return reach.lowest;
  return std::nullopt;
}

std::optional<Hazard> find_out_of_bounds(const Analysis& analysis, std::size_t operation) {
  const Accesses& accesses = analysis.of(operation);
  Memory& memory = analysis.memory();
  if (analysis.operations()[operation].launch() == nullptr) return std::nullopt;
  for (const Mode mode : {Mode::write, Mode::atomic, Mode::read}) {
    const auto found = [&, mode](std::uint64_t address, const std::string& where) {
      const Site* site = analysis.site_at(operation, mode, address);
      return Hazard{Hazard::Kind::out_of_bounds,
                    operation,
                    true,
                    mode == Mode::read,
                    {address, address + 1},
                    fmt::format("{} has {} {}", name_of(analysis, operation),
                                site != nullptr ? describe(*site) : "an access", where)};
    };
    for (const auto& [pointer, reach] : accesses.reaches[mode]) {
      const Allocation* own = memory.at(pointer);
      const std::optional<std::uint64_t> address =
          own != nullptr ? overrun(pointer, *own, reach, memory) : std::nullopt;
      if (!address) continue;
      const bool is_before = *address < own->start;
      return found(*address,
                   fmt::format("that reaches {} {} of {}",
                               counted(static_cast<std::int64_t>(is_before ? own->start - *address
                                                                           : *address + 1 - own->end()),
                                       "byte"),
                               is_before ? "before the start" : "past the end", memory.name_of(*own)));
    }
    ByteSet outside = memory.is_complete() ? accesses.known[mode].certain : ByteSet();
    for (const Allocation* allocation : memory.holding(outside)) outside = outside - allocation->all();
    if (!outside.empty())
      return found(outside.first(), fmt::format("of {:#x}, which is in no allocation", outside.first()));
  }
  return std::nullopt;
}

std::optional<Hazard> find_unwritten_read(const Analysis& analysis) {
  ByteSet blank = analysis.memory().blank();
  for (const std::size_t operation : analysis.distinct()) {
    const Accesses& accesses = analysis.of(operation);
    ByteSet unwritten = (accesses.inputs.certain & blank) - accesses.contested;
    if (!accesses.are_known()) unwritten = unwritten - accesses.may_change();
    blank = blank - accesses.may_change();
    if (unwritten.empty() || analysis.operations()[operation].launch() == nullptr) continue;
    const std::uint64_t address = unwritten.first();
    const Mode mode =
        accesses.known[Mode::read].certain.has_any(address, address + 1) ? Mode::read : Mode::atomic;
    return Hazard{Hazard::Kind::unwritten_read,
                  operation,
                  true,
                  true,
                  unwritten,
                  fmt::format("nothing has written {}, but {}", analysis.memory().describe(address),
                              describe_access(name_of(analysis, operation), mode,
                                              analysis.site_at(operation, mode, address), true))};
  }
  return std::nullopt;
}

/// Of a race, one with a read is graver, and of an access out of bounds a write.
std::pair<bool, bool> gravity_of(const Hazard& hazard) {
  return {hazard.reads != (hazard.kind == Hazard::Kind::out_of_bounds), hazard.is_certain};
}

/// One for each name. Its launches are searched until one has a grave hazard.
template <class Find>
void add_of_kernels(const Analysis& analysis, int threads, Find find, std::vector<Hazard>& to) {
  std::map<std::string, std::size_t> numbers;
  std::vector<std::vector<std::size_t>> launches;
  for (const std::size_t operation : analysis.distinct()) {
    const std::size_t number =
        numbers.try_emplace(analysis.operations()[operation].name, numbers.size()).first->second;
    launches.resize(numbers.size());
    launches[number].push_back(operation);
  }
  std::vector<std::vector<Hazard>> of_names(launches.size());
  parallel_for(std::ssize(launches), threads, [&](std::int64_t number, int /*thread*/) {
    for (const std::size_t operation : launches[number]) {
      const std::optional<Hazard> one = find(analysis, operation);
      if (one && (of_names[number].empty() || gravity_of(*one).first)) of_names[number] = {*one};
      if (one && gravity_of(*one).first) break;
    }
  });
  std::vector<Hazard> found;
  for (const std::vector<Hazard>& some : of_names) found.insert(found.end(), some.begin(), some.end());
  std::ranges::stable_sort(found, std::greater<>(), gravity_of);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const bool needs_a_trial = found[i].kind == Hazard::Kind::race_of_blocks;
    if (i < most_of_a_kind || needs_a_trial) to.push_back(found[i]);
  }
}

}  // namespace

Hazards find_hazards(const Analysis& analysis) {
  constexpr int most_shadows = 4;  // each may take as much memory as the arrays
  Hazards hazards = find_races(analysis, most_of_a_kind);
  add_of_kernels(analysis, std::min(cpu_threads(), most_shadows), find_race_of_blocks, hazards.found);
  add_of_kernels(analysis, cpu_threads(), find_out_of_bounds, hazards.found);
  if (std::optional<Hazard> one = find_unwritten_read(analysis)) hazards.found.push_back(std::move(*one));
  return hazards;
}

std::string name_of(const Analysis& analysis, std::size_t operation) {
  const Steps::Step& step = analysis.steps().step_of(operation);
  const std::string& name = analysis.operations()[operation].name;
  const auto count_until = [&](std::size_t end) {
    return std::ranges::count(std::span(analysis.operations()).subspan(step.first, end - step.first), name,
                              &Operation::name);
  };
  return count_until(step.end) > 1 ? fmt::format("'{} #{}'", name, count_until(operation + 1))
                                   : fmt::format("'{}'", name);
}

std::string describe_access(const std::string& subject, Mode mode, const Site* site, bool is_certain) {
  const char* verb = mode == Mode::read ? "read" : mode == Mode::write ? "write" : "update";
  return fmt::format("{} {}{}{} it{}{}", subject, is_certain ? "" : "may ", verb, is_certain ? "s" : "",
                     mode == Mode::atomic ? " atomically" : "",
                     site != nullptr && !site->line.empty() ? " at " + site->line : "");
}

}  // namespace lockstep::ptx

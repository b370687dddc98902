#include <cstring>

#include <boost/range/adaptor/reversed.hpp>

#include <lockstep/fusion/captured/chains.hpp>
#include <lockstep/fusion/captured/renaming.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>

namespace lockstep::captured {
namespace {

using ptx::ByteSet;
using ptx::Mode;

ByteSet all_of(const ptx::ByMode<ByteSet>& bytes) {
  return bytes[Mode::read] | bytes[Mode::write] | bytes[Mode::atomic];
}

/// Each runs from a pointer over all that is reached from it. Pools hold several.
std::vector<ScratchCopy> arrays_in(const Cycle& cycle, const Members& stretch) {
  ptx::Intervals::List reached;
  for (const std::size_t operation : stretch) {
    for (const auto& [site, origin, spans] : cycle[operation].sites) {
      if (origin != 0) reached.push_back({std::min(origin, spans->begin), std::max(origin + 1, spans->end)});
    }
    for (const ptx::UnknownAccess& access : cycle.analysis().of(operation).unknown) {
      const ptx::Allocation& within = *cycle.analysis().memory().at(access.origin);
      reached.push_back({within.start, within.end()});
    }
  }
  std::ranges::sort(reached);
  std::vector<ScratchCopy> arrays;
  for (const auto& [begin, end] : reached) {
    if (arrays.empty() || begin >= arrays.back().end) arrays.push_back({begin, end});
    arrays.back().end = std::max(arrays.back().end, end);
  }
  std::erase_if(arrays, [&](const ScratchCopy& array) {
    const ptx::Allocation* within = cycle.analysis().memory().at(array.begin);
    return within == nullptr || within->is_shared_with_host || array.end > within->end() ||
           !cycle.written().has_any(array.begin, array.end);
  });
  return arrays;
}

bool points_into(const ScratchCopy& array, const ptx::Editable::Input& input, const ptx::Launch& launch) {
  return !input.is_variable && input.bytes == sizeof array.begin && input.steers(launch) &&
         input.value_in(launch) >= array.begin && input.value_in(launch) < array.end;
}

/// A kernel that compares a pointer, or stores it, would notice that its array has moved.
bool can_take_a_copy(const Cycle::Node& node, const ScratchCopy& array) {
  if (!node.code) return false;
  std::set<std::string> pointers;
  for (std::size_t i = 0; i < node.code->inputs.size(); ++i) {
    if (points_into(array, node.code->inputs[i], *node.launch)) pointers.insert(ptx::Editable::input_name(i));
  }
  return ptx::only_gives_addresses(node.code->body, std::move(pointers));
}

/// How many kernels must run one after another.
std::size_t depth_of(const Cycle& cycle, const Members& stretch) {
  return std::min(levels_of_chains(cycle, stretch, false).size(),
                  levels_of_chains(cycle, stretch, true).size());
}

}  // namespace

std::unique_ptr<Renaming> Renaming::in(const Cycle& cycle, const Members& stretch) {
  const std::size_t depth = depth_of(cycle, stretch);
  if (depth == 1) return nullptr;
  auto renaming = std::make_unique<Renaming>();
  renaming->find_uses(cycle, stretch);
  if (renaming->uses_.empty() || !(renaming->renamed_ = renaming->with_copies(cycle))) return nullptr;
  return depth_of(*renaming->renamed_, stretch) < depth ? std::move(renaming) : nullptr;
}

// A use may move if it reads only what it has written, and the stretch is sure to overwrite all that unread.
void Renaming::find_uses(const Cycle& cycle, const Members& stretch) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 28U;  // beyond the L2 cache, copies only cost
  std::uint64_t bytes = 0;
  for (const ScratchCopy& array : arrays_in(cycle, stretch)) {
    const ByteSet whole(array.begin, array.end);
    ByteSet needed, kept = whole;  // by this use so far; by the later ones, or at the end
    ByteSet overwritten, changed;
    Members operations;
    bool can_move = true;
    for (const std::size_t operation : boost::adaptors::reverse(stretch)) {
      const ptx::Accesses& own = cycle.analysis().of(operation);
      if (!all_of(own.likely).meets(whole)) continue;
      const ByteSet read =
          (own.are_known() ? own.inputs.possible : own.likely[Mode::read]) | own.likely[Mode::atomic];
      operations.push_back(operation);
      needed = ((needed - own.known[Mode::write].certain) | read) & whole;
      overwritten |= own.known[Mode::write].certain;
      changed |= own.likely[Mode::write] | own.likely[Mode::atomic];
      can_move = can_move && can_take_a_copy(cycle[operation], array);
      if (!needed.empty()) continue;
      if (can_move && !changed.meets(kept) && bytes + array.end - array.begin <= most_bytes) {
        uses_.push_back({std::make_shared<const ScratchCopy>(array), operations});
        bytes += array.end - array.begin;
      } else {
        kept = kept - overwritten;
      }
      std::tie(overwritten, changed, operations, can_move) =
          std::tuple(ByteSet(), ByteSet(), Members(), true);
    }
  }
}

// Null unless the code shows that each use has left its array, and stays within its copy.
std::unique_ptr<Cycle> Renaming::with_copies(const Cycle& cycle) {
  constexpr std::uint64_t first_address = ptx::first_made_up_variable / 2, alignment = 256;
  const auto memory =
      std::make_shared<ptx::Memory>([&original = cycle.analysis().memory()](std::uint64_t address) {
        const ptx::Allocation* found = original.at(address);
        return found != nullptr ? std::optional(*found) : std::nullopt;
      });
  std::vector<ptx::Operation> operations = cycle.analysis().operations();
  for (const std::size_t operation : cycle.analysis().distinct()) {
    for (const ptx::Allocation* one :
         cycle.analysis().memory().holding(all_of(cycle.analysis().of(operation).bounds)))
      memory->add(*one);
  }
  for (Use& use : uses_) {
    const auto [begin, end] = *use.copy;
    use.address = first_address + (&use - uses_.data()) * ptx::variable_spacing + begin % alignment;
    memory->add(
        {.start = use.address, .bytes = end - begin, .name = "a copy of scratch", .has_margins = true});
    for (const std::size_t operation : use.operations) {
      const ptx::Launch& given = *cycle[operation].launch;
      for (const ptx::Editable::Input& input : cycle[operation].code->inputs) {
        if (!points_into(*use.copy, input, given)) continue;
        const std::uint64_t moved = input.value_in(given) - begin + use.address;
        std::memcpy(&std::get<ptx::Launch>(operations[operation].what).arguments[input.number][input.offset],
                    &moved, sizeof moved);
      }
    }
  }
  auto renamed = std::make_unique<Cycle>(std::move(operations), memory, cycle.gpu, cycle.host_threads);
  ByteSet copies;
  for (const Use& use : uses_) copies |= {use.address, use.address + use.copy->end - use.copy->begin};
  const ByteSet beyond = ByteSet(first_address - ptx::variable_spacing, ptx::first_made_up_variable) - copies;
  for (const Use& use : uses_) {
    for (const std::size_t operation : use.operations) {
      const ByteSet touched = all_of(renamed->analysis().of(operation).likely);
      if (!(*renamed)[operation].code || touched.has_any(use.copy->begin, use.copy->end) ||
          touched.meets(beyond))
        return nullptr;
    }
  }
  return renamed;
}

void Renaming::mark_copies(FusedKernel& kernel) const {
  for (FusedKernel::Argument& argument : kernel.arguments) {
    for (const Use& use : uses_) {
      const ScratchCopy moved{use.address, use.address + use.copy->end - use.copy->begin};
      if (points_into(moved, argument.input, *(*renamed_)[argument.operation].launch))
        argument.copy = use.copy;
    }
  }
}

}  // namespace lockstep::captured

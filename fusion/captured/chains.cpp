#include <numeric>

#include <boost/range/adaptor/reversed.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/chains.hpp>

namespace lockstep::captured {
namespace {

using Link = Cycle::Link;

double volume_of(const std::array<std::uint32_t, 3>& sizes) { return 1.0 * sizes[0] * sizes[1] * sizes[2]; }

/// Nothing if their blocks do not fit together.
std::optional<Chain> chain_of(const Cycle& cycle, Members operations) {
  constexpr std::uint64_t most_shared_bytes = std::uint64_t{48} * 1024;
  constexpr double most_idle = 1.5, few_threads = 1024;
  std::ranges::sort(operations);
  Chain chain{operations};
  if (operations.size() == 1 && !cycle[operations[0]].code) return chain;
  std::optional<std::array<std::uint32_t, 3>> required;
  std::array<std::uint32_t, 3> least{}, of_largest{};
  std::uint64_t shared_bytes = 0;
  double largest = 0;
  for (const std::size_t operation : operations) {
    const Cycle::Node& node = cycle[operation];
    if (node.code->may_skip_a_barrier && operation != operations.back()) return std::nullopt;
    if (node.code->cooperates && std::exchange(required, node.block()).value_or(node.block()) != node.block())
      return std::nullopt;
    shared_bytes += node.code->shared_bytes + node.launch->shared_bytes;
    if (volume_of(node.extent()) > largest)
      std::tie(largest, of_largest) = std::pair(volume_of(node.extent()), node.block());
    const bool shares_its_block = std::ranges::any_of(
        operations, [&](std::size_t other) { return cycle.link(operation, other) == Link::block; });
    for (std::size_t axis = 0; axis < 3; ++axis) {
      chain.extent.at(axis) = std::max(chain.extent.at(axis), node.extent().at(axis));
      if (shares_its_block) least.at(axis) = std::max(least.at(axis), node.block().at(axis));
    }
  }
  if (required || least[0] > 0 || chain.extent[1] * chain.extent[2] > 1)
    chain.block =
        required.value_or(least[0] > 0 && volume_of(least) >= volume_of(of_largest) ? least : of_largest);
  const bool fits = !chain.block || (std::ranges::equal(least, *chain.block, std::less_equal<>()) &&
                                     volume_of(*chain.block) <= few_threads);
  if (operations.size() > 1 && (!fits || shared_bytes > most_shared_bytes ||
                                volume_of(chain.extent) > most_idle * largest + few_threads))
    return std::nullopt;
  return chain;
}

/// Adds the operation to the chains of this level that it depends on, or returns false.
bool join(const Cycle& cycle, std::size_t operation, Level& level) {
  const auto is_linked = [&](const Chain& chain) {
    return std::ranges::any_of(chain.operations,
                               [&](std::size_t other) { return cycle.link(operation, other) != Link::none; });
  };
  Members all{operation};
  for (const Chain& chain : level) {
    if (is_linked(chain)) all.insert(all.end(), chain.operations.begin(), chain.operations.end());
  }
  std::optional<Chain> joined = chain_of(cycle, std::move(all));
  if (!joined) return false;
  std::erase_if(level, is_linked);
  level.push_back(std::move(*joined));
  return true;
}

/// How many periods one launch of the only level can take, if it is the whole cycle.
std::int64_t most_passes_of(const Cycle& cycle) {
  constexpr std::int64_t most = 1024, for_arguments = 4096;
  std::int64_t varying_bytes = 1;
  for (std::size_t operation = 0; operation < cycle.size(); ++operation) {
    const Cycle::Node& node = cycle[operation];
    if (!node.code || node.code->may_skip_a_barrier || cycle.link(operation, operation) == Link::grid)
      return 0;
    for (const ptx::Editable::Input& input : node.code->inputs)
      varying_bytes += input.varies_in(*node.launch) ? static_cast<std::int64_t>(input.bytes) : 0;
  }
  return std::clamp<std::int64_t>(for_arguments / varying_bytes, 1, most);
}

std::size_t instructions_of(const Cycle& cycle, const Members& operations) {
  std::size_t count = 0;
  for (const std::size_t operation : operations)
    count += cycle[operation].code ? cycle[operation].code->body.instructions.size() : 0;
  return count;
}

Members operations_of(const Level& level) {
  Members all;
  for (const Chain& chain : level) all.insert(all.end(), chain.operations.begin(), chain.operations.end());
  std::ranges::sort(all);
  return all;
}

}  // namespace

std::vector<Level> levels_of_chains(const Cycle& cycle, const Members& operations, bool is_late) {
  const Members order = is_late ? Members(operations.rbegin(), operations.rend()) : operations;
  std::vector<Level> levels;
  std::vector<std::size_t> level_of;
  for (const std::size_t operation : order) {
    std::size_t level = 0;
    for (std::size_t i = 0; i < level_of.size(); ++i) {
      const Link link = cycle.link(order[i], operation);
      if (link != Link::none) level = std::max(level, level_of[i] + (link == Link::grid ? 1 : 0));
    }
    for (;; ++level) {
      levels.resize(std::max(levels.size(), level + 1));
      if (join(cycle, operation, levels[level])) break;
    }
    level_of.push_back(level);
  }
  if (is_late) std::ranges::reverse(levels);
  return levels;
}

std::vector<Part> chained(const Cycle& cycle, const Members& operations, ptx::ByteSet live,
                          const ChainOptions& options) {
  constexpr std::size_t most_instructions = 100'000, of_a_short_kernel = 400;
  if (instructions_of(cycle, operations) > most_instructions)
    throw NotSupported("its chains would take too long to compile");
  const std::vector<Level> levels = levels_of_chains(cycle, operations, options.is_late);
  const std::int64_t most_passes =
      levels.size() == 1 && operations.size() == cycle.size() ? most_passes_of(cycle) : 0;
  std::vector<Part> parts;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    const Level& next = level == levels.rbegin() ? levels[0] : level[-1];
    const bool starts_next_early =
        options.early == EarlyStart::all || (options.early == EarlyStart::of_short_kernels &&
                                             instructions_of(cycle, operations_of(next)) < of_a_short_kernel);
    std::vector<Level> kernels(1);
    for (const Chain& chain : *level) {
      const bool is_apart =
          !cycle[chain.operations[0]].code || (options.keeps_chains_apart && most_passes == 0);
      (is_apart ? kernels.emplace_back() : kernels[0]).push_back(chain);
    }
    for (const Level& some : kernels) {
      if (some.empty()) continue;
      Part& part = parts.emplace_back(Part{.operations = operations_of(some), .most_passes = most_passes});
      // One kernel alone may still gain a programmatic edge.
      if (part.operations.size() > 1 || most_passes > 0 ||
          ((options.early != EarlyStart::none || options.renames) && cycle[part.operations[0]].code))
        part.kernels.push_back(kernel_of(cycle, some, live, most_passes, options.threads, starts_next_early));
    }
    const Members all = operations_of(*level);
    for (const std::size_t operation : boost::adaptors::reverse(all))
      live = cycle.live_before(operation, live);
  }
  std::ranges::reverse(parts);
  return parts;
}

}  // namespace lockstep::captured

#include <numeric>
#include <queue>

#include <boost/dynamic_bitset.hpp>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/threads/lowering.hpp>

namespace lockstep::ptx {
namespace {

/// A weak topological order (Bourdoncle, 1993), in which each loop is given a latch.
class BlockOrder {
 public:
  explicit BlockOrder(std::vector<Block> blocks) : blocks_(std::move(blocks)) {
    std::vector<int> all(blocks_.size());
    std::iota(all.begin(), all.end(), 0);
    add(all, Block::nowhere, 0);
  }

  std::vector<Block> in_order() {
    std::vector<int> places(blocks_.size());
    for (int place = 0; place < std::ssize(order_); ++place) places[order_[place]] = place;
    std::vector<Block> ordered;
    for (const int number : order_) {
      Block& block = ordered.emplace_back(std::move(blocks_[number]));
      for (int* other : {&block.next, &block.if_taken, &block.latch}) {
        if (*other != Block::nowhere) *other = places[*other];
      }
    }
    return ordered;
  }

 private:
  /// In topological order. The blocks of each are in rising order.
  [[nodiscard]] std::vector<std::vector<int>> components_of(const std::vector<int>& members) const {
    boost::adjacency_list<> graph(members.size());
    for (std::size_t from = 0; from < members.size(); ++from) {
      for (const int target : {blocks_[members[from]].next, blocks_[members[from]].if_taken}) {
        const auto to = std::ranges::lower_bound(members, target);
        if (to != members.end() && *to == target) boost::add_edge(from, to - members.begin(), graph);
      }
    }
    std::vector<int> numbers(members.size());
    std::vector<std::vector<int>> components(boost::strong_components(graph, numbers.data()));
    for (std::size_t i = 0; i < members.size(); ++i)
      components[components.size() - 1 - numbers[i]].push_back(members[i]);
    return components;
  }

  // Blocks are numbered as they are first reached, so a loop is entered at its lowest.
  void add(const std::vector<int>& members, int outer_latch, int depth) {
    constexpr int deepest = 64;
    if (depth > deepest) throw NotSupported("its loops are nested too deeply");
    for (const std::vector<int>& component : components_of(members)) {
      const int first = component[0];
      if (component.size() == 1 && blocks_[first].next != first && blocks_[first].if_taken != first) {
        blocks_[order_.emplace_back(first)].latch = outer_latch;
        continue;
      }
      const int latch = static_cast<int>(blocks_.size());
      for (const int member : component) {
        for (int* target : {&blocks_[member].next, &blocks_[member].if_taken}) {
          if (*target == first) *target = latch;
        }
      }
      blocks_.push_back({.next = first, .latch = outer_latch, .is_latch = true});
      add(component, latch, depth + 1);
      order_.push_back(latch);
    }
  }

  std::vector<Block> blocks_;
  std::vector<int> order_;
};

template <class Visit>
void for_each_register(Statement& statement, Visit visit) {
  for (Statement::Source& source : statement.from) {
    if (source.slot >= 0) visit(source.slot);
  }
  if (statement.to >= 0) visit(statement.to);
}

/// Gives the registers the numbers that `number_of` returns.
template <class NumberOf>
void renumber(std::vector<Block>& blocks, NumberOf number_of) {
  for (Block& block : blocks) {
    for (Statement& statement : block.statements)
      for_each_register(statement, [&](int& slot) { slot = number_of(slot); });
  }
}

using Registers = boost::dynamic_bitset<>;

/// Returns those that are live at the start of each block, and sets `Statement::last_uses`.
std::vector<Registers> find_live_registers(std::vector<Block>& blocks, int registers) {
  constexpr double most_bits = 2e9;
  if (static_cast<double>(blocks.size()) * registers > most_bits) throw NotSupported("its code is too long");
  std::vector<Registers> at_start(blocks.size(), Registers(registers));
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t number = blocks.size(); number-- > 0;) {
      Block& block = blocks[number];
      Registers live(registers);
      for (const int next : {block.next, block.if_taken}) {
        if (next != Block::nowhere) live |= at_start[next];
      }
      for (std::size_t at = block.statements.size(); at-- > 0;) {
        Statement& statement = block.statements[at];
        statement.last_uses.clear();
        for_each_register(statement, [&](int slot) {
          if (!live[slot]) statement.last_uses.push_back(slot);
        });
        if (statement.to >= 0) live.reset(statement.to);
        for (const Statement::Source& source : statement.from) {
          if (source.slot >= 0) live.set(source.slot);
        }
      }
      changed = changed || live != at_start[number];
      at_start[number] = std::move(live);
    }
  }
  return at_start;
}

/// A linear scan. Returns how many registers are left.
int share_registers(std::vector<Block>& blocks, int registers) {
  const std::vector<Registers> live = find_live_registers(blocks, registers);
  std::vector<int> order, ends(registers, -1), starts(registers);
  int now = 0;
  const auto see = [&](int slot) {
    if (std::exchange(ends[slot], now) < 0) starts[order.emplace_back(slot)] = now;
  };
  for (std::size_t number = 0; number < blocks.size(); ++number) {
    ++now;
    for (auto slot = live[number].find_first(); slot != Registers::npos; slot = live[number].find_next(slot))
      see(static_cast<int>(slot));
    for (Statement& statement : blocks[number].statements) {
      ++now;
      for_each_register(statement, see);
    }
  }
  std::vector<int> numbers(registers);
  std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>>
      in_use;  // by their ends
  for (const int slot : order) {
    const bool is_free = !in_use.empty() && in_use.top().first < starts[slot];
    numbers[slot] = is_free ? in_use.top().second : static_cast<int>(in_use.size());
    if (is_free) in_use.pop();
    in_use.emplace(ends[slot], numbers[slot]);
  }
  renumber(blocks, [&](int slot) { return numbers[slot]; });
  return static_cast<int>(in_use.size());
}

}  // namespace

void arrange(std::vector<Block> blocks, Program& program) {
  program.blocks = BlockOrder(std::move(blocks)).in_order();
  std::vector<int> numbers(program.registers, -1);
  int used = 0;
  renumber(program.blocks,
           [&](int slot) { return numbers[slot] < 0 ? numbers[slot] = used++ : numbers[slot]; });
  program.registers = share_registers(program.blocks, used);
  const std::vector<Registers> live = find_live_registers(program.blocks, program.registers);
  for (std::size_t number = 0; number < live.size(); ++number) {
    for (int slot = 0; slot < program.registers; ++slot)
      program.blocks[number].is_live.push_back(live[number][slot]);
  }
}

}  // namespace lockstep::ptx

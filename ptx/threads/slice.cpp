#include <deque>

#include <lockstep/ptx/threads/lowering.hpp>

namespace lockstep::ptx {
namespace {

class Slicer {
 public:
  Slicer(std::vector<Statement> statements, int registers)
      : statements_(std::move(statements)), definitions_(registers), is_needed_(registers) {
    for (int at = 0; at < size(); ++at) {
      if (statements_[at].to >= 0) definitions_[statements_[at].to].push_back(at);
      for (const int next : successors_of(at)) predecessors_[next].push_back(at);
    }
  }

  std::vector<Block> blocks() {
    fold_constants();
    for (int at = 0; at < size(); ++at) {
      if (statements_[at].kind == Kind::touch || statements_[at].kind == Kind::exit) keep(at);
    }
    while (keep_deciding_branches()) {
    }
    return blocks_of_kept();
  }

 private:
  using Kind = Statement::Kind;

  [[nodiscard]] int size() const { return static_cast<int>(statements_.size()); }

  [[nodiscard]] std::vector<int> successors_of(int at) const {
    const Statement& statement = statements_[at];
    if (statement.kind == Kind::exit || statement.kind == Kind::trap) return {};
    if (statement.kind == Kind::jump) return {statement.index};
    return statement.kind == Kind::branch ? std::vector{at + 1, statement.index} : std::vector{at + 1};
  }

  /// So that a load of an argument shows which bytes it takes.
  void fold_constants() {
    std::vector<std::optional<std::uint64_t>> constants(definitions_.size());
    for (Statement& statement : statements_) {
      for (Statement::Source& source : statement.from) {
        if (source.slot >= 0 && constants[source.slot]) source = {-1, *constants[source.slot]};
      }
      const auto& [a, b, c] = statement.from;
      if ((statement.kind == Kind::move || statement.kind == Kind::add) && a.slot < 0 && b.slot < 0 &&
          definitions_[statement.to].size() == 1)
        constants[statement.to] = a.constant + b.constant;
    }
  }

  static bool may_load_own_memory(const Statement& statement) {
    return statement.kind == Kind::load && statement.space != Space::global &&
           statement.space != Space::constant &&
           (statement.from[0].slot >= 0 || window_of(statement.from[0].constant) == Window::own);
  }

  /// With all that it takes its values from.
  void keep(int first) {
    for (std::vector<int> work{first}; !work.empty();) {
      const int at = work.back();
      work.pop_back();
      if (is_kept_[at]) continue;
      is_kept_[at] = true;
      for (const Statement::Source& source : statements_[at].from) {
        if (source.slot < 0 || is_needed_[source.slot]) continue;
        is_needed_[source.slot] = true;
        work.insert(work.end(), definitions_[source.slot].begin(), definitions_[source.slot].end());
      }
      if (!may_load_own_memory(statements_[at]) || std::exchange(keeps_stores_, true)) continue;
      for (int other = 0; other < size(); ++other) {
        if (statements_[other].kind == Kind::store) work.push_back(other);
      }
    }
  }

  /// A branch matters if it leads to two different statements that are kept. Going backwards from those, it
  /// is where two of them meet. A path that only traps leads to none.
  bool keep_deciding_branches() {
    first_kept_.assign(size(), Block::nowhere);
    std::deque<int> work;
    for (int at = 0; at < size(); ++at) {
      if (is_kept_[at]) work.push_back(first_kept_[at] = at);
    }
    std::vector<int> deciding;
    for (; !work.empty(); work.pop_front()) {
      const int goal = first_kept_[work.front()];
      for (const int before : predecessors_[work.front()]) {
        if (first_kept_[before] == Block::nowhere) {
          first_kept_[before] = goal;
          work.push_back(before);
        } else if (!is_kept_[before] && first_kept_[before] != goal) {
          deciding.push_back(before);
        }
      }
    }
    for (const int at : deciding) keep(at);
    return !deciding.empty();
  }

  /// An access starts a block, so that paths which have become equal are joined before it.
  std::vector<Block> blocks_of_kept() {
    std::vector<int> arrivals(size());
    for (int at = 0; at < size(); ++at) {
      for (const int next : is_kept_[at] ? successors_of(at) : std::vector<int>()) {
        if (first_kept_[next] != Block::nowhere)
          arrivals[first_kept_[next]] += statements_[at].kind == Kind::branch ? 2 : 1;
      }
    }
    if (first_kept_[0] != Block::nowhere) arrivals[first_kept_[0]] += 2;
    std::vector<int> starts, numbers(size(), Block::nowhere);
    const auto block_at = [&](int at) {
      const int start = first_kept_[at];
      if (start != Block::nowhere && numbers[start] == Block::nowhere) {
        numbers[start] = static_cast<int>(starts.size());
        starts.push_back(start);
      }
      return start == Block::nowhere ? start : numbers[start];
    };
    std::vector<Block> blocks{{.next = block_at(0)}};
    while (blocks.size() <= starts.size()) {
      const int start = starts[blocks.size() - 1];
      Block block{.is_exit = statements_[start].kind == Kind::exit};
      for (int at = start; statements_[at].kind != Kind::exit;) {
        const Statement& statement = block.statements.emplace_back(statements_[at]);
        if (statement.kind == Kind::branch) block.if_taken = block_at(statement.index);
        const int next = first_kept_[at + 1];
        if (next == Block::nowhere || arrivals[next] > 1 || statements_[next].kind == Kind::touch ||
            statements_[next].kind == Kind::exit) {
          block.next = block_at(at + 1);
          break;
        }
        at = next;
      }
      blocks.push_back(std::move(block));
    }
    for (Block& block : blocks) {
      for (int* target : {&block.next, &block.if_taken}) *target += *target != Block::nowhere ? 1 : 0;
    }
    return blocks;
  }

  std::vector<Statement> statements_;
  std::vector<std::vector<int>> definitions_, predecessors_{statements_.size()};
  std::vector<bool> is_needed_, is_kept_ = std::vector<bool>(statements_.size());
  bool keeps_stores_ = false;
  std::vector<int> first_kept_;  ///< that each statement leads to
};

}  // namespace

std::vector<Block> slice(std::vector<Statement> statements, int registers) {
  return Slicer(std::move(statements), registers).blocks();
}

}  // namespace lockstep::ptx

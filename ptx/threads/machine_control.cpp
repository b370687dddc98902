#include <lockstep/ptx/threads/machine.hpp>

namespace lockstep::ptx {
namespace {

Value value_of(const Statement::Source& source, const Path& path) {
  if (source.slot >= 0) return path.registers[source.slot];
  const Window window = window_of(source.constant);
  return {source.constant, window != Window::memory && window <= Window::ignored ? source.constant : 0};
}

Value selected(const Value& a, const Value& b, const Value& condition, Algebra& algebra,
               std::optional<Value>& alternative) {
  if (condition.cause() != nullptr) {
    if (a.cause() == nullptr && b.cause() == nullptr) {
      alternative = b;
      return a;
    }
    Value either = a;
    either.join(b, *condition.cause());
    return either;
  }
  const Lanes* choices = condition.lanes();
  if (choices == nullptr || a.cause() != nullptr || b.cause() != nullptr || a.origin != b.origin)
    return (algebra.settled(condition) & 1U) != 0 ? a : b;
  Lanes lanes(choices->size());
  for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = (((*choices)[i] & 1U) != 0 ? a : b).in_lane(i);
  return {Value::of(std::move(lanes)).what, a.origin};
}

}  // namespace

std::optional<Division> Machine::advance(Group& group) {
  constexpr std::size_t most_accesses = 2048;
  while (!group.paths.empty()) {
    if (work_ > most_work_) outcome_.is_complete = false;
    if (!outcome_.is_complete) break;
    if (group.accesses.size() >= most_accesses) report(group);
    if (program_.blocks[group.paths.back().block].is_latch) {
      repeat_loop(group);
      continue;
    }
    Path path = std::move(group.paths.back());
    group.paths.pop_back();
    if (std::optional<Division> division = run_block(group, std::move(path))) return division;
  }
  return std::nullopt;
}

std::optional<Division> Machine::run_block(Group& group, Path path) {
  constexpr double work_of_a_statement = 60, work_of_a_lane = 1.5;
  const std::vector<Statement>& statements = program_.blocks[path.block].statements;
  std::optional<bool> is_taken = false;
  while (path.statement < statements.size()) {
    const Statement& statement = statements[path.statement];
    Algebra algebra(group.box);
    std::optional<Value> alternative;
    Value result = evaluate(statement, group, path, algebra, alternative);
    if (algebra.division && allows(group, *algebra.division)) {
      group.paths.push_back(std::move(path));
      return algebra.division;
    }
    if (algebra.division) {
      outcome_.lacked_effort = true;
      result = evaluate_vaguely(statement, group, path);
      alternative.reset();
    }
    work_ += work_of_a_statement +
             (result.lanes() != nullptr ? work_of_a_lane * static_cast<double>(group.listed) : 0);
    group.was_divided = false;
    ++path.statement;
    if (statement.kind == Kind::branch)
      is_taken = result.cause() != nullptr ? std::nullopt : std::optional((*result.constant() & 1U) != 0);
    const auto finish = [&](Path& one, Value value) {
      if (statement.to >= 0) one.registers[statement.to] = std::move(value);
      for (const int slot : statement.last_uses) one.registers[slot] = {};
    };
    if (alternative) {
      Path other = path;
      finish(other, *alternative);
      finish(path, std::move(result));
      group.add(std::move(other));
      group.add(std::move(path));
      return std::nullopt;
    }
    finish(path, std::move(result));
  }
  follow_branch(group, std::move(path), is_taken);
  return std::nullopt;
}

Value Machine::evaluate(const Statement& statement, Group& group, Path& path, Algebra& algebra,
                        std::optional<Value>& alternative) {
  Value a = value_of(statement.from[0], path);
  const Value b = value_of(statement.from[1], path);
  switch (statement.kind) {
    case Kind::move:
      return a;
    case Kind::select:
      return selected(a, b, value_of(statement.from[2], path), algebra, alternative);
    case Kind::forget:
      return {statement.cause, a.origin};
    case Kind::position:
      return group.listed > 0 ? group.listed_position[statement.index]
                              : Value::of(group.box.position[statement.index], group.box.counts);
    case Kind::size:
      return launch_.sizes[statement.index] > 0 ? Value{std::uint64_t{launch_.sizes[statement.index]}}
                                                : Value();
    case Kind::variable:
      return {launch_.variables.at(statement.index), launch_.variables[statement.index]};
    case Kind::load:
      return load(statement, a, path, algebra);
    case Kind::store:
      store(statement, a, b, path, algebra);
      return {};
    case Kind::touch:
      touch(program_.sites[statement.index], a, b, group, algebra);
      return {};
    case Kind::branch:
      return a.cause() != nullptr ? a : Value{algebra.settled(a)};
    default:
      return algebra.apply(statement.kind, statement.type, a, b);
  }
}

Value Machine::evaluate_vaguely(const Statement& statement, Group& group, Path& path) {
  std::vector<Value> registers = path.registers;
  for (Value& value : path.registers) {
    if (value.formula() != nullptr) value.what = Cause::effort;
  }
  Algebra algebra(group.box);
  std::optional<Value> alternative;
  Value result = evaluate(statement, group, path, algebra, alternative);
  if (alternative) result.join(*alternative, Cause::effort);
  path.registers = std::move(registers);
  return algebra.division ? Value{Cause::effort} : result;
}

bool Machine::is_in_loop(int block, int latch) const {
  return block >= program_.blocks[latch].next && block <= latch;
}

void Machine::follow_branch(Group& group, Path path, std::optional<bool> is_taken) {
  const Block& block = program_.blocks[path.block];
  const bool branches = !block.statements.empty() && block.statements.back().kind == Kind::branch;
  for (int latch = block.latch; branches && is_taken && latch != Block::nowhere;
       latch = program_.blocks[latch].latch) {
    if (!is_in_loop(block.next, latch) || !is_in_loop(block.if_taken, latch))
      group.loops[latch].has_known_test = true;
  }
  if (block.is_exit) group.has_ended_path = true;
  if (!is_taken) go_to(group, path, block.if_taken);
  go_to(group, std::move(path), is_taken == true ? block.if_taken : block.next);
}

void Machine::go_to(Group& group, Path path, int target) {
  if (target == Block::nowhere) return;
  const Block& to = program_.blocks[target];
  for (int latch = program_.blocks[path.block].latch; latch != Block::nowhere && !is_in_loop(target, latch);
       latch = program_.blocks[latch].latch)
    group.loops[latch].was_left = true;
  for (int latch = to.latch; latch != Block::nowhere && !is_in_loop(path.block, latch);
       latch = program_.blocks[latch].latch)
    group.loops.erase(latch);
  if (program_.blocks[path.block].if_taken != Block::nowhere) {
    for (std::size_t slot = 0; slot < path.registers.size(); ++slot) {
      if (!to.is_live[slot]) path.registers[slot] = {};
    }
  }
  path.block = target;
  path.statement = 0;
  group.add(std::move(path));
}

// A loop whose end depends on data is followed up to its bound. If it has none, what changes in it becomes
// unknown, until a pass brings nothing new.
void Machine::repeat_loop(Group& group) {
  constexpr std::int64_t most_with_a_bound = 4096, most_without = 1;
  const int latch = group.paths.back().block;
  std::vector<Path> paths;
  for (; !group.paths.empty() && group.paths.back().block == latch; group.paths.pop_back())
    paths.push_back(std::move(group.paths.back()));
  LoopRecord& loop = group.loops[latch];
  if (std::exchange(loop.was_left, false)) ++loop.passes_in_doubt;
  const bool is_bounded = std::exchange(loop.has_known_test, false);
  const bool widens = is_tired() || loop.passes_in_doubt > (is_bounded ? most_with_a_bound : most_without);
  outcome_.lacked_effort = outcome_.lacked_effort || is_tired();
  std::erase_if(paths, [&](const Path& path) {
    return std::ranges::any_of(loop.last_pass, [&](const Path& earlier) { return earlier.covers(path); });
  });
  if (widens && !paths.empty()) {
    for (const std::vector<Path>* others : {&paths, &loop.last_pass}) {
      for (const Path& other : *others) paths[0].join(other, is_tired() ? Cause::effort : Cause::branches);
    }
    paths.resize(1);
  }
  if (widens || loop.passes_in_doubt > 0) loop.last_pass = paths;
  for (Path& path : paths) {
    path.block = program_.blocks[latch].next;
    group.add(std::move(path));
  }
}

}  // namespace lockstep::ptx

#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/threads/emitter.hpp>

namespace lockstep::ptx {
namespace {

constexpr std::uint64_t ignored_address = made_up_address(Window::ignored, 0);

/// Nothing unless the instruction is known to touch no global memory, and to write only its first operand.
std::optional<Cause> cause_of_result(const Instruction& instruction) {
  static const std::set<std::string> of_one_thread{"abs",
                                                   "add",
                                                   "addc",
                                                   "and",
                                                   "bfe",
                                                   "bfi",
                                                   "bfind",
                                                   "bmsk",
                                                   "brev",
                                                   "clz",
                                                   "cnot",
                                                   "copysign",
                                                   "cos",
                                                   "createpolicy",
                                                   "cvt",
                                                   "div",
                                                   "dp2a",
                                                   "dp4a",
                                                   "ex2",
                                                   "fma",
                                                   "fns",
                                                   "getctarank",
                                                   "griddepcontrol",
                                                   "isspacep",
                                                   "lg2",
                                                   "lop3",
                                                   "mad",
                                                   "mad24",
                                                   "madc",
                                                   "max",
                                                   "min",
                                                   "mov",
                                                   "mul",
                                                   "mul24",
                                                   "nanosleep",
                                                   "neg",
                                                   "not",
                                                   "or",
                                                   "pmevent",
                                                   "popc",
                                                   "prefetch",
                                                   "prefetchu",
                                                   "prmt",
                                                   "rcp",
                                                   "rem",
                                                   "rsqrt",
                                                   "sad",
                                                   "selp",
                                                   "set",
                                                   "setmaxnreg",
                                                   "setp",
                                                   "shf",
                                                   "shl",
                                                   "shr",
                                                   "sin",
                                                   "slct",
                                                   "sqrt",
                                                   "sub",
                                                   "subc",
                                                   "suq",
                                                   "szext",
                                                   "tanh",
                                                   "testp",
                                                   "txq",
                                                   "xor"};
  static const std::set<std::string> of_several{
      "activemask", "bar", "barrier",   "elect", "fence", "ldmatrix", "match", "mbarrier",
      "membar",     "mma", "movmatrix", "redux", "shfl",  "stmatrix", "vote",  "wgmma"};
  if (of_several.contains(instruction.opcode())) return Cause::other_thread;
  if (!of_one_thread.contains(instruction.opcode())) return std::nullopt;
  return instruction.has("f32") || instruction.has("f64") || instruction.has("f16") ? Cause::floating_point
                                                                                    : Cause::instruction;
}

bool orders_blocks(const Instruction& instruction) {
  const std::string& opcode = instruction.opcode();
  if (opcode == "barrier") return instruction.has("cluster");
  if (instruction.has("cta") || instruction.has("shared") || instruction.has("local")) return false;
  if (opcode == "membar" || opcode == "fence") return !instruction.has("proxy");
  return instruction.has("acquire") || instruction.has("release") || instruction.has("acq_rel") ||
         (opcode == "ld" && (instruction.has("volatile") || instruction.has("relaxed"))) ||
         (opcode == "atom" && (instruction.has("cas") || instruction.has("exch")));
}

}  // namespace

std::vector<Statement> lower(const Module& module, const Function& kernel, Program& program) {
  std::map<std::string, std::uint64_t> addresses;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i)
    addresses[kernel.parameters[i].name] = made_up_address(Window::arguments, i);
  Emitter::Output output{module, program};
  Emitter(output, kernel, std::move(addresses)).emit_function();
  output.statements.push_back({Statement::Kind::exit});
  return std::move(output.statements);
}

Emitter::Emitter(Output& output, const Function& function, std::map<std::string, std::uint64_t> addresses)
    : output_(output), function_(function), addresses_(std::move(addresses)) {
  for (const Variable& variable : function.variables) {
    const bool is_own = variable.space == Space::local || variable.space == Space::parameter;
    if (!is_own && variable.space != Space::shared)
      throw NotSupported("it declares a global variable within a function");
    addresses_[variable.name] =
        is_own ? made_up_address(Window::own, output.own_variables++) : ignored_address;
  }
}

void Emitter::emit_function() {
  constexpr std::size_t most_statements = 1'000'000, most_own = 100'000;
  std::vector<Statement>& statements = output_.statements;
  output_.callers.push_back(function_.name);
  std::vector<std::size_t> starts;
  for (const Instruction& instruction : function_.instructions) {
    if (statements.size() > most_statements || output_.own_variables > most_own)
      throw NotSupported("its code is too long");
    starts.push_back(statements.size());
    instruction_ = &instruction;
    if (!instruction.guard.name.empty()) {
      const Source skips = compute(Kind::bit_xor, predicate, source_of(instruction.guard), constant(1));
      branches_.emplace_back(statements.size(), starts.size());
      statements.push_back({.kind = Kind::branch, .from = {skips}});
    }
    emit_instruction();
  }
  starts.push_back(statements.size());
  for (const auto& [statement, target] : branches_)
    statements[statement].index = static_cast<int>(starts[target]);
  output_.callers.pop_back();
}

void Emitter::emit_instruction() {
  output_.program.synchronizes = output_.program.synchronizes || orders_blocks(*instruction_);
  if (emit_control() || emit_memory() || emit_integers()) return;
  const std::optional<Cause> cause = cause_of_result(*instruction_);
  if (!cause) refuse();
  forget_results(*cause);
}

bool Emitter::emit_control() {
  const std::string& opcode = instruction_->opcode();
  if (opcode == "bra") {
    branch_to(operand(0).name, std::nullopt);
  } else if (opcode == "brx") {
    const auto table = function_.branch_tables.find(operand(1).name);
    if (table == function_.branch_tables.end()) refuse();
    for (std::size_t i = 0; i < table->second.size(); ++i)
      branch_to(table->second[i], compute(Kind::equal, word, source(0), constant(i)));
    output_.statements.push_back({Kind::trap});
  } else if (opcode == "ret" || opcode == "exit") {
    if (opcode == "exit" && output_.callers.size() > 1) {
      output_.statements.push_back({Kind::exit});
    } else {
      branches_.emplace_back(output_.statements.size(), function_.instructions.size());
      output_.statements.push_back({Kind::jump});
    }
  } else if (opcode == "trap") {
    output_.statements.push_back({Kind::trap});
  } else if (opcode == "call") {
    emit_call();
  } else {
    return opcode == "brkpt";
  }
  return true;
}

void Emitter::branch_to(const std::string& label, std::optional<Source> condition) {
  const auto target = function_.labels.find(label);
  if (target == function_.labels.end()) refuse();
  branches_.emplace_back(output_.statements.size(), target->second);
  output_.statements.push_back(
      {.kind = condition ? Kind::branch : Kind::jump, .from = {condition.value_or(Source())}});
}

void Emitter::emit_call() {
  constexpr std::size_t deepest = 32;
  const bool returns = operand(0).kind == Operand::Kind::list;
  const std::size_t place = returns ? 1 : 0;
  const std::string& name = operand(place).name;
  const std::vector<Operand> results = returns ? operand(0).items : std::vector<Operand>();
  const std::vector<Operand> arguments =
      instruction_->operands.size() > place + 1 ? operand(place + 1).items : std::vector<Operand>();
  const auto address_in_call = [&](const Operand& passed) {
    if (!addresses_.contains(passed.name)) refuse();
    return addresses_.at(passed.name);
  };
  const auto forget_at = [&](Source address) {
    output_.statements.push_back(
        {.kind = Kind::store, .from = {address, unknown(Cause::call)}, .space = Space::local});
  };
  for (const Operand& result : results) forget_at(unknown(Cause::call, address_in_call(result)));
  if (name == "__assertfail") return output_.statements.push_back({Kind::trap});
  if (name == "vprintf" || name == "cudaGraphSetConditional") {
    output_.program.has_side_effects = true;
    return;
  }
  const bool is_recursive = std::ranges::count(output_.callers, name) > 0 || output_.callers.size() > deepest;
  const std::optional<Function> callee = is_recursive ? std::nullopt : output_.module.function(name);
  if (!callee) {
    touch_anything(Mode::read, Cause::call);
    touch_anything(Mode::write, Cause::call);
    return forget_at(unknown(Cause::call));
  }
  if (callee->parameters.size() != arguments.size() || callee->results.size() != results.size()) refuse();
  std::map<std::string, std::uint64_t> addresses;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    addresses[callee->parameters[i].name] = address_in_call(arguments[i]);
  for (std::size_t i = 0; i < results.size(); ++i)
    addresses[callee->results[i].name] = address_in_call(results[i]);
  Emitter(output_, *callee, std::move(addresses)).emit_function();
}

void Emitter::refuse() const {
  throw NotSupported(fmt::format("it has the instruction {}{}",
                                 as_utf8(fmt::to_string(fmt::join(instruction_->words, "."))),
                                 instruction_->line.empty() ? "" : " at " + instruction_->line));
}

const Operand& Emitter::operand(std::size_t index) const {
  if (index >= instruction_->operands.size()) refuse();
  return instruction_->operands[index];
}

std::optional<Statement::Type> Emitter::type_named(const std::string& name) {
  if (name == "pred") return predicate;
  const int bytes = bytes_of_type(name);
  if (bytes == 0 || bytes > 8 || name.find('f') != std::string::npos) return std::nullopt;
  return Type{static_cast<std::uint8_t>(8 * bytes), name[0] == 's'};
}

int Emitter::slot_of(const std::string& name) {
  const auto [entry, is_new] = slots_.try_emplace(name, output_.program.registers);
  if (is_new) ++output_.program.registers;
  return entry->second;
}

Statement::Source Emitter::source_of(const Operand& from) {
  if (from.kind == Operand::Kind::real) return unknown(Cause::floating_point);
  if (from.kind == Operand::Kind::list || !from.items.empty()) refuse();
  if (from.name.empty()) return constant(from.number);
  std::optional<Source> value = slots_.contains(from.name) ? std::nullopt : address_of(from.name);
  if (!value) value = special_register(from.name);
  if (!value) value = Source{slot_of(from.name)};
  if (from.is_negated) return compute(Kind::bit_xor, predicate, *value, constant(1));
  return from.number != 0 ? compute(Kind::add, wide, *value, constant(from.number)) : *value;
}

std::optional<Statement::Source> Emitter::address_of(const std::string& name) {
  if (const auto known = addresses_.find(name); known != addresses_.end())
    return known->second == ignored_address ? unknown(Cause::shared_memory, ignored_address)
                                            : constant(known->second);
  const auto declared = std::ranges::find(output_.module.variables(), name, &Variable::name);
  if (declared == output_.module.variables().end()) return std::nullopt;
  if (declared->space == Space::shared) return unknown(Cause::shared_memory, ignored_address);
  if (is_compilers_own(name)) return unknown(Cause::floating_point, ignored_address);
  std::vector<Variable>& used = output_.program.variables;
  const auto index = static_cast<int>(std::ranges::find(used, name, &Variable::name) - used.begin());
  if (index == std::ssize(used)) used.push_back(*declared);
  return result_of({.kind = Kind::variable, .index = index});
}

// Any other special register is one that nothing has written, and so is unknown.
std::optional<Statement::Source> Emitter::special_register(const std::string& name) {
  enum Sizes { of_grid = 0, of_block = 3, of_cluster = 6 };
  const auto size = [&](int index) { return result_of({.kind = Kind::size, .index = index}); };
  const auto named = [&](const std::string& other) { return special_register(other).value(); };
  const auto in_rows = [&](const std::string& prefix, int sizes) {
    Source rank = named(prefix + ".z");
    for (const int axis : {1, 0})
      rank = compute(Kind::add, word, compute(Kind::multiply, word, rank, size(sizes + axis)),
                     named(prefix + (axis == 1 ? ".y" : ".x")));
    return rank;
  };
  // The two halves of the address at which a cooperative grid counts its blocks.
  if (name == "%envreg1") return constant(ignored_address >> 32U);
  if (name == "%envreg2") return constant(0);
  if (name == "%laneid") return compute(Kind::remainder, word, in_rows("%tid", of_block), constant(32));
  if (name == "%cluster_ctarank") return in_rows("%cluster_ctaid", of_cluster);
  if (name == "%cluster_nctarank")
    return compute(Kind::multiply, word,
                   compute(Kind::multiply, word, size(of_cluster), size(of_cluster + 1)),
                   size(of_cluster + 2));
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos || dot + 2 != name.size() || name.back() < 'x' || name.back() > 'z')
    return std::nullopt;
  const int axis = name.back() - 'x';
  const std::string prefix = name.substr(0, dot), block = "%ctaid" + name.substr(dot);
  if (prefix == "%nctaid") return size(of_grid + axis);
  if (prefix == "%ntid") return size(of_block + axis);
  if (prefix == "%cluster_nctaid") return size(of_cluster + axis);
  if (prefix == "%nclusterid")
    return compute(Kind::divide, word, size(of_grid + axis), size(of_cluster + axis));
  if (prefix == "%tid" || prefix == "%ctaid")
    return compute(prefix == "%tid" ? Kind::remainder : Kind::divide, wide,
                   result_of({.kind = Kind::position, .index = axis}), size(of_block + axis));
  if (prefix == "%cluster_ctaid" || prefix == "%clusterid")
    return compute(prefix == "%clusterid" ? Kind::divide : Kind::remainder, word, named(block),
                   size(of_cluster + axis));
  return std::nullopt;
}

Statement::Source Emitter::result_of(Statement statement) {
  statement.to = output_.program.registers++;
  return {output_.statements.emplace_back(std::move(statement)).to};
}

void Emitter::assign(const Operand& to, Source value) {
  if (to.kind != Operand::Kind::name) refuse();
  output_.statements.push_back({.kind = Kind::move, .to = slot_of(to.name), .from = {value}});
}

void Emitter::forget_results(Cause cause) {
  if (!has_result(*instruction_)) return;
  operand(0).for_each_name([&](const std::string& name) {
    output_.statements.push_back({.kind = Kind::forget, .to = slot_of(name), .cause = cause});
  });
}

}  // namespace lockstep::ptx

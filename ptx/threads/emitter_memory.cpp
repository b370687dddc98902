#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/declaration.hpp>
#include <lockstep/ptx/threads/emitter.hpp>

namespace lockstep::ptx {
namespace {

/// Those of the destination and the source of a copy, or the one of any other instruction.
std::vector<Space> spaces_of(const Instruction& instruction) {
  std::vector<Space> spaces;
  for (const std::string& word : instruction.words) {
    if (const std::optional<Space> space = space_named(word)) spaces.push_back(*space);
  }
  return spaces;
}

bool may_be_global(Space space) {
  return space == Space::generic || space == Space::global || space == Space::constant;
}

/// The type of a load or a store need not be its last word.
std::string type_word(const Instruction& instruction) {
  const auto found = std::find_if(instruction.words.rbegin(), instruction.words.rend(), bytes_of_type);
  return found != instruction.words.rend() ? *found : "";
}

Scalar scalar_named(const std::string& word) {
  static const std::map<std::string, Scalar> scalars{
      {"f64", Scalar::f64}, {"f32", Scalar::f32}, {"f16", Scalar::f16}};
  const auto found = scalars.find(word);
  return found != scalars.end() ? found->second : Scalar::opaque;
}

}  // namespace

bool Emitter::emit_memory() {
  const std::string& opcode = instruction_->opcode();
  if (opcode == "cp") return emit_asynchronous_copy();
  if (opcode == "tex" || opcode == "tld4" || opcode == "suld" || opcode == "sust" || opcode == "sured") {
    touch_anything(has_result(*instruction_) ? Mode::read : Mode::write, Cause::texture);
    forget_results(Cause::texture);
    return true;
  }
  const std::vector<Space> spaces = spaces_of(*instruction_);
  const Space space = spaces.empty() ? Space::generic : spaces[0];
  if (opcode == "wmma") {
    if (instruction_->has("load") && may_be_global(space)) touch_anything(Mode::read, Cause::instruction);
    if (instruction_->has("store") && may_be_global(space)) touch_anything(Mode::write, Cause::instruction);
    forget_results(Cause::other_thread);
    return true;
  }
  const bool loads = opcode == "ld" || opcode == "ldu", is_atomic = opcode == "atom" || opcode == "red";
  if (!loads && !is_atomic && opcode != "st") return false;
  if (space == Space::shared) {
    forget_results(Cause::shared_memory);
    return true;
  }
  if (type_word(*instruction_).empty() || instruction_->has("bulk")) refuse();
  loads ? emit_load(space) : is_atomic ? emit_atomic(space) : emit_store(space);
  return true;
}

void Emitter::emit_load(Space space) {
  const std::string name = type_word(*instruction_);
  const std::uint64_t bytes = bytes_of_type(name);
  const Source address = compute(Kind::move, wide, source(1));
  // nvcc loads a whole vector for three of its elements.
  const std::vector<Operand> results = operand(0).elements();
  const int site = may_be_global(space) ? static_cast<int>(output_.program.sites.size()) : -1;
  if (may_be_global(space) && (results.size() == 1 || std::ranges::all_of(results, [&](const Operand& one) {
                                 return is_read_anywhere(one);
                               }))) {
    touch(Mode::read, address, constant(bytes * elements_of(*instruction_)));
  } else if (may_be_global(space)) {
    for (std::uint64_t i = 0; i < results.size(); ++i) {
      if (is_read_anywhere(results[i]))
        touch(Mode::read, compute(Kind::add, wide, address, constant(i * bytes)), constant(bytes));
    }
  }
  const bool is_real = name == "f32" || name == "f64";
  const std::optional<Type> type = !is_real ? type_named(name) : name == "f32" ? word : wide;
  if (is_real || !type) forget_results(Cause::floating_point);
  if (!type || (is_real && space != Space::parameter)) return;
  if (instruction_->has("volatile") || instruction_->has("relaxed") || instruction_->has("acquire"))
    return forget_results(Cause::data);
  std::uint64_t offset = 0;
  for (const Operand& result : results) {
    const Source place = offset == 0 ? address : compute(Kind::add, wide, address, constant(offset));
    assign(is_real ? bits_of(result) : result,
           result_of({.kind = Kind::load, .type = *type, .from = {place}, .index = site, .space = space}));
    offset += bytes;
  }
}

void Emitter::emit_store(Space space) {
  const std::string name = type_word(*instruction_);
  const std::uint64_t bytes = bytes_of_type(name);
  const Source address = source(0);
  if (may_be_global(space)) touch(Mode::write, address, constant(bytes * elements_of(*instruction_)));
  if (space == Space::global) return;
  std::uint64_t offset = 0;
  for (const Operand& element : operand(1).elements()) {
    const Source value = type_named(name) ? source_of(element) : unknown(Cause::floating_point);
    const Source place = offset == 0 ? address : compute(Kind::add, wide, address, constant(offset));
    output_.statements.push_back({.kind = Kind::store,
                                  .type = {static_cast<std::uint8_t>(8 * bytes)},
                                  .from = {place, value},
                                  .space = space});
    offset += bytes;
  }
}

void Emitter::emit_atomic(Space space) {
  if (!may_be_global(space)) refuse();
  const bool returns = has_result(*instruction_);
  const std::string name = type_word(*instruction_);
  touch(Mode::atomic, source(returns ? 1 : 0), constant(bytes_of_type(name) * elements_of(*instruction_)));
  Program& program = output_.program;
  program.uses_atomic_results = program.uses_atomic_results || (returns && is_read_anywhere(operand(0)));
  program.has_ordered_atomics = program.has_ordered_atomics || program.uses_atomic_results ||
                                !type_named(name) || instruction_->has("exch") || instruction_->has("cas");
  forget_results(Cause::data);
}

bool Emitter::emit_asynchronous_copy() {
  const Instruction& copy = *instruction_;
  if (copy.has("prefetch") || copy.has("arrive") || copy.has("commit_group") || copy.has("wait_group") ||
      copy.has("wait_all"))
    return true;
  const std::vector<Space> spaces = spaces_of(copy);
  if (spaces.size() != 2) return false;
  for (const std::size_t end : {1, 0}) {
    if (spaces[end] != Space::global) continue;
    const Mode mode = end == 1 ? Mode::read : copy.has("reduce") ? Mode::atomic : Mode::write;
    output_.program.has_ordered_atomics = output_.program.has_ordered_atomics || mode == Mode::atomic;
    if (copy.has("tensor")) {
      touch_anything(mode, Cause::instruction);
      continue;
    }
    const Source address = source(end);
    touch(mode, address, compute(Kind::convert, word, source(2)),
          copy.has("bulk") ? copy.has("cp_mask") : copy.operands.size() > 3);
  }
  return true;
}

void Emitter::touch(Mode mode, Source address, Source bytes, bool is_optional) {
  std::vector<Site>& sites = output_.program.sites;
  output_.statements.push_back(
      {.kind = Kind::touch, .from = {address, bytes}, .index = static_cast<int>(sites.size())});
  sites.push_back({mode, type_of_values(), is_optional, instruction_->line,
                   output_.callers.size() == 1 ? instruction_->index : -1});
}

// PTX for new GPUs moves only bits, so the type is that of the arithmetic on them.
Scalar Emitter::type_of_values() {
  const Scalar named = scalar_named(type_word(*instruction_));
  if (named != Scalar::opaque || (instruction_->opcode() != "ld" && instruction_->opcode() != "st"))
    return named;
  if (!real_names_) {
    real_names_.emplace();
    for (const Instruction& one : function_.instructions) {
      const Scalar type = scalar_named(one.words.back());
      for (std::size_t i = one.opcode() == "cvt" ? 1 : 0; type != Scalar::opaque && i < one.operands.size();
           ++i)
        real_names_->emplace(one.operands[i].name, type);
    }
    real_names_->erase("");
  }
  const std::vector<Operand> values = operand(instruction_->opcode() == "ld" ? 0 : 1).elements();
  const auto found = values.empty() ? real_names_->end() : real_names_->find(values[0].name);
  return found != real_names_->end() &&
                 std::cmp_equal(bytes_of(found->second), bytes_of_type(type_word(*instruction_)))
             ? found->second
             : Scalar::opaque;
}

void Emitter::touch_anything(Mode mode, Cause cause) { touch(mode, unknown(cause), constant(1), true); }

bool Emitter::is_read_anywhere(const Operand& result) {
  if (!read_names_) {
    read_names_.emplace();
    for (const Instruction& one : function_.instructions) {
      for (std::size_t i = has_result(one) ? 1 : 0; i < one.operands.size(); ++i)
        one.operands[i].for_each_name([&](const std::string& name) { read_names_->insert(name); });
    }
  }
  return result.kind != Operand::Kind::name || read_names_->contains(result.name);
}

}  // namespace lockstep::ptx

#include <cstring>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/ptx/code/fatbin.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>
#include <lockstep/ptx/rewrite/rounding.hpp>
#include <lockstep/ptx/threads/value.hpp>

namespace lockstep::ptx {
namespace {

void rename_all(Body& body, const std::map<std::string, Operand>& names) {
  for (Instruction& instruction : body.instructions) {
    for (Operand& operand : instruction.operands) rename(operand, names);
  }
}

/// A kernel, or a function that it calls.
struct Routine {
  Function function;
  Body body{function};

  [[nodiscard]] std::string text(bool is_kernel, std::optional<int> lines = std::nullopt) const {
    const auto list_of = [](const std::vector<Variable>& variables) {
      std::vector<std::string> texts;
      texts.reserve(variables.size());
      for (const Variable& one : variables) texts.push_back(text_of(one));
      return fmt::format("({})", fmt::join(texts, ", "));
    };
    return fmt::format("{} {} {}{}{}\n{}", is_kernel ? ".visible .entry" : ".func",
                       function.results.empty() ? "" : list_of(function.results), function.name,
                       list_of(function.parameters), function.directives, body.text(lines));
  }
};

bool is_of_position(const std::string& name) {
  const std::string stem = name.substr(0, name.find('.'));
  return stem == "%tid" || stem == "%ntid" || stem == "%ctaid" || stem == "%nctaid" ||
         stem.starts_with("%lane");
}

void require_movable(const Routine& routine, bool is_kernel) {
  static const std::set<std::string> opcodes{"cp", "elect", "mbarrier", "setmaxnreg", "trap", "wgmma"};
  for (const Instruction& one : routine.body.instructions) {
    if (opcodes.contains(one.opcode()) || (!is_kernel && (one.opcode() == "exit" || works_together(one))))
      throw NotSupported(fmt::format("it has the instruction {}{}", one.opcode(),
                                     one.line.empty() ? "" : " at " + one.line));
  }
  for (const std::string& name : routine.body.names()) {
    if (name.starts_with('%') && routine.body.type_of(name).empty() && !(is_kernel && is_of_position(name)))
      throw NotSupported("it reads " + name);
  }
}

/// Callees come before their callers.
void add_routines(const Module& module, const std::string& name, bool is_kernel, std::vector<Routine>& to) {
  if (std::ranges::any_of(to, [&](const Routine& one) { return one.function.name == name; })) return;
  std::optional<Function> function = module.function(name);
  if (!function) throw NotSupported(name == "__assertfail" ? "it has an assertion" : "it calls " + name);
  for (const Instruction& one : function->instructions) {
    if (one.opcode() == "call")
      add_routines(module, one.operands.at(one.operands.at(0).kind == Operand::Kind::list ? 1 : 0).name,
                   false, to);
  }
  require_movable(to.emplace_back(Routine{std::move(*function)}), is_kernel);
}

std::vector<Variable> variables_of(const Module& module, const std::set<std::string>& names) {
  std::vector<Variable> used;
  std::ranges::copy_if(module.variables(), std::back_inserter(used),
                       [&](const Variable& one) { return names.contains(one.name); });
  return used;
}

/// The instructions of each routine count from its own line.
int first_line_of(std::size_t routine) {
  constexpr int most_lines = 1 << 20;
  return 1 + static_cast<int>(routine) * most_lines;
}

std::string module_of(const std::vector<Routine>& routines, const std::vector<Variable>& variables) {
  std::string text;
  for (const Variable& one : variables)
    text += (one.space == Space::shared ? "" : ".visible ") + text_of(one) + ";\n";
  for (std::size_t i = 0; i < routines.size(); ++i)
    text += routines[i].text(i + 1 == routines.size(), first_line_of(i));
  return text + ".file 1 \"kernel\"\n";
}

/// ptxas chooses otherwise under some options, so it is run until its arithmetic is that of the code that the
/// GPU has.
void pin(std::vector<Routine>& routines, const std::vector<Variable>& variables, const Kernel& kernel,
         const Toolkit& toolkit) {
  const auto pin_all = [&](const MachineCode& machine) {
    bool is_certain = true;
    for (std::size_t i = 0; i < routines.size(); ++i)
      is_certain = pin_rounding(routines[i].body, machine, first_line_of(i)) && is_certain;
    return is_certain;
  };
  for (Routine& routine : routines) expose_products(routine.body);
  if (std::ranges::none_of(routines, may_contract, &Routine::body))
    return static_cast<void>(pin_all(MachineCode("")));
  const std::optional<ArithmeticCounts> real = arithmetic_in(kernel.module->cubin, kernel.symbol);
  for (const char* option : {"-O3", "--compile-only", "--fmad=false"}) {
    const std::string cubin = toolkit.assemble(module_of(routines, variables), option);
    const std::optional<ArithmeticCounts> own = arithmetic_in(cubin, kernel.symbol);
    if (real && own != real) continue;
    if (pin_all(MachineCode(toolkit.disassemble(cubin))) ||
        arithmetic_in(toolkit.assemble(module_of(routines, variables), option), kernel.symbol) == own)
      return;
    throw NotSupported("its machine code does not show how all its sums are rounded");
  }
  throw NotSupported(
      "this ptxas does not give the arithmetic of its machine code, which may come from another toolkit, or "
      "from options such as -G or -maxrregcount");
}

void read_arguments_from_registers(Editable& kernel, const std::vector<Variable>& parameters) {
  std::map<std::string, std::pair<std::size_t, std::int64_t>> places;  // of the names that point into one
  for (std::size_t i = 0; i < parameters.size(); ++i) places[parameters[i].name] = {i, 0};
  Body& body = kernel.body;
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    const auto place = one.operands.size() > 1 ? places.find(one.operands[1].name) : places.end();
    if (place == places.end()) return std::nullopt;
    const std::size_t number = place->second.first;
    std::int64_t offset = place->second.second + one.operands[1].number;
    Instructions moves;
    if (one.opcode() != "ld") {
      places[one.operands[0].name] = {number, offset + (one.opcode() == "add" ? one.operands[2].number : 0)};
      return moves;
    }
    const int bytes = bytes_of_type(one.words.back());
    for (const Operand& to : one.operands[0].elements()) {
      const Editable::Input input{false,
                                  number,
                                  static_cast<std::size_t>(std::exchange(offset, offset + bytes)),
                                  static_cast<std::size_t>(bytes),
                                  one.words.back(),
                                  8 * bytes_of_type(body.type_of(to.name))};
      if (to.name == "_") continue;
      if (std::ranges::count(kernel.inputs, input) == 0) kernel.inputs.push_back(input);
      append(moves,
             code("mov.b{} {}, {};", input.register_bits, to.name,
                  Editable::input_name(std::ranges::find(kernel.inputs, input) - kernel.inputs.begin())));
    }
    return moves;
  });
}

/// That address is the same in every state space, since the code round the block only compares it.
void read_argument_by_address(Body& body, const Variable& parameter) {
  rename_all(body, {{parameter.name, {.name = Editable::arguments}}});
  body.replace([](const Instruction& one) -> std::optional<Instructions> {
    if ((one.opcode() != "cvta" || !one.has("param")) &&
        (one.opcode() != "mov" || one.operands[1].name != Editable::arguments))
      return std::nullopt;
    return code("add.s64 {}, {}, {};", one.operands[0].name, one.operands[1].name, one.operands[1].number);
  });
}

/// A module's variables stay where they are, and constant memory can be read as global memory.
void reach_variables_by_address(Editable& kernel, const std::vector<Variable>& variables) {
  std::map<std::string, Operand> names;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    names[variables[i].name].name = Editable::input_name(kernel.inputs.size());
    kernel.inputs.push_back({true, i});
  }
  for (Instruction& one : kernel.body.instructions) std::ranges::replace(one.words, "const", "global");
  kernel.body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (one.operands.size() != 2 || one.operands[1].kind != Operand::Kind::name ||
        !names.contains(one.operands[1].name))
      return std::nullopt;
    return code("add.s64 {}, {}, {};", one.operands[0].name, names[one.operands[1].name].name,
                one.operands[1].number);
  });
  rename_all(kernel.body, names);
}

void lay_out_shared_memory(Editable& kernel, std::vector<Variable> variables) {
  constexpr std::uint64_t alignment = 16;
  std::ranges::copy(kernel.body.variables, std::back_inserter(variables));
  std::stable_partition(variables.begin(), variables.end(),
                        [](const Variable& one) { return one.bytes > 0; });
  std::map<std::string, Operand> names;
  for (const Variable& one : variables) {
    if (one.space != Space::shared) continue;
    names[one.name] = {.name = Editable::shared_memory,
                       .number = static_cast<std::int64_t>(kernel.shared_bytes)};
    kernel.shared_bytes += (one.bytes + alignment - 1) / alignment * alignment;
  }
  rename_all(kernel.body, names);
}

/// ptxas computes an approximate instruction exactly if it knows the operands, and it may come to know more
/// of them.
void hide_operands_of_approximations(Body& body) {
  std::unordered_map<std::string, int> definitions = body.definitions();
  std::set<std::string> constants;
  const auto is_constant = [&](const Operand& operand) {
    return operand.kind != Operand::Kind::list && (operand.name.empty() || constants.contains(operand.name));
  };
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (!is_pure(one) && one.opcode() != "tanh") return std::nullopt;
    if (std::all_of(one.operands.begin() + 1, one.operands.end(), is_constant) &&
        definitions[one.operands[0].name] >= 0)
      constants.insert(one.operands[0].name);
    if (!one.has("approx") && !one.has("full")) return std::nullopt;
    Instructions steps;
    Instruction edited = one;
    for (Operand& operand : std::span(edited.operands).subspan(1)) {
      if (is_constant(operand)) continue;
      const int bits = 8 * bytes_of_type(one.words.back());
      const std::string hidden = body.add_register(fmt::format("b{}", bits));
      append(steps, code("cvt.u{0}.u32 {1}, {2}; xor.b{0} {3}, {1}, {4};", bits,
                         body.add_register(fmt::format("b{}", bits)), Editable::zero, hidden,
                         std::exchange(operand.name, hidden)));
    }
    steps.push_back(std::move(edited));
    return steps;
  });
}

}  // namespace

bool works_together(const Instruction& one) {
  static const std::set<std::string> opcodes{"activemask", "bar",   "barrier", "ldmatrix", "match", "mma",
                                             "movmatrix",  "redux", "shfl",    "stmatrix", "vote",  "wmma"};
  return opcodes.contains(one.opcode()) || one.has("shared");
}

Editable::Editable(const Kernel& kernel, const Toolkit& toolkit, Arguments form) {
  if (!kernel.is_known()) throw NotSupported(with_remedy(kernel.why_unknown));
  if (!kernel.module) throw NotSupported("several kernels have its name, and their arithmetic differs");
  if (kernel.program.synchronizes) throw NotSupported("it has a fence or a lock between its blocks");
  if (form == Arguments::in_registers && std::ranges::any_of(kernel.parameters, &Parameter::escapes))
    throw NotSupported("it indexes an argument at run time, or takes its address");
  std::vector<Routine> routines;
  add_routines(*kernel.module, kernel.symbol, true, routines);
  std::set<std::string> names;
  for (const Routine& routine : routines) {
    if (&routine == &routines.back() &&
        !std::ranges::all_of(variables_of(*kernel.module, names), is_compilers_own, &Variable::name))
      throw NotSupported("it calls a function that uses a variable");
    names.merge(routine.body.names());
    may_not_end = may_not_end || loops_until_floats_are_equal(routine.body);
  }
  const std::vector<Variable> variables = variables_of(*kernel.module, names);
  if (toolkit.assemble) pin(routines, variables, kernel, toolkit);
  hash = sha256_of(module_of(routines, variables));

  std::map<std::string, Operand> own_names;
  const auto define = [&](const std::string& name, std::string text) {
    const bool is_math = is_compilers_own(name) || name.starts_with("__internal_");
    own_names[name].name = (is_math ? compilers_own : "ls_") + sha256_of(text).substr(0, 16);
    boost::replace_first(text, name, own_names[name].name);
    definitions.push_back(text + "\n");
  };
  for (const Variable& one : variables) {
    if (is_compilers_own(one.name)) define(one.name, std::string(kernel.module->declaration_of(one.name)));
  }
  for (Routine& routine : routines) {
    rename_all(routine.body, own_names);
    if (&routine != &routines.back()) define(routine.function.name, routine.text(false));
  }
  body = std::move(routines.back().body);
  const std::vector<Variable>& parameters = routines.back().function.parameters;
  form == Arguments::in_registers ? read_arguments_from_registers(*this, parameters)
                                  : read_argument_by_address(body, parameters.at(0));
  reach_variables_by_address(*this, kernel.program.variables);
  lay_out_shared_memory(*this, variables);
  std::erase_if(body.instructions, [](const Instruction& one) { return one.opcode() == "griddepcontrol"; });
  for (Instruction& one : body.instructions) {
    if (one.opcode() == "ret" || one.opcode() == "exit") one = {{"bra"}, {{.name = "$ls_end"}}, one.guard};
    std::erase(one.words, "nc");
    if (one.opcode() == "bra") std::erase(one.words, "uni");
    if (one.opcode() == "ldu") one.words[0] = "ld";
  }
  body.instructions.push_back({{Body::label}, {{.name = "$ls_end"}}});
  const std::set<std::string> used = body.names();
  cooperates = std::ranges::any_of(body.instructions, works_together) || used.contains(shared_memory) ||
               std::ranges::any_of(used, [](const std::string& name) { return name.starts_with("%lane"); });
  reads_its_position = std::ranges::any_of(used, is_of_position);
  may_skip_a_barrier = may_meet_apart(body);
  hide_operands_of_approximations(body);
}

std::string_view Editable::Input::bytes_in(const Launch& launch) const {
  return is_variable ? std::string_view(reinterpret_cast<const char*>(&launch.variables.at(number)), bytes)
                     : std::string_view(launch.arguments.at(number)).substr(offset, bytes);
}

bool Editable::Input::varies_in(const Launch& launch) const {
  if (is_variable || number >= launch.varies.size()) return false;
  const auto first = launch.varies[number].begin() + static_cast<std::ptrdiff_t>(offset);
  return std::count(first, first + static_cast<std::ptrdiff_t>(bytes), true) > 0;
}

bool Editable::Input::is_a_size_in(const Launch& launch) const {
  if (is_variable || varies_in(launch) || !steers(launch)) return false;
  const Parameter::Field* field = launch.kernel->parameters[number].field_at(offset);
  const auto value = static_cast<std::int64_t>(value_in(launch));
  return field != nullptr && field->type == Parameter::Field::Type::integer &&
         (bytes < 8 || (value > INT32_MIN && value <= UINT32_MAX));
}

std::uint64_t Editable::Input::value_in(const Launch& launch) const {
  std::uint64_t bits = 0;
  bytes_in(launch).copy(reinterpret_cast<char*>(&bits), sizeof bits);
  return extended(extended(bits, {static_cast<std::uint8_t>(8 * bytes), type[0] == 's'}),
                  {static_cast<std::uint8_t>(register_bits)});
}

}  // namespace lockstep::ptx

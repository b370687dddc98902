#include <numeric>
#include <span>
#include <unordered_map>

#include <boost/container_hash/hash.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/kernel.hpp>
#include <lockstep/ptx/threads/lowering.hpp>

namespace lockstep::ptx {
namespace {

std::vector<std::vector<bool>> steering_bytes(const Kernel& kernel) {
  std::vector<std::vector<bool>> steers;
  for (const Parameter& parameter : kernel.parameters) steers.emplace_back(parameter.bytes);
  for (const Block& block : kernel.program.blocks) {
    for (const Statement& load : block.statements) {
      if (load.kind != Statement::Kind::load ||
          (load.space != Space::generic && load.space != Space::parameter))
        continue;
      for (std::size_t i = 0; i < steers.size(); ++i) {
        const std::uint64_t offset = load.from[0].constant - made_up_address(Window::arguments, i);
        if (load.from[0].slot >= 0 && kernel.parameters[i].escapes) steers[i].assign(steers[i].size(), true);
        for (std::uint64_t at = offset; at < steers[i].size() && at < offset + load.type.bits / 8; ++at)
          steers[i][at] = true;
      }
    }
  }
  return steers;
}

/// The addresses and guards of its accesses to shared memory, and the guards of the branches that may precede
/// one.
std::vector<std::string> names_that_steer_shared_memory(const Function& kernel) {
  std::vector<std::string> names;
  std::size_t last = 0;
  for (std::size_t i = 0; i < kernel.instructions.size(); ++i) {
    const Instruction& one = kernel.instructions[i];
    const auto address = std::ranges::find(one.operands, Operand::Kind::address, &Operand::kind);
    if (!one.has("shared") || address == one.operands.end()) continue;
    names.insert(names.end(), {address->name, one.guard.name});
    last = i;
  }
  for (std::size_t i = 0; i < kernel.instructions.size(); ++i) {
    const Instruction& one = kernel.instructions[i];
    const auto target =
        one.opcode() == "bra" ? kernel.labels.find(one.operands.at(0).name) : kernel.labels.end();
    if (target != kernel.labels.end() && !names.empty() && std::min(i, target->second) <= last)
      names.push_back(one.guard.name);
  }
  return names;
}

/// Adds the integers that decide where it goes in shared memory, which its program leaves out.
void add_shared_indices(const Function& kernel, std::vector<std::vector<bool>>& steers) {
  std::vector<std::string> open = names_that_steer_shared_memory(kernel);
  if (open.empty()) return;
  std::unordered_multimap<std::string, const Instruction*> writers;
  for (const Instruction& one : kernel.instructions) {
    if (has_result(one))
      one.operands[0].for_each_name([&](const std::string& name) { writers.emplace(name, &one); });
  }
  while (!open.empty()) {
    const std::string name = std::move(open.back());
    open.pop_back();
    while (const auto writer = writers.extract(name)) {
      const Instruction& one = *writer.mapped();
      if (one.words.back().starts_with('f') || one.operands.size() < 2) continue;
      for (const Operand& operand : std::span(one.operands).subspan(1)) {
        if (operand.kind == Operand::Kind::name) open.push_back(operand.name);
      }
      const auto parameter = std::ranges::find(kernel.parameters, one.operands[1].name, &Variable::name);
      if (one.opcode() != "ld" || parameter == kernel.parameters.end()) continue;
      std::vector<bool>& own = steers[parameter - kernel.parameters.begin()];
      const std::uint64_t first = one.operands[1].number,
                          bytes = elements_of(one) * bytes_of_type(one.words.back());
      for (std::uint64_t at = first; at < own.size() && at < first + bytes; ++at) own[at] = true;
    }
  }
}

void mark_steering_sites(Program& program) {
  for (const Block& block : program.blocks) {
    for (const Statement& load : block.statements) {
      if (load.kind != Statement::Kind::load || load.index < 0) continue;
      for (int site = load.index; site < std::ssize(program.sites) &&
                                  program.sites[site].instruction == program.sites[load.index].instruction;
           ++site)
        program.sites[site].steers = true;
    }
  }
}

std::size_t fingerprint_of(const Function& function) {
  std::size_t hash = 0;
  for (const Instruction& instruction : function.instructions) {
    boost::hash_combine(hash, instruction.words);
    for (const Operand& operand : instruction.operands) boost::hash_combine(hash, operand.number);
  }
  return hash;
}

}  // namespace

const char* text_of(Cause cause) {
  static constexpr std::array texts{"an instruction that is not followed",
                                    "data in memory",
                                    "floating-point arithmetic",
                                    "shared memory",
                                    "another thread",
                                    "an array in local memory",
                                    "many branches on data",
                                    "more steps than are followed",
                                    "a function whose code is not there",
                                    "a texture or a surface",
                                    "an argument that changes"};
  return texts.at(static_cast<std::size_t>(cause));
}

std::string with_remedy(const std::string& reason) {
  return reason == lacks_ptx ? reason + "; if it is yours, compile it with -arch=sm_XX, which embeds that"
                             : reason;
}

std::shared_ptr<const Kernel> Kernel::unknown(std::string reason) {
  return std::make_shared<const Kernel>(Kernel{std::move(reason)});
}

std::shared_ptr<const Kernel> Kernel::read(const std::shared_ptr<const Module>& module,
                                           const std::string& symbol) try {
  constexpr std::size_t most_argument_bytes = 32'768;
  const std::optional<Function> function = module->function(symbol);
  if (!function) return unknown(lacks_ptx);
  std::uint64_t bytes = 0;
  for (const Variable& parameter : function->parameters) bytes += std::max<std::uint64_t>(parameter.bytes, 1);
  if (bytes > most_argument_bytes) return unknown("its PTX has more parameters than a kernel can have");
  Kernel kernel{.parameters = parameters_of(*function),
                .module = module,
                .symbol = symbol,
                .fingerprint = fingerprint_of(*function)};
  std::vector<Statement> statements = lower(*module, *function, kernel.program);
  arrange(slice(std::move(statements), kernel.program.registers), kernel.program);
  kernel.steers = steering_bytes(kernel);
  add_shared_indices(*function, kernel.steers);
  mark_steering_sites(kernel.program);
  return std::make_shared<const Kernel>(std::move(kernel));
} catch (const NotSupported& reason) {
  return unknown(reason.what());
}

bool Kernel::is_like(const Kernel& other) const {
  const auto facts_of = [](const Kernel& kernel) {
    const Program& own = kernel.program;
    return std::tie(kernel.why_unknown, kernel.parameters, own.blocks, own.variables, own.synchronizes,
                    own.has_ordered_atomics, own.uses_atomic_results, own.has_side_effects);
  };
  const auto without_line = [](const Site& site) { return std::pair(site.mode, site.is_optional); };
  return facts_of(*this) == facts_of(other) &&
         std::ranges::equal(program.sites, other.program.sites, {}, without_line, without_line);
}

std::optional<std::string> Launch::why_unknown() const {
  constexpr double most_threads = 0x1p44;
  if (!kernel->is_known()) return kernel->why_unknown;
  if (!std::ranges::equal(arguments, kernel->parameters, {}, &std::string::size, &Parameter::bytes))
    return "its PTX has other parameters than it was given";
  const double threads = std::accumulate(sizes.begin(), sizes.begin() + 6, 1.0, std::multiplies<>());
  return threads < 1 || threads > most_threads ? std::optional("its grid has no thread, or too many")
                                               : std::nullopt;
}

std::size_t Launch::first_pointer_into(std::uint64_t begin, std::uint64_t end) const {
  std::vector<std::uintptr_t> words;
  for (const std::string& argument : arguments)
    std::ranges::copy(words_of(std::as_bytes(std::span(argument))), std::back_inserter(words));
  std::ranges::copy(variables, std::back_inserter(words));
  return std::ranges::find_if(words, [&](std::uintptr_t word) { return word >= begin && word < end; }) -
         words.begin();
}

std::string Launch::key() const {
  std::string key;
  const auto add = [&](const auto& values) {
    key.append(reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes());
  };
  add(std::array{reinterpret_cast<std::uintptr_t>(kernel.get())});
  if (why_unknown()) return key;
  add(sizes);
  add(variables);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (std::size_t at = 0; at < arguments[i].size(); ++at) {
      if (kernel->steers[i][at])
        key += i < varies.size() && varies[i][at] ? "?" : std::string{'=', arguments[i][at]};
    }
  }
  return key;
}

}  // namespace lockstep::ptx

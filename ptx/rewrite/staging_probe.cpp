#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/memory.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>
#include <lockstep/ptx/rewrite/staging_probe.hpp>

namespace lockstep::ptx {
namespace {

constexpr int first_line_of_an_access = 2;  // all other instructions are on line 1

int element_bytes(const Instruction& one) { return bytes_of_type(one.words.back()); }

std::vector<Operand> values_of(const Instruction& access) {
  return access.operands.at(access.opcode() == "st" ? 1 : 0).elements();
}

NotSupported refusal(const char* what, const Instruction& one, const char* remedy) {
  return NotSupported(fmt::format("{}{}; {}", what, one.line.empty() ? "" : " at " + one.line, remedy));
}

/// Leaves the address of an element of a load or a store, plus `more`, in a register of 64 bits.
Instructions address_of(const Instruction& access, std::size_t element, std::uint64_t more,
                        const std::string& to, Body& body) {
  const Operand& address = access.operands.at(access.opcode() == "st" ? 0 : 1);
  const std::int64_t offset = address.number + static_cast<std::int64_t>(element) * element_bytes(access);
  if (address.name.empty() || address.name == Editable::shared_memory)
    return code("mov.u64 {}, {};", to,
                offset + more + (address.name.empty() ? 0 : StagingProbe::first_place));
  if (bytes_of_type(body.type_of(address.name)) != 4)
    return code("add.s64 {}, {}, {};", to, address.name, static_cast<std::int64_t>(offset + more));
  return code("add.s32 {1}, {2}, {3}; cvt.u64.u32 {0}, {1}; add.s64 {0}, {0}, {4};", to,
              body.add_register("b32"), address.name, offset, more);
}

std::string entry_for(const Editable& kernel, const Launch& launch, std::size_t axis, const Body& body) {
  std::string parameters, prologue;
  for (std::size_t i = 0; i < launch.arguments.size(); ++i)
    parameters += fmt::format(".param .align 8 .b8 ls_parameter{}[{}], ", i, launch.arguments[i].size());
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Editable::Input& input = kernel.inputs[i];
    prologue += fmt::format(".reg .b{} {};\n", input.register_bits, Editable::input_name(i));
    prologue += input.is_variable
                    ? fmt::format("mov.u64 {}, {};\n", Editable::input_name(i), input.value_in(launch))
                    : fmt::format("ld.param.{} {}, [ls_parameter{}+{}];\n", input.type,
                                  Editable::input_name(i), input.number, input.offset);
  }
  return fmt::format(R"({}.entry probe({}.param .u32 ls_first) {{
.reg .b32 %ls_layer, %ls_layers, {zero}; mov.u32 {zero}, 0; mov.u32 %ls_layers, %ctaid.{};
ld.param.u32 %ls_layer, [ls_first]; add.u32 %ls_layer, %ls_layer, %ls_layers; mov.u32 %ls_layers, {};
{}{}ret; }}
.file 1 "probe"
)",
                     fmt::join(kernel.definitions, ""), parameters, "xyz"[axis], launch.sizes.at(axis),
                     prologue, body.text(0), fmt::arg("zero", Editable::zero));
}

/// Whether all threads of the block wait there, and exchange nothing.
bool is_a_plain_barrier(const Instruction& one) {
  return (one.opcode() == "bar" || one.opcode() == "barrier") && one.has("sync") && !one.has("warp") &&
         one.operands.size() == 1;
}

constexpr int unreached = -1, unequal = -2;

/// For each instruction, how many barriers a thread has passed before it; `unequal` if that depends on its
/// way.
std::vector<int> barriers_before(const Body& body, const Links& next) {
  std::vector<int> counts(next.size(), unreached);
  counts[0] = 0;
  for (std::vector<std::size_t> open{0}; !open.empty();) {
    const std::size_t at = open.back();
    open.pop_back();
    int after = counts[at];
    if (after != unequal && at < body.instructions.size() && is_a_plain_barrier(body.instructions[at]))
      after = body.instructions[at].guard.name.empty() ? after + 1 : unequal;
    for (const std::size_t to : next[at]) {
      const int merged = counts[to] == unreached || counts[to] == after ? after : unequal;
      if (std::exchange(counts[to], merged) != merged) open.push_back(to);
    }
  }
  return counts;
}

}  // namespace

StagingProbe::StagingProbe(const Editable& kernel, const Launch& launch, std::uint64_t lowest_address)
    : launch_(launch), lowest_address_(lowest_address) {
  // The result serves every launch with the same key, which leaves out all other arguments.
  launch_.varies.resize(launch.arguments.size());
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    std::vector<bool>& varies = launch_.varies[i];
    varies.resize(launch.arguments[i].size());
    for (std::size_t at = 0; at < varies.size(); ++at)
      varies[at] = varies[at] || !launch.kernel->steers[i][at];
  }
  while (axis > 0 && launch.sizes.at(axis) == 1) --axis;
  Body body = kernel.body;
  find_accesses(body);
  find_copies(body);
  for (auto& [value, source] : sources_) source = body.add_register("b64");
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    Instructions steps = sources_for(one, body);
    if (one.has("shared")) {
      append(steps, probes_for(one, body));
    } else if (!is_a_plain_barrier(one) && !(one.opcode() == "st" && one.has("global"))) {
      if (steps.empty()) return std::nullopt;
      steps.push_back(one);
    }
    return steps;
  });
  const std::map<std::string, Operand> of_all_layers{
      {fmt::format("%ctaid.{}", "xyz"[axis]), {.name = "%ls_layer"}},
      {fmt::format("%nctaid.{}", "xyz"[axis]), {.name = "%ls_layers"}}};
  for (Instruction& one : body.instructions) {
    if (one.line != "probe") one.index = first_line_of_an_access - 1;
    for (Operand& operand : one.operands) {
      rename(operand, of_all_layers);
      if (operand.name == Editable::shared_memory)
        operand = {.kind = Operand::Kind::number, .number = operand.number + std::int64_t{first_place}};
    }
  }
  body.remove_dead_code();
  launch_.kernel =
      Kernel::read(std::make_shared<const Module>(entry_for(kernel, launch, axis, body)), "probe");
  if (!launch_.kernel->is_known()) throw NotSupported(launch_.kernel->why_unknown);
  launch_.variables.clear();  // all that are left are the math library's tables
  Memory().add_variables(launch_);
}

void StagingProbe::find_accesses(const Body& body) {
  const Links next = successors_in(body);
  const std::vector<int> barriers = barriers_before(body, next);
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < body.instructions.size(); ++i) {
    const Instruction& one = body.instructions[i];
    if (!works_together(one) || is_a_plain_barrier(one)) continue;
    if (!one.has("shared"))
      throw refusal("its threads work together within a warp or a part of the block", one,
                    "a plain stencil would do");
    if ((one.opcode() != "ld" && one.opcode() != "st") || element_bytes(one) % 4 != 0 ||
        element_bytes(one) > 8)
      throw refusal("it uses shared memory other than by plain accesses of 4 or 8 bytes", one,
                    "a plain stencil would do");
    if (one.opcode() == "ld" && reached_from(i + 1, next)[i])
      throw refusal("it reads shared memory in a loop", one,
                    "give each element a thread, or unroll the loop");
    if (barriers[i] == unequal)
      throw refusal("its threads may pass unequal numbers of barriers before they use shared memory", one,
                    "keep barriers out of branches and loops");
    for (std::size_t element = 0; element < values_of(one).size(); ++element) {
      accesses.push_back({one.index, element, element_bytes(one), one.opcode() == "st", barriers[i]});
      positions.push_back(i);
    }
  }
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const std::vector<bool> is_reached = reached_from(positions[i], next);
    for (const std::size_t position : positions) accesses[i].leads_to.push_back(is_reached[position]);
  }
}

void StagingProbe::find_copies(const Body& body) {
  std::vector<std::pair<Operand, const Instruction*>> open;  // each with the store that it may reach
  for (const Instruction& one : body.instructions) {
    if (one.opcode() != "st" || !one.has("shared")) continue;
    for (const Operand& value : values_of(one)) open.emplace_back(value, &one);
  }
  std::set<std::pair<std::string, int>> seen;
  while (!open.empty()) {
    const auto [value, store] = open.back();
    open.pop_back();
    if (value.name.empty() || value.name.starts_with("%ls_in") ||
        !seen.emplace(value.name, element_bytes(*store)).second)
      continue;
    bool is_a_copy = bytes_of_type(body.type_of(value.name)) == element_bytes(*store);
    sources_.emplace(value.name, "");
    for (const Instruction& one : body.instructions) {
      if (!has_result(one) || std::ranges::count(one.operands[0].elements(), value.name, &Operand::name) == 0)
        continue;
      const std::size_t moved = one.opcode() == "mov" ? 1 : one.opcode() == "selp" ? 2 : 0;
      is_a_copy = is_a_copy && element_bytes(one) == element_bytes(*store) &&
                  (moved > 0 ? std::ranges::count(one.operands, Operand::Kind::list, &Operand::kind) == 0
                             : one.opcode() == "ld" && (one.has("global") || one.has("shared")));
      for (std::size_t i = 1; i <= moved; ++i) open.emplace_back(one.operands[i], store);
    }
    if (!is_a_copy)
      throw refusal("its threads pass computed values through shared memory", *store,
                    "compute those in a kernel of their own");
  }
}

std::string StagingProbe::source_of(const Operand& value, const std::string& type) {
  if (const auto found = sources_.find(value.name); found != sources_.end()) return found->second;
  const Constant constant{type, text_of(value)};
  if (std::ranges::count(constants, constant) == 0) constants.push_back(constant);
  return fmt::to_string(8 * (std::ranges::find(constants, constant) - constants.begin()));
}

Instructions StagingProbe::probes_for(const Instruction& access, Body& body) {
  Instructions steps;
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    if (accesses[i].instruction != access.index) continue;
    const Operand value = values_of(access).at(accesses[i].element);
    const std::string address = body.add_register("b64");
    append(steps, address_of(access, accesses[i].element, 0, address, body));
    append(steps, accesses[i].is_a_store
                      ? code("mad.lo.u64 {0}, {1}, {2}, {0}; st.global.u8 [{0}], 0;", address,
                             source_of(value, access.words.back()), places / 4)
                      : code("ld.volatile.global.{} {}, [{}];", access.words.back(), value.name, address));
    steps.back().line = "probe";
    steps.back().index = first_line_of_an_access + static_cast<int>(i);
  }
  return steps;
}

Instructions StagingProbe::sources_for(const Instruction& writer, Body& body) {
  Instructions steps;
  const std::vector<Operand> results =
      has_result(writer) ? writer.operands[0].elements() : std::vector<Operand>();
  for (std::size_t element = 0; element < results.size(); ++element) {
    if (!sources_.contains(results[element].name)) continue;
    const std::string& to = sources_[results[element].name];
    const auto source = [&](std::size_t i) { return source_of(writer.operands.at(i), writer.words.back()); };
    append(steps,
           writer.opcode() == "mov" ? code("mov.u64 {}, {};", to, source(1))
           : writer.opcode() == "selp"
               ? code("selp.u64 {}, {}, {}, {};", to, source(1), source(2), text_of(writer.operands.at(3)))
               : address_of(writer, element,
                            writer.has("shared") ? first_copy : first_element - lowest_address_, to, body));
  }
  return steps;
}

Launch StagingProbe::layers(std::uint32_t first, std::uint32_t count) const {
  Launch some = launch_;
  some.sizes.at(axis) = count;
  some.arguments.emplace_back(reinterpret_cast<const char*>(&first), sizeof first);
  some.varies.emplace_back(sizeof first);
  return some;
}

std::optional<std::size_t> StagingProbe::access_at(const Site& site) {
  const int line = site.instruction >= 0 ? std::stoi(site.line.substr(site.line.rfind(':') + 1)) : 0;
  return line >= first_line_of_an_access ? std::optional<std::size_t>(line - first_line_of_an_access)
                                         : std::nullopt;
}

}  // namespace lockstep::ptx

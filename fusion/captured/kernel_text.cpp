#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/kernel_text.hpp>
#include <lockstep/ptx/rewrite/uniform_work.hpp>

namespace lockstep::captured {

using ptx::Editable;

KernelText::KernelText(const Cycle& cycle, const Members& operations, std::int64_t most_passes,
                       bool starts_next_early)
    : cycle_(cycle),
      most_passes_(std::max<std::int64_t>(most_passes, 1)),
      starts_next_early_(starts_next_early) {
  for (const std::size_t operation : operations) written_ |= cycle.analysis().changed_by(operation);
}

// ptxas moves a load through the read-only cache anywhere, even ahead of the wait. It does not move one ahead
// of a branch whose condition is loaded after the wait. That branch is never taken.
void KernelText::wait() {
  if (cycle_.gpu.architecture < 90) return;
  add("griddepcontrol.wait; {{ .reg .b32 %any; ld.volatile.shared.u32 %any, [{}]; or.b32 %any, %any, "
      "%ls_passes;"
      "setp.eq.u32 %ls_if, %any, 0; @%ls_if ret; }}",
      Editable::shared_memory);
}

bool KernelText::varies(const Editable::Input& input, const Members& operations) const {
  return std::ranges::any_of(operations,
                             [&](std::size_t one) { return input.varies_in(*cycle_[one].launch); });
}

// Other values are not part of a cycle's shape, so they may come to differ.
bool KernelText::is_shared(const Editable::Input& input, const Members& operations) const {
  const ptx::Launch& first = *cycle_[operations[0]].launch;
  return operations.size() == 1 || (input.steers(first) && !varies(input, operations) &&
                                    std::ranges::all_of(operations, [&](std::size_t one) {
                                      return input.bytes_in(*cycle_[one].launch) == input.bytes_in(first);
                                    }));
}

ptx::Body KernelText::body_of(const Members& operations, const Route& route,
                              ptx::Specialization known) const {
  const Cycle::Node& node = cycle_[operations[0]];
  std::copy_n(node.launch->sizes.begin(), known.sizes.size(), known.sizes.begin());
  std::tie(known.always, known.never) = std::pair(route.always, route.never);
  for (std::size_t i = 0; i < node.code->inputs.size(); ++i) {
    const Editable::Input& input = node.code->inputs[i];
    if (input.is_a_size_in(*node.launch) && is_shared(input, operations))
      known.constants[i] = input.value_in(*node.launch);
  }
  std::map<int, bool> is_read_only;
  for (const std::size_t operation : operations) {
    cycle_.for_each_range(operation, [&](const ptx::Site& site, const ptx::Allocation& /*within*/,
                                         ptx::Intervals::Interval bytes) {
      bool& so_far = is_read_only.try_emplace(site.instruction, true).first->second;
      so_far = so_far && !written_.has_any(bytes.begin, bytes.end);
    });
  }
  ptx::Body body = ptx::specialize(*node.code, known);
  for (ptx::Instruction& one : body.instructions) {
    if (one.index >= 0 && is_read_only[one.index] && one.opcode() == "ld" && one.words.size() > 1 &&
        one.words[1] == "global" && one.words.size() == (ptx::elements_of(one) > 1 ? 4U : 3U))
      one.words.insert(one.words.begin() + 2, "nc");
  }
  return body;
}

std::size_t KernelText::offset_of(const Editable::Input& input, const Members& operations,
                                  std::int64_t passes) {
  const std::size_t offset = (kernel_.argument_bytes + input.bytes - 1) / input.bytes * input.bytes;
  if (input.steers(*cycle_[operations[0]].launch) && !varies(input, operations)) {
    std::string values = fmt::format("{} ", input.bytes);
    for (const std::size_t operation : operations) values += input.bytes_in(*cycle_[operation].launch);
    if (const auto [known, is_new] = offsets_.try_emplace(values, offset); !is_new) return known->second;
  }
  kernel_.argument_bytes = offset;
  for (std::int64_t pass = 0; pass < passes; ++pass) {
    for (const std::size_t operation : operations)
      kernel_.arguments.push_back(
          {std::exchange(kernel_.argument_bytes, kernel_.argument_bytes + input.bytes), operation, pass,
           input});
  }
  return offset;
}

std::string KernelText::loads_for(const ptx::Body& body, const Members& operations) {
  const std::set<std::string> used = body.names();
  const std::vector<Editable::Input>& inputs = cycle_[operations[0]].code->inputs;
  std::string text;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Editable::Input& input = inputs[i];
    const std::string name = Editable::input_name(i);
    if (!used.contains(name) || !body.type_of(name).empty()) continue;
    const Members owners = is_shared(input, operations) ? Members{operations[0]} : operations;
    const std::int64_t passes = varies(input, operations) ? most_passes_ : 1;
    const std::size_t offset = offset_of(input, owners, passes);
    text += fmt::format(".reg .b{} {};\n", input.register_bits, name);
    if (owners.size() == 1 && passes == 1) {
      text += fmt::format("ld.param.{} {}, [ls_arguments+{}];\n", input.type, name, offset);
      continue;
    }
    text += fmt::format(
        "{{ .reg .b32 %index; .reg .b64 %at; mad.lo.u32 %index, %ls_pass, {}, {}; mov.u64 %at, "
        "ls_arguments;\n"
        "mad.wide.u32 %at, %index, {}, %at; ld.param.{} {}, [%at+{}]; }}\n",
        passes > 1 ? owners.size() : 0, owners.size() > 1 ? "%ls_launch" : "0", input.bytes, input.type, name,
        offset);
  }
  return text;
}

std::string KernelText::text_of(ptx::Body& body, const Members& operations) {
  constexpr std::size_t most_hoisted = 8;  // each keeps a register
  const Editable& code = *cycle_[operations[0]].code;
  for (const std::string& definition : code.definitions) {
    if (std::ranges::count(definitions_, definition) == 0) definitions_.push_back(definition);
  }
  body.remove_dead_code();
  if (most_passes_ > 1 && hoisted_.size() < most_hoisted) {
    std::set<std::string> fixed{Editable::zero};
    for (std::size_t i = 0; i < code.inputs.size(); ++i) {
      if (is_shared(code.inputs[i], operations) && !varies(code.inputs[i], operations))
        fixed.insert(Editable::input_name(i));
    }
    const ptx::Body once =
        ptx::hoist_uniform_work(body, fixed, fmt::format("%ls_once{}", hoisted_.size()), hoisted_);
    prologue_ += fmt::format("{{\n{}{}}}\n", loads_for(once, operations), once.text());
  }
  return fmt::format("{{\n{}{}}}\n", loads_for(body, operations), body.text());
}

FusedKernel KernelText::finish(std::string name, const Shape& shape, int blocks_on_a_multiprocessor) {
  constexpr std::size_t most_argument_bytes = 32'000;
  if (kernel_.argument_bytes > most_argument_bytes || shape.shared_bytes > cycle_.gpu.shared_bytes)
    throw NotSupported("a fused kernel would need too many arguments, or too much shared memory");
  std::string declarations;
  for (const auto& [outer, type] : hoisted_) declarations += fmt::format(".reg .{} {};\n", type, outer);
  kernel_.name = std::move(name);
  kernel_.shape = shape;
  kernel_.shape.shared_bytes = std::max<std::uint32_t>(shape.shared_bytes, sizeof(std::uint32_t));
  kernel_.ptx = fmt::format(
      R"(.extern .shared .align 16 .b8 {}[];
{}.visible .entry fused(.param .align 8 .b8 ls_arguments[{}]) .maxntid {} {} {{
.reg .b32 %ls_tid, %ls_ctaid, %ls_passes, %ls_pass, %ls_launch, %ls_zero, {}, {}, {};
.reg .pred %ls_keeps_all, %ls_if;
{}{}
mov.u32 %ls_tid, %tid.x; mov.u32 %ls_ctaid, %ctaid.x;
ld.param.u32 %ls_passes, [ls_arguments+{}]; ld.param.u32 %ls_pass, [ls_arguments+{}];
setp.ne.u32 %ls_keeps_all, %ls_pass, 0; mov.u32 %ls_pass, 0; shr.u32 %ls_zero, %ls_passes, 31;
{}{}ret;
}}
)",
      Editable::shared_memory, fmt::join(definitions_, ""), kernel_.argument_bytes, shape.threads,
      blocks_on_a_multiprocessor > 0 ? fmt::format(".minnctapersm {}", blocks_on_a_multiprocessor) : "",
      fmt::join(Editable::position, ", "), fmt::join(Editable::thread, ", "),
      fmt::join(Editable::block, ", "), declarations,
      starts_next_early_ && cycle_.gpu.architecture >= 90 ? "griddepcontrol.launch_dependents;" : "",
      offsetof(Heading, passes), offsetof(Heading, keeps_all), prologue_, text_);
  return std::move(kernel_);
}

std::string name_of(const Cycle& cycle, const Members& operations) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> names;
  for (const std::size_t operation : operations) {
    if (names.size() < most_named && std::ranges::count(names, cycle.name(operation)) == 0)
      names.push_back(cycle.name(operation));
  }
  const std::size_t others = operations.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "), others > 0 ? fmt::format(" and {} more", others) : "");
}

}  // namespace lockstep::captured

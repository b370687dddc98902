#include <bit>

#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/kernel_symbol.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/held_elements.hpp>
#include <lockstep/ptx/loaded_code.hpp>
#include <lockstep/ptx/rewrite/evaluate.hpp>
#include <lockstep/ptx/rewrite/uniform_work.hpp>

namespace lockstep::fusion {
namespace {

using Needs = InlinedCall::Needs;

/// The code of a point kernel's `at`, which is given the functor and then the index.
std::shared_ptr<const ptx::Editable> point_code_of(const Kernel& kernel, int architecture) {
  const std::string symbol = point_symbol_of_entry(kernel.device);
  if (symbol.empty())
    throw NotSupported("its kernel was not compiled for fusion; add lockstep_fuse(TARGET) to CMakeLists.txt");
  auto code = editable(ptx::kernel_in_process(symbol, architecture), architecture,
                       ptx::Editable::Arguments::in_memory);
  if (!code->inputs.empty())
    throw NotSupported("it uses a __device__ or __constant__ variable; pass that as a member of the functor");
  if (code->cooperates || code->reads_its_position)
    throw NotSupported(
        "it uses threadIdx, blockIdx or other threads; compute all from the index that it is given");
  return code;
}

ptx::Body copy_of_an_element(const Lanes& lanes) {
  ptx::Body body;
  const std::string to = body.add_register("b64"), from = body.add_register("b64"),
                    index = body.add_register("b64"),
                    value = body.add_register(fmt::format("b{}", lanes.register_bits()));
  body.instructions = ptx::code(
      "ld.param.u64 {0}, [{3}]; ld.param.u64 {1}, [{3}+8]; ld.param.u64 {2}, [{3}+16];"
      "mad.lo.s64 {0}, {2}, {4}, {0}; mad.lo.s64 {1}, {2}, {4}, {1};",
      to, from, index, ptx::Editable::arguments, lanes.element_bytes());
  for (int lane = 0; lane < lanes.count; ++lane)
    ptx::append(body.instructions, ptx::code("ld.global.u{0} {1}, [{2}+{4}]; st.global.u{0} [{3}+{4}], {1};",
                                             8 * lanes.bytes, value, from, to, lane * lanes.bytes));
  return body;
}

Needs needs_of(const ptx::Body& body, bool has_computed_address) {
  const auto labels = body.labels();
  bool loads = false, branches = false;
  for (std::size_t i = 0; i < body.instructions.size(); ++i) {
    const ptx::Instruction& one = body.instructions[i];
    if (one.opcode() == "bra" && labels.at(one.operands[0].name) > i) {
      branches = true;
    } else if (one.opcode() == "ld" && one.has("nc") && one.guard.name.empty()) {
      loads = true;
    } else if (ptx::is_costly(one) ||
               (!ptx::is_pure(one) && one.opcode() != ptx::Body::label && !one.has("shared"))) {
      return Needs::values;
    }
  }
  return !loads ? Needs::nothing : branches || has_computed_address ? Needs::values : Needs::an_index;
}

}  // namespace

Lanes::Lanes(const Buffer& array) {
  const std::size_t size = array.element_bytes();
  bytes = static_cast<int>(std::min<std::size_t>(array.type.scalar == Scalar::opaque
                                                     ? std::size_t{1} << std::countr_zero(size)
                                                     : bytes_of(array.type.scalar),
                                                 8));
  count = static_cast<int>(size) / bytes;
}

PointCall call_in_memory(const Operation& operation, int architecture,
                         const std::function<Placed(const Pointer&)>& place) {
  const Op& op = operation.op;
  const auto* kernel = std::get_if<Kernel>(&op.what);
  PointCall call{kernel != nullptr ? point_code_of(*kernel, architecture) : nullptr, words_of(op)};
  if (kernel == nullptr) call.words.resize(2);
  for (const Pointer& one : kernel != nullptr
                                ? operation.pointers
                                : std::vector<Pointer>{{0, op.writes[0].buffer, op.writes[0].data()},
                                                       {1, op.reads[0].buffer, op.reads[0].data()}}) {
    const auto [slot, origin] = place(one);
    const std::size_t array =
        std::ranges::find(call.arrays, slot, &PointCall::Array::slot) - call.arrays.begin();
    if (array == call.arrays.size())
      call.arrays.push_back({slot, one.array ? std::optional(Lanes(*one.array)) : std::nullopt});
    call.words.at(one.word) = 0;
    call.pointers.push_back(
        {one.word, array,
         one.array ? one.address - one.array->data() - origin * call.arrays[array].lanes->element_bytes()
                   : 0});
  }
  return call;
}

std::string PointCall::outline() const {
  const auto text_of_bounds = [](const ptx::Bounds& bounds) {
    return fmt::format("{}..{}", bounds.low, bounds.high);
  };
  std::string text = fmt::format("{} {} {} {} {} {} {} {}", code ? code->hash : "copy", fmt::join(words, ","),
                                 text_of_bounds(x.bounds), text_of_bounds(y.bounds), width, offset, shift,
                                 is_memory_constant);
  for (const Member& one : pointers) text += fmt::format(" {}:{}+{}", one.word, one.array, one.offset);
  for (const Array& array : arrays) {
    text += fmt::format("; {} {}", array.slot, array.is_written);
    if (array.lanes) text += fmt::format(" {}x{}", array.lanes->count, array.lanes->bytes);
    for (const Held& one : array.held)
      text += fmt::format(", {} {} {}", one.first, one.is_fixed, fmt::join(one.lanes, ""));
    for (const auto& [first, neighbour] : array.neighbours) {
      text += fmt::format(", {} {}", first, text_of_bounds(neighbour.points_in_array));
      for (const Neighbour::Source& one : neighbour.sources)
        text += fmt::format(" {}{}+{} {} {}", fmt::join(one.lanes, ""), one.shared_register,
                            one.shared_offset, text_of_bounds(one.points), text_of_bounds(one.columns));
    }
  }
  return text;
}

std::string PointCall::text_of(const ptx::Body& body) const {
  const std::set<std::string> used = body.names();
  std::string loads;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (used.contains(pointer_name(i)))
      loads += fmt::format(".reg .b64 {0}; ld.param.u64 {0}, [{1}];\n", pointer_name(i), arrays[i].slot);
  }
  return fmt::format("{{\n{}{}}}\n", loads, body.text());
}

InlinedCall::InlinedCall(const PointCall& call)
    : body(call.code ? call.code->body : copy_of_an_element(call.arrays.at(0).lanes.value())) {
  HeldElements held(call, body);
  body = ptx::evaluated(std::move(body), held.symbols(),
                        [&](const ptx::Instruction& access, const ptx::KnownRegisters& registers,
                            ptx::Body& out) { return held.instead_of(access, registers, out); });
  needs = needs_of(body, held.has_computed_address());
}

}  // namespace lockstep::fusion

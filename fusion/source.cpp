#include <stdexcept>

#include <fmt/ranges.h>

#include <lockstep/fusion/kernel_writer.hpp>
#include <lockstep/fusion/point_call.hpp>

namespace lockstep::fusion {
namespace {

Source outline_of_twin(const Stage& stage, const Part& part, const Tiling& tiling, int architecture) {
  KernelWriter out({.architecture = architecture, .is_an_outline = true, .is_for_twins = true});
  write_part(out, stage, part, tiling);
  return std::move(out.source);
}

/// A block from the end of the part before on is a tile of this one.
void write_tile_number(KernelWriter& out, std::size_t part, const char* more = "") {
  out.line("ld.param.u32 %ls_end, [%ls_numbers+{}]; setp.ge.u32 %ls_if, %ls_block, %ls_end;",
           sizeof(int) * part);
  out.line("@%ls_if sub.u32 %ls_tile, %ls_block, %ls_end; {}", more);
}

/// One copy of the code, and a run of slots for each part. `index` is that of the first part in the kernel.
void write_twins(KernelWriter& out, const Stage& stage, const Twins& twins, const Tiling& tiling,
                 std::size_t index) {
  KernelWriter code({out.options.architecture, out.options.is_an_outline, true});
  write_part(code, stage, *twins.parts[0], tiling);
  std::vector<Slot>& slots = out.source.slots;
  std::string first;
  for (const Part* part : twins.parts) {
    const Source twin = outline_of_twin(stage, *part, tiling, out.options.architecture);
    if (part == twins.parts[0]) first = twin.text;
    if (twin.text != first || twin.slots.size() != code.source.slots.size())
      throw std::logic_error("parts that were taken for twins differ");
    if (part != twins.parts[0]) write_tile_number(out, ++index);
    out.line("{}mov.u32 %ls_first_slot, {};", part != twins.parts[0] ? "@%ls_if " : "", slots.size());
    slots.insert(slots.end(), twin.slots.begin(), twin.slots.end());
  }
  out.line("mad.wide.u32 %ls_slots, %ls_first_slot, {}, %ls_slots;\n{}", sizeof(void*), code.source.text);
  out.source.shared_bytes = std::max(out.source.shared_bytes, code.source.shared_bytes);
  out.define(code.definitions);
}

}  // namespace

std::vector<Twins> twins_of(const Stage& stage, int architecture) {
  constexpr std::size_t most_slots = 256;  // of all twins, so that they fit among a kernel's arguments
  std::map<std::string, std::size_t> by_code;
  std::vector<Twins> all;
  for (const Part& part : stage.parts) {
    const Source twin = outline_of_twin(stage, part, {}, architecture);
    const std::size_t slots = twin.slots.size();
    std::size_t& index = by_code.try_emplace(twin.text, all.size()).first->second;
    if (index < all.size() && (all[index].parts.size() + 1) * (slots + 1) > most_slots) index = all.size();
    if (index == all.size()) all.push_back({{}, slots});
    all[index].parts.push_back(&part);
  }
  return all;
}

Source source_of(const Stage& stage, std::span<const Twins> twins, const Tiling& tiling, int architecture,
                 Text text) {
  KernelWriter out({.architecture = architecture, .is_an_outline = text == Text::outline});
  std::size_t parts = 0;
  for (const Twins& some : twins) {
    out.line("{{");
    const std::size_t first = std::exchange(parts, parts + some.parts.size());
    if (&some != &twins.back()) write_tile_number(out, parts, "@%ls_if bra $ls_next_part;");
    some.parts.size() == 1 ? write_part(out, stage, *some.parts[0], tiling)
                           : write_twins(out, stage, some, tiling, first);
    out.line("$ls_next_part: }}");
  }
  const std::size_t slot_bytes = sizeof(void*) * out.source.slots.size();
  // Left to itself, ptxas spills registers to fit one more block into the small multiprocessors of sm_120.
  const char* blocks = architecture >= 120 ? ".minnctapersm 1" : "";
  out.source.text = fmt::format(
      R"(.extern .shared .align 16 .b8 {shared}[];
{definitions}.visible .entry fused(.param .align 8 .b8 ls_arguments[{bytes}]) .maxntid {threads}, 1, 1 {blocks}
{{
.reg .b32 %ls_block, %ls_tile, %ls_tid, %ls_passes, %ls_end, %ls_first_slot, {zero};
.reg .b64 %ls_slots, %ls_numbers, {members}; .reg .pred %ls_if;
mov.b64 %ls_slots, ls_arguments; add.s64 %ls_numbers, %ls_slots, {slot_bytes}; mov.b64 {members}, {functor};
ld.param.u32 %ls_passes, [%ls_numbers]; shr.u32 {zero}, %ls_passes, 31;
mov.u32 %ls_block, %ctaid.x; mov.u32 %ls_tile, %ls_block; mov.u32 %ls_tid, %tid.x;
{parts}}}
)",
      fmt::arg("shared", ptx::Editable::shared_memory),
      fmt::arg("definitions", fmt::join(out.definitions, "")),
      fmt::arg("bytes", slot_bytes + (parts + 2) / 2 * 2 * sizeof(int)), fmt::arg("threads", tiling.threads),
      fmt::arg("blocks", blocks), fmt::arg("functor", PointCall::functor_address),
      fmt::arg("zero", ptx::Editable::zero), fmt::arg("members", ptx::Editable::arguments),
      fmt::arg("slot_bytes", slot_bytes), fmt::arg("parts", out.source.text));
  return std::move(out.source);
}

}  // namespace lockstep::fusion

#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/some_blocks.hpp>

namespace lockstep::ptx {

SomeBlocks::SomeBlocks(const Launch& launch) : threads(launch.sizes[3] * launch.sizes[4] * launch.sizes[5]) {
  if (launch.groups_blocks) throw NotSupported("its blocks must run together");
  const Editable kernel(*launch.kernel, {});
  shared_bytes = static_cast<std::uint32_t>(kernel.shared_bytes) + launch.shared_bytes;
  Specialization known{.has_own_blocks = true};
  std::copy_n(launch.sizes.begin(), known.sizes.size(), known.sizes.begin());
  std::string prologue;
  for (const Editable::Input& input : kernel.inputs) {
    prologue += fmt::format(".reg .b{0} {1}; ld.param.{2} {1}, [ls_arguments+{3}];\n", input.register_bits,
                            Editable::input_name(arguments.size() - 1), input.type,
                            sizeof(std::uint64_t) * arguments.size());
    arguments.push_back(input.value_in(launch));
  }
  for (std::size_t axis = 0; axis < 3; ++axis)
    prologue += fmt::format(
        ".reg .b32 {0}, {1}, {2}; rem.u32 {0}, %ls_block, {3}; div.u32 %ls_block, %ls_block, {3};\n"
        "rem.u32 {1}, %ls_thread, {4}; div.u32 %ls_thread, %ls_thread, {4}; mad.lo.u32 {2}, {0}, {4}, {1};\n",
        Editable::block.at(axis), Editable::thread.at(axis), Editable::position.at(axis),
        launch.sizes.at(axis), launch.sizes.at(3 + axis));
  ptx = fmt::format(R"(.extern .shared .align 16 .b8 {}[];
{}.visible .entry fused(.param .align 8 .b8 ls_arguments[{}]) .maxntid {} {{
.reg .b32 %ls_block, %ls_thread, {zero}; ld.param.u32 %ls_block, [ls_arguments]; ld.param.u32 {zero}, [ls_arguments+4];
mov.u32 %ls_thread, %ctaid.x; add.u32 %ls_block, %ls_block, %ls_thread; mov.u32 %ls_thread, %tid.x;
{prologue}{body}ret; }}
)",
                    Editable::shared_memory, fmt::join(kernel.definitions, ""),
                    sizeof(std::uint64_t) * arguments.size(), threads, fmt::arg("zero", Editable::zero),
                    fmt::arg("prologue", prologue), fmt::arg("body", specialize(kernel, known).text()));
}

}  // namespace lockstep::ptx

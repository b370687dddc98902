#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/one_block.hpp>

namespace lockstep::ptx {

OneBlock::OneBlock(const Launch& launch) : threads(launch.sizes[3] * launch.sizes[4] * launch.sizes[5]) {
  const Editable kernel(*launch.kernel, {});
  const std::uint64_t blocks = std::uint64_t{launch.sizes[0]} * launch.sizes[1] * launch.sizes[2];
  if (kernel.may_skip_a_barrier || launch.has_attributes || blocks > INT32_MAX)
    throw NotSupported("its blocks cannot run one by one");
  shared_bytes = static_cast<std::uint32_t>(kernel.shared_bytes) + launch.shared_bytes;
  Specialization known{.has_own_blocks = true};
  std::copy_n(launch.sizes.begin(), known.sizes.size(), known.sizes.begin());
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i)
    known.constants[i] = kernel.inputs[i].value_in(launch);
  std::string indices;
  for (std::size_t axis = 0; axis < 3; ++axis)
    indices += fmt::format(
        ".reg .b32 {0}, {1}, {2}; rem.u32 {0}, %ls_block, {3}; div.u32 %ls_block, %ls_block, {3};\n"
        "rem.u32 {1}, %ls_thread, {4}; div.u32 %ls_thread, %ls_thread, {4}; mad.lo.u32 {2}, {0}, {4}, {1};\n",
        Editable::block.at(axis), Editable::thread.at(axis), Editable::position.at(axis),
        launch.sizes.at(axis), launch.sizes.at(3 + axis));
  ptx = fmt::format(R"(.extern .shared .align 16 .b8 {}[];
{}.visible .entry fused(.param .u32 ls_reverses) .maxntid {} {{
.reg .b32 %ls_done, %ls_block, %ls_thread; .reg .pred %ls_if; mov.u32 %ls_done, 0;
$ls_next: ld.param.u32 %ls_block, [ls_reverses]; setp.ne.u32 %ls_if, %ls_block, 0; mov.u32 %ls_thread, %tid.x;
mov.u32 %ls_block, %ls_done; @%ls_if sub.u32 %ls_block, {last}, %ls_done;
{indices}{body}barrier.sync 0; add.u32 %ls_done, %ls_done, 1; setp.le.u32 %ls_if, %ls_done, {last}; @%ls_if bra $ls_next; ret; }}
)",
                    Editable::shared_memory, fmt::join(kernel.definitions, ""), threads,
                    fmt::arg("last", blocks - 1), fmt::arg("indices", indices),
                    fmt::arg("body", specialize(kernel, known).text()));
}

}  // namespace lockstep::ptx

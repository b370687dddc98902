#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {
namespace {

/// A fill takes its pattern for `from`.
std::shared_ptr<const ptx::Kernel> make_kernel(bool copies, unsigned bytes) {
  const std::string text = fmt::format(
      R"(.entry transfer(.param .u64 to, .param .u64 from, .param .u64 offset, .param .u32 count) {{
  .reg .pred %p; .reg .b32 %r<5>; .reg .b64 %d<7>; .reg .b{0} %value;
  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r3, %r0, %r1, %r2;
  ld.param.u32 %r4, [count]; setp.ge.u32 %p, %r3, %r4; @%p bra done;
  mul.wide.u32 %d0, %r3, {1}; {2}
  ld.param.u64 %d1, [to]; cvta.to.global.u64 %d2, %d1; add.s64 %d2, %d2, %d0; st.global.b{0} [%d2], %value;
done: ret; }})",
      8 * bytes, bytes,
      fmt::format(
          fmt::runtime(
              copies ? "ld.param.u64 %d3, [from]; cvta.to.global.u64 %d4, %d3; ld.param.u64 %d5, [offset];"
                       "add.s64 %d6, %d4, %d5; add.s64 %d6, %d6, %d0; ld.global.b{} %value, [%d6];"
                     : "ld.param.b{} %value, [from];"),
          8 * bytes));
  return ptx::Kernel::read(std::make_shared<const ptx::Module>(text), "transfer");
}

template <class T>
std::string bytes_of_value(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool is_plain(const ptx::Lattice& end) {
  return std::ranges::all_of(end.axes, [](const ptx::Lattice::Axis& axis) { return axis.count == 1; });
}

}  // namespace

// A thread moves as much as one of the program's is likely to. Which part of a buffer on the host is copied
// may change from step to step, so that is an offset.
void replace_transfers(std::vector<ptx::Operation>& operations, ptx::Memory& memory) {
  constexpr std::uint32_t threads = 256;
  constexpr std::uint64_t most_from_host = 1 << 16;
  static const std::array kernels{make_kernel(false, 4), make_kernel(false, 8), make_kernel(true, 4),
                                  make_kernel(true, 8)};
  const bool has_doubles = std::ranges::any_of(operations, [](const ptx::Operation& one) {
    return one.launch() != nullptr &&
           std::ranges::count(one.launch()->kernel->program.sites, Scalar::f64, &ptx::Site::type) > 0;
  });
  for (ptx::Operation& operation : operations) {
    const auto* given = std::get_if<ptx::Transfer>(&operation.what);
    if (given == nullptr || given->is_to_host || !is_plain(given->from) || !is_plain(given->to)) continue;
    const auto& [from, to, pattern, is_from_host, is_to_host] = *given;
    const std::uint64_t bits = from.first | to.first | to.bytes, bytes = has_doubles && bits % 8 == 0 ? 8 : 4;
    const ptx::Allocation* source = is_from_host ? memory.at(from.first) : nullptr;
    if (bits % 4 != 0 || to.bytes == 0 || to.bytes / bytes > INT32_MAX / 2 || (!pattern && from.bytes == 0) ||
        (is_from_host && (source == nullptr || to.bytes > most_from_host)))
      continue;
    const auto count = static_cast<std::uint32_t>(to.bytes / bytes);
    const std::uint64_t offset = source != nullptr ? from.first - source->start : 0;
    operation.what = ptx::Launch{
        kernels.at((pattern ? 0 : 2) + bytes / 8),
        {(count + threads - 1) / threads, 1, 1, threads, 1, 1},
        {bytes_of_value(to.first), bytes_of_value(pattern ? *pattern * 0x1'0000'0001 : from.first - offset),
         bytes_of_value(offset), bytes_of_value(count)}};
  }
}

}  // namespace lockstep::captured

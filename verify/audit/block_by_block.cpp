#include <lockstep/core/support/address.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/ptx/loaded_code.hpp>
#include <lockstep/ptx/rewrite/some_blocks.hpp>
#include <lockstep/verify/audit/block_by_block.hpp>
#include <lockstep/verify/audit/byte_watch.hpp>

namespace lockstep::audit {

BlockByBlock::BlockByBlock(const Op& op, const ptx::Launch& launch, Strategy& plain)
    : plain_(plain), blocks_(std::int64_t{launch.sizes[0]} * launch.sizes[1] * launch.sizes[2]) {
  constexpr std::int64_t most_launches = 16'384;
  if (plain.target().place == Place::host) {
    kernel_ = std::get<Kernel>(op.what);
    blocks_ = kernel_.shape.tiles();
  } else {
    const ptx::SomeBlocks code(launch);
    const auto bytes = std::as_bytes(std::span(code.arguments));
    kernel_ = {fusion::entry_of(fusion::cubin_of(code.ptx, ptx::current_capability())),
               nullptr,
               {1, code.threads, code.shared_bytes},
               {bytes.begin(), bytes.end()}};
  }
  at_once_ = (blocks_ - 1) / most_launches + 1;
}

void BlockByBlock::run_one(std::int64_t number) {
  const auto first = static_cast<std::uint32_t>(number * at_once_),
             count = static_cast<std::uint32_t>(std::min(at_once_, blocks_ - first));
  if (kernel_.host != nullptr) {
    plain_.wait();
    for (std::uint32_t tile = first; tile < first + count; ++tile)
      kernel_.host(kernel_.args.data(), kernel_.shape, tile);
    return;
  }
  kernel_.shape.blocks = count;
  std::memcpy(kernel_.args.data(), &first, sizeof first);
  plain_.submit({Segment("blocks", {{"blocks", kernel_}})});
}

void BlockByBlock::run(bool in_reverse) {
  for (std::int64_t i = 0; i < launches(); ++i) run_one(in_reverse ? launches() - 1 - i : i);
}

bool BlockByBlock::changes(const ptx::ByteSet& bytes) {
  const std::uint64_t most_watched =
      (std::uint64_t{1} << 26U) / launches() / (kernel_.host != nullptr ? 16 : 1);
  const std::uint64_t step = (bytes.size() / most_watched) | 1U;
  std::vector<ByteWatch::Byte> watched;
  for (auto at = bytes.first_from(0); at; at = bytes.first_from(*at + step))
    watched.push_back({static_cast<std::byte*>(pointer_at(*at)), {}, false});
  const Array<ByteWatch::Byte> list(plain_.target().place, watched);
  const auto watch = [&](bool is_first) {
    plain_.submit({Segment("watch", {{"watch",
                                      point_kernel(ByteWatch{list.data(), is_first}, std::ssize(watched)),
                                      {},
                                      {list.range()}}})});
  };
  watch(true);
  for (std::int64_t i = 0; i < launches(); ++i) {
    run_one(i);
    watch(false);
  }
  return std::ranges::any_of(plain_.read<ByteWatch::Byte>(list.range()), &ByteWatch::Byte::has_changed);
}

}  // namespace lockstep::audit

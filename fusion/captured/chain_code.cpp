#include <lockstep/fusion/captured/chains.hpp>
#include <lockstep/fusion/captured/kernel_text.hpp>
#include <lockstep/fusion/captured/places.hpp>
#include <lockstep/fusion/captured/store_pairs.hpp>

namespace lockstep::captured {
namespace {

using ptx::Editable;
using Sizes = std::array<std::uint32_t, 3>;

class ChainWriter {
 public:
  ChainWriter(const Cycle& cycle, const Chain& chain, const ptx::ByteSet& live, std::uint32_t threads,
              bool repeats, KernelText& text)
      : cycle_(cycle),
        chain_(chain),
        places_(cycle, chain.operations, live),
        block_(chain.block.value_or(Sizes{threads, 1, 1})),
        threads_(threads),
        repeats_(repeats),
        text_(text) {
    for (std::size_t axis = 0; axis < 3; ++axis)
      grid_.at(axis) = (chain.extent.at(axis) - 1) / block_.at(axis) + 1;
  }

  std::uint32_t shared_bytes = 0;

  [[nodiscard]] std::uint32_t blocks() const { return grid_[0] * grid_[1] * grid_[2]; }

  /// For the blocks of the kernel from `first` on.
  void write(std::uint32_t first) {
    text_.add("{{ .reg .b32 %ls_rest; .reg .pred %ls_ends, %ls_ends_all;");
    text_.add(
        "sub.u32 %ls_rest, %ls_ctaid, {}; setp.ge.u32 %ls_if, %ls_rest, {}; @%ls_if bra $ls_next_chain;",
        first, blocks());
    if (block_[0] * block_[1] * block_[2] < threads_)
      text_.add("setp.ge.u32 %ls_if, %ls_tid, {}; @%ls_if ret;", block_[0] * block_[1] * block_[2]);
    split("%ls_rest", grid_, Editable::block);
    split("%ls_tid", block_, Editable::thread);
    for (std::size_t axis = 0; axis < 3; ++axis)
      text_.add("mad.lo.u32 {}, {}, {}, {};", Editable::position.at(axis), Editable::block.at(axis),
                block_.at(axis), Editable::thread.at(axis));
    const auto [begin, end] = regular_blocks();
    // What only a dead store needs is then not even computed.
    const bool drops_stores = !repeats_ && places_.has_dead_stores();
    if (drops_stores) text_.add("@%ls_keeps_all bra $ls_others;");
    if (begin < end && end - begin < blocks())
      text_.add("sub.u32 %ls_rest, %ls_rest, {}; setp.ge.u32 %ls_if, %ls_rest, {}; @%ls_if bra $ls_others;",
                begin, end - begin);
    if (begin < end || drops_stores) write_passes(begin < end, drops_stores);
    if (end - begin < blocks() || drops_stores) {
      text_.add("$ls_others:");
      write_passes(false, false);
    }
    text_.add("$ls_next_chain: }}");
  }

 private:
  /// ptxas divides slowly even by a constant.
  void split(const char* index, const Sizes& sizes, const std::array<const char*, 3>& names) {
    ptx::Body body;
    std::string rest = index;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::uint32_t size = sizes.at(axis);
      const bool is_last =
          std::all_of(sizes.begin() + axis + 1, sizes.end(), [](std::uint32_t one) { return one == 1; });
      const std::string next = body.add_register("b32");
      ptx::append(body.instructions,
                  size == 1 || is_last ? ptx::code("mov.u32 {}, {};", names.at(axis), size == 1 ? "0" : rest)
                                       : ptx::code("rem.u32 {0}, {1}, {2}; div.u32 {3}, {1}, {2};",
                                                   names.at(axis), rest, size, next));
      if (size > 1) rest = next;
    }
    ptx::simplify_integers(body, {});
    text_.add("{}", body.text());
  }

  [[nodiscard]] std::uint64_t middle() const { return chain_.extent[0] / 2; }

  /// Most blocks of a row take one way through all the code, which then needs no branches. A partial last
  /// block would otherwise slow them all.
  [[nodiscard]] ptx::Intervals::Interval regular_blocks() const {
    if (chain_.extent[1] * chain_.extent[2] > 1) return {0, 0};
    ptx::Intervals alike(0, std::uint64_t{blocks()} * block_[0]);
    for (const std::size_t operation : chain_.operations) {
      const ptx::Intervals own(0, cycle_[operation].extent()[0]);
      alike =
          middle() < own.size() ? alike & own & cycle_.route_of(operation, middle()).threads : alike - own;
    }
    const auto [begin, end] = *alike.from(middle());
    const ptx::Intervals::Interval whole{(begin + block_[0] - 1) / block_[0], end / block_[0]};
    return whole.begin < whole.end && 2 * (whole.end - whole.begin) >= blocks()
               ? whole
               : ptx::Intervals::Interval{0, 0};
  }

  void write_passes(bool is_regular, bool drops_stores) {
    constexpr std::uint32_t alignment = 16;
    text_.add(
        "{{ {}\n{}$ls_next_pass:", drops_stores ? ".reg .pred %ls_keeps_all; mov.pred %ls_keeps_all, 0;" : "",
        places_.declarations());
    text_.add(
        "{}",
        repeats_
            ? ".pragma \"nounroll\"; sub.u32 %ls_passes, %ls_passes, 1; setp.eq.u32 %ls_ends, %ls_passes, 0;"
            : "mov.pred %ls_ends, 1;");
    text_.add("and.pred %ls_ends_all, %ls_ends, %ls_keeps_all;");
    Members unordered;  // since the last barrier
    bool shares_memory = false;
    shared_bytes = 0;
    for (const std::size_t operation : chain_.operations) {
      const Cycle::Node& node = cycle_[operation];
      const auto needs_a_barrier = [&](std::size_t other) {
        return cycle_.link(operation, other) == Cycle::Link::block;
      };
      if (std::ranges::any_of(unordered, needs_a_barrier)) {
        text_.add("barrier.sync 0;");
        unordered.clear();
      }
      unordered.push_back(operation);
      shares_memory =
          shares_memory || node.code->cooperates || std::ranges::any_of(chain_.operations, needs_a_barrier);
      if (!is_regular || middle() < node.extent()[0]) write_operation(operation, is_regular);
      shared_bytes +=
          node.code->shared_bytes + (node.launch->shared_bytes + alignment - 1) / alignment * alignment;
    }
    if (repeats_)
      text_.add("{} add.u32 %ls_pass, %ls_pass, 1; @!%ls_ends bra $ls_next_pass;",
                shares_memory ? "barrier.sync 0;" : "");
    text_.add("ret; }}");
  }

  void write_operation(std::size_t operation, bool is_regular) {
    const Cycle::Node& node = cycle_[operation];
    text_.add("{{ {}", node.code->cooperates ? "bar.warp.sync -1;" : "");
    for (std::size_t axis = 0; !is_regular && axis < 3; ++axis) {
      if (node.extent().at(axis) < grid_.at(axis) * block_.at(axis))
        text_.add("setp.ge.u32 %ls_if, {}, {}; @%ls_if bra $ls_skip;", Editable::position.at(axis),
                  node.extent().at(axis));
    }
    ptx::Body body = text_.body_of({operation}, is_regular ? cycle_.route_of(operation, middle()) : Route(),
                                   {.has_own_blocks = node.block() == block_, .shared_offset = shared_bytes});
    places_.rewrite(operation, body);
    pair_stores(cycle_, operation, body);
    text_.add("{}$ls_skip: }}", text_.text_of(body, {operation}));
  }

  const Cycle& cycle_;
  const Chain& chain_;
  Places places_;
  Sizes block_, grid_{};
  std::uint32_t threads_;
  bool repeats_;
  KernelText& text_;
};

}  // namespace

FusedKernel kernel_of(const Cycle& cycle, const Level& chains, const ptx::ByteSet& live,
                      std::int64_t most_passes, std::uint32_t threads, bool starts_next_early) {
  constexpr std::uint32_t many_threads = 1 << 19;
  Shape shape{.blocks = 0, .threads = 0};
  Members all;
  for (const Chain& chain : chains) {
    const Sizes block =
        chain.block.value_or(Sizes{chain.extent[0] > many_threads ? 2 * threads : threads, 1, 1});
    shape.threads = std::max(shape.threads, block[0] * block[1] * block[2]);
    all.insert(all.end(), chain.operations.begin(), chain.operations.end());
  }
  KernelText text(cycle, all, most_passes, starts_next_early);
  text.wait();
  for (const Chain& chain : chains) {
    ChainWriter writer(cycle, chain, live, shape.threads, most_passes > 0, text);
    writer.write(shape.blocks);
    shape.blocks += writer.blocks();
    shape.shared_bytes = std::max(shape.shared_bytes, writer.shared_bytes);
  }
  return text.finish(name_of(cycle, all), shape);
}

}  // namespace lockstep::captured

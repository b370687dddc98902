#include <lockstep/capture/described_steps.hpp>
#include <lockstep/core/support/address.hpp>
#include <lockstep/fusion/captured/assembler.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/loaded_code.hpp>
#include <lockstep/ptx/rewrite/one_block.hpp>
#include <lockstep/verify/audit/code.hpp>

namespace lockstep::audit {
namespace {

/// The kernel, with its blocks one after another: in their order, and the other way round. Nothing if it
/// cannot be run so.
std::optional<std::array<Op, 2>> in_both_orders(const Op& op, const ptx::Launch& launch, Place place) try {
  std::array both{op, op};
  if (place == Place::host) {
    for (const bool reverses : {false, true})
      both.at(reverses ? 1 : 0).what = Call({.host = [kernel = std::get<Kernel>(op.what), reverses] {
        for (std::uint32_t i = 0, tiles = kernel.shape.tiles(); i < tiles; ++i)
          kernel.host(kernel.args.data(), kernel.shape, reverses ? tiles - 1 - i : i);
      }});
    return both;
  }
  const ptx::OneBlock code(launch);
  const void* entry = captured::entry_of(captured::cubin_of(code.ptx, ptx::current_capability()));
  for (const std::uint32_t reverses : {0, 1})
    both.at(reverses).what =
        Kernel{entry, nullptr, {1, code.threads, code.shared_bytes}, argument_bytes(reverses)};
  for (Op& one : both) one.reads = one.writes = {};
  return both;
} catch (const NotSupported&) {
  return std::nullopt;
}

/// Runs a kernel twice: as it is, and with the results of one block already in place where others read them.
/// If those others then write something else, the race matters. Where blocks only write one place, it runs
/// them in two orders.
class BlockTrial final : public Stepper {
 public:
  BlockTrial(const Subject& subject, std::string name) : Stepper(subject), name_(std::move(name)) {}

  bool is_confirmed = false;

 private:
  void run_plan(const Segment& plan) override {
    constexpr int most_trials = 64;
    for (const Op& op : plan.ops()) {
      const bool has_the_name = op.name == name_ || op.name.starts_with(name_ + " #");
      if (has_the_name && !is_confirmed && trials_ < most_trials) try_kernel(op);
      run_op(op);
    }
  }

  /// No other kernel is running, so all that this one does not write is a table.
  void try_kernel(const Op& op) {
    wait();
    ptx::Steps steps{ptx::memory_at(target().place)};
    steps.add(1, capture::described(Segment(op.name, {op}), *steps.memory));
    const ptx::Analysis analysis(std::move(steps), ptx::Analysis::Values::of_tables);
    const std::size_t kernel = analysis.operations().size() - 1;
    const std::optional<ptx::Hazard> hazard = ptx::find_race_of_blocks(analysis, kernel);
    if (!hazard || analysis.of(kernel).is_unbounded ||
        analysis.operations()[kernel].launch()->kernel->program.uses_atomic_results)
      return;
    ++trials_;
    ranges_.clear();
    for (const ptx::Allocation* one : analysis.memory().holding(analysis.of(kernel).may_change()))
      ranges_.push_back(
          Array<std::byte>::borrowed(target().place, pointer_at(one->start), one->bytes).range());
    // Of any other byte, it cannot tell which block has changed it.
    ptx::ByteSet known_writes =
        analysis.of(kernel).known[ptx::Mode::write].possible - analysis.of(kernel).bounds[ptx::Mode::atomic];
    for (const ptx::UnknownAccess& access : analysis.of(kernel).unknown) {
      if (access.site->mode == ptx::Mode::write)
        known_writes = known_writes - analysis.memory().at(access.origin)->all();
    }
    const Contents start = read_all();
    constexpr int most_compilations = 8;
    if (const auto orders = trials_ > most_compilations && target().place == Place::device
                                ? std::nullopt
                                : in_both_orders(op, *analysis.operations()[kernel].launch(), target().place))
      is_confirmed = differences(after((*orders)[0], start), after((*orders)[1], start)).meets(known_writes);
    const Contents result = after(op, start);
    const ptx::ByteSet changed = hazard->reads ? differences(start, result) & hazard->bytes : ptx::ByteSet();
    const std::uint64_t first = changed.empty() ? 0 : changed.first(),
                        last = changed.empty() ? 0 : changed.last();
    for (std::uint64_t quarter = 0; !changed.empty() && quarter <= 4 && !is_confirmed; ++quarter) {
      const std::uint64_t address = changed.first_from(last - (last - first) * quarter / 4).value();
      const ptx::ByteSet of_block = ptx::writes_of_block(analysis, kernel, address);
      const Contents other = after(op, with_bytes_of(start, result, of_block & hazard->bytes));
      is_confirmed = (differences(result, other) - of_block).meets(known_writes);
    }
    write_all(start);
  }

  Contents read_all() {
    Contents contents;
    for (const Range& range : ranges_) contents.push_back(read<std::byte>(range));
    return contents;
  }

  void write_all(const Contents& contents) {
    for (std::size_t i = 0; i < ranges_.size(); ++i) write(contents[i], ranges_[i]);
  }

  Contents after(const Op& op, const Contents& start) {
    write_all(start);
    run_op(op);
    return read_all();
  }

  [[nodiscard]] std::uint64_t start_of(std::size_t index) const {
    return reinterpret_cast<std::uintptr_t>(ranges_[index].data());
  }

  [[nodiscard]] ptx::ByteSet differences(const Contents& a, const Contents& b) const {
    ptx::ByteSet::Builder bytes;
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (std::size_t at = 0; at < a[i].size(); ++at) {
        if (a[i][at] != b[i][at]) bytes.add(start_of(i) + at, 1);
      }
    }
    return bytes.build();
  }

  [[nodiscard]] Contents with_bytes_of(Contents contents, const Contents& other,
                                       const ptx::ByteSet& bytes) const {
    for (std::size_t i = 0; i < contents.size(); ++i) {
      const std::uint64_t start = start_of(i), end = start + contents[i].size();
      for (std::uint64_t at = start; (at = bytes.first_from(at).value_or(end)) < end; ++at)
        contents[i][at - start] = other[i][at - start];
    }
    return contents;
  }

  std::string name_;
  int trials_ = 0;
  std::vector<Range> ranges_;  ///< that the kernel may write
};

}  // namespace

bool confirms_race_of_blocks(const Subject& subject, const std::string& name) {
  Subject split = subject;
  split.plain.target.user_code = UserCode::split;
  BlockTrial trial(split, name);
  trial.run_steps();
  return trial.is_confirmed;
}

}  // namespace lockstep::audit

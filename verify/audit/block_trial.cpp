#include <lockstep/capture/described_steps.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/address.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/verify/audit/block_by_block.hpp>
#include <lockstep/verify/audit/code.hpp>

namespace lockstep::audit {
namespace {

/// Runs a kernel twice: as it is, and with the results of one block already in place where others read them.
/// If those others then write something else, the race matters. It also runs the blocks one by one.
class BlockTrial final : public Stepper {
 public:
  BlockTrial(const Subject& subject, std::string name) : Stepper(subject), name_(std::move(name)) {}

  bool is_confirmed = false;

 private:
  void run_plan(const Segment& plan) override {
    constexpr std::int64_t most_trials = 96, in_a_row = 32;
    for (const Op& op : plan.ops()) {
      const bool has_the_name = op.name == name_ || op.name.starts_with(name_ + " #");
      // After the first few, ever fewer launches are tried, so that late ones are too.
      if (has_the_name && !is_confirmed && trials_ < most_trials && ++launches_ >= next_tried_) {
        next_tried_ = launches_ + 1 + (trials_ < in_a_row ? 0 : launches_ / 8);
        try_kernel(op);
      }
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
    for (const ptx::Allocation* one : analysis.memory().holding(analysis.changed_by(kernel)))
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
    const Contents result = after(op, start);
    is_confirmed = depends_on_order(op, *analysis.operations()[kernel].launch(), start, result, known_writes,
                                    hazard->reads ? ptx::ByteSet() : hazard->bytes & known_writes);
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

  /// If all blocks write the same to the `shared` bytes, none changes them once they have their results.
  bool depends_on_order(const Op& op, const ptx::Launch& launch, const Contents& start,
                        const Contents& result, const ptx::ByteSet& compared,
                        const ptx::ByteSet& shared) try {
    constexpr std::int64_t most_launches = 60'000;
    if (single_launches_ > most_launches) return false;
    BlockByBlock blocks(op, launch, *inner_);
    single_launches_ += blocks.launches();
    std::array<Contents, 2> ends;
    for (const bool in_reverse : {false, true}) {
      write_all(start);
      blocks.run(in_reverse);
      ends.at(in_reverse ? 1 : 0) = read_all();
    }
    if (differences(ends[0], ends[1]).meets(compared)) return true;
    write_all(with_bytes_of(start, result, shared));
    return !shared.empty() && blocks.changes(shared);
  } catch (const NotSupported&) {
    return false;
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
  std::int64_t trials_ = 0, launches_ = 0, next_tried_ = 0, single_launches_ = 0;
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

#include <fmt/format.h>

#include <lockstep/core/kernel_symbol.hpp>
#include <lockstep/ptx/analysis.hpp>
#include <lockstep/ptx/footprints.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/index_offsets.hpp>

namespace lockstep::ptx {
namespace {

using Result = ProvedPlan::Proof::Result;

ByteSet bytes_in(const Range& range) {
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  return {start, start + range.bytes};
}

/// Those that any index may touch.
ByteSet free_bytes_of(const std::vector<Range>& ranges) {
  ByteSet bytes;
  for (const Range& range : ranges) bytes |= range.footprint ? ByteSet() : bytes_in(range);
  return bytes;
}

Range without_footprint(const Range& range) { return {range.buffer, range.offset, range.bytes}; }

/// The footprints that may give these offsets from the start of the range, the best for fusion first.
std::vector<Range> candidates_for(const Range& range, const std::set<std::int64_t>& offsets,
                                  std::int64_t points) {
  constexpr std::int64_t near = 32, most_rows = 16, most_radius = 4;
  const auto size = static_cast<std::int64_t>(range.bytes / range.buffer->element_bytes());
  std::vector<Range> candidates;
  for (std::int64_t rows = 1; rows <= most_rows && (rows == 1 || size / rows >= points); ++rows) {
    if (size % rows != 0) continue;
    const std::int64_t pitch = size / rows;
    std::set<std::int64_t> in_row;
    for (const std::int64_t offset : offsets)
      in_row.insert(offset - std::clamp<std::int64_t>((offset + pitch / 2) / pitch, 0, rows - 1) * pitch);
    const Range base = rows == 1 ? without_footprint(range) : without_footprint(range).rows(rows, pitch);
    const std::int64_t reach = std::max(-*in_row.begin(), *in_row.rbegin());
    if (reach <= near) candidates.push_back(base.offsets({in_row.begin(), in_row.end()}));
    for (std::int64_t radius = 1; reach > near && radius <= most_radius; ++radius) {
      for (std::int64_t dx = -radius; dx <= radius; ++dx) {
        if ((reach + dx) % radius == 0 && points % ((reach + dx) / radius) == 0)
          candidates.push_back(base.neighbourhood((reach + dx) / radius, radius));
      }
    }
  }
  return candidates;
}

/// The code of one point kernel, beside its ranges.
class FootprintProver {
 public:
  FootprintProver(const Op& op, const Launch& launch, const Accesses& accesses, Memory& memory)
      : op_(op),
        accesses_(accesses),
        memory_(memory),
        points_(std::get<lockstep::Kernel>(op.what).point_form.domain.points) {
    std::vector<const Buffer*> buffers;
    for (const std::vector<Range>* ranges : {&op.reads, &op.writes}) {
      for (const Range& range : *ranges) buffers.push_back(range.buffer.get());
    }
    uses_ = uses_by_index(launch, memory, accesses.effort, buffers);
  }

  /// Why no footprint can be trusted, if none can. `written` is all that the plan writes.
  [[nodiscard]] std::optional<std::string> doubt(const ByteSet& written) const {
    ByteSet readable, writable, declared;
    for (const Range& range : op_.reads) (range.footprint ? declared : readable) |= bytes_in(range);
    for (const Range& range : op_.writes) writable |= bytes_in(range);
    for (const UnknownAccess& access : accesses_.unknown) {
      const Allocation* within = memory_.at(access.origin);
      if (access.site->mode != Mode::read || within == nullptr ||
          (within->all() - readable).meets(writable | declared))
        return accesses_.why_unknown(access);
    }
    if (!accesses_.bounds[Mode::atomic].empty()) return "it has an atomic";
    if (!(accesses_.bounds[Mode::write] - writable).empty()) return "its code may write outside its ranges";
    if (accesses_.bounds[Mode::read].meets(written - writable - readable - declared))
      return "its code may read an array that the step writes, outside its ranges";
    return std::nullopt;
  }

  /// The first access to `range` that the footprints of `op` do not allow.
  [[nodiscard]] std::optional<std::string> trespass(const Op& op, const Range& range) const {
    const auto found = uses_.find(range.buffer.get());
    if (found == uses_.end()) return "two of its arrays share their memory";
    const BufferUses& uses = found->second;
    for (const Mode mode : {Mode::write, Mode::read}) {
      if (uses.elsewhere[mode].meets(bytes_in(range) - free_bytes_of(op.writes) -
                                     (mode == Mode::read ? free_bytes_of(op.reads) : ByteSet())))
        return fmt::format("has {} at no fixed offset from its index", describe(*uses.site_elsewhere[mode]));
    }
    for (const OffsetUse& use : uses.at_offsets) {
      ByteSet left = use.indices & indices_of(whole_of(range, use.offset), points_);
      for (const std::vector<Range>* ranges : {&op.reads, &op.writes}) {
        for (const Range& other :
             ranges == &op.writes || use.site->mode == Mode::read ? *ranges : std::vector<Range>())
          left = left - allowed_by(other, range.buffer, use.offset);
      }
      if (left.empty()) continue;
      const auto index = static_cast<std::int64_t>(left.first());
      return fmt::format("has {}, with which index {} may touch element {} of its range", describe(*use.site),
                         index, index + use.offset - whole_of(range, 0).begin);
    }
    if (range.footprint->is_overwritten && accesses_.inputs.certain.meets(bytes_in(range)))
      return "reads its element before it writes it";
    return std::nullopt;
  }

  /// Gives range `index` of the reads or the writes of `op` a footprint that holds, if there is one.
  bool derive(Op& op, bool is_written, std::size_t index) const {
    Range& range = (is_written ? op.writes : op.reads)[index];
    const Range plain = range = without_footprint(range);
    const auto uses = uses_.find(range.buffer.get());
    if (uses == uses_.end() || uses->second.has_foreign_pointer ||
        plain.bytes < range.buffer->element_bytes())
      return false;
    std::set<std::int64_t> offsets;
    for (const OffsetUse& use : uses->second.at_offsets) {
      if (use.indices.meets(indices_of(whole_of(range, use.offset), points_)))
        offsets.insert(use.offset - whole_of(range, 0).begin);
    }
    for (const Range& candidate :
         offsets.empty() ? std::vector<Range>() : candidates_for(plain, offsets, points_)) {
      range = candidate;
      if (footprint_fault(op, range, is_written) || (is_written && range.footprint->offsets.size() > 1) ||
          trespass(op, range))
        continue;
      if (is_written && is_overwritten(range)) range = range.overwritten();
      return true;
    }
    range = plain;
    return false;
  }

  [[nodiscard]] bool is_overwritten(const Range& range) const {
    const std::uint64_t size = range.buffer->element_bytes(),
                        start = reinterpret_cast<std::uintptr_t>(range.buffer->data());
    const auto is_written_whole = [&](const Touch& touch) {
      const ByteSet indices = indices_of(touch, points_);
      return indices.empty() || (ByteSet(start + (touch.first + indices.first()) * size,
                                         start + (touch.first + indices.last() + 1) * size) -
                                 accesses_.known[Mode::write].certain)
                                    .empty();
    };
    return !accesses_.inputs.possible.meets(bytes_in(range)) &&
           std::ranges::all_of(touches_of(range), is_written_whole);
  }

 private:
  /// Any element of the range, at that offset from the start of its buffer.
  static Touch whole_of(const Range& range, std::int64_t offset) {
    const std::size_t size = range.buffer->element_bytes();
    return {offset, static_cast<std::int64_t>(range.offset / size),
            static_cast<std::int64_t>((range.offset + range.bytes + size - 1) / size)};
  }

  [[nodiscard]] ByteSet allowed_by(const Range& range, const std::shared_ptr<Buffer>& buffer,
                                   std::int64_t offset) const {
    ByteSet indices;
    if (range.buffer != buffer) return indices;
    for (const Touch& touch : range.footprint ? touches_of(range) : std::vector{whole_of(range, offset)}) {
      if (touch.first == offset) indices |= indices_of(touch, points_);
    }
    return indices;
  }

  const Op& op_;
  const Accesses& accesses_;
  Memory& memory_;
  std::int64_t points_;
  std::map<const Buffer*, BufferUses> uses_;
};

bool has_footprint(const Op& op) {
  const auto has_one = [](const Range& range) { return range.footprint != nullptr; };
  return std::ranges::any_of(op.reads, has_one) || std::ranges::any_of(op.writes, has_one);
}

void drop_footprints(Op& op, std::string reason) {
  for (std::vector<Range>* ranges : {&op.reads, &op.writes})
    std::ranges::transform(*ranges, ranges->begin(), without_footprint);
  std::get<lockstep::Kernel>(op.what).point_form.why_no_footprint = std::move(reason);
}

/// Changes the footprints of `op` to some that hold, and returns what became of its own.
std::pair<Result, std::string> prove(Op& op, const Launch& launch, const Accesses& accesses, Memory& memory,
                                     const ByteSet& written) {
  const Op declared = op;
  const FootprintProver prover(declared, launch, accesses, memory);
  if (std::optional<std::string> doubt = prover.doubt(written)) {
    drop_footprints(op, *doubt);
    return {Result::undecided, *doubt};
  }
  // Each kernel without a footprint has been taken to read the step number.
  std::erase_if(op.reads, [&](const Range& range) {
    const auto start = reinterpret_cast<std::uintptr_t>(range.buffer->data());
    return !range.footprint && !accesses.bounds[Mode::read].meets(bytes_in(range)) &&
           launch.first_pointer_into(start, start + range.buffer->bytes()) == launch.first_pointer_into(0, 0);
  });
  std::pair<Result, std::string> outcome{Result::holds, ""};
  for (const bool is_written : {true, false}) {
    std::vector<Range>& ranges = is_written ? op.writes : op.reads;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::optional<std::string> trespass =
          ranges[i].footprint ? prover.trespass(op, ranges[i]) : std::nullopt;
      if (trespass && outcome.first != Result::fails)
        outcome = {Result::fails, fmt::format("{}, which the footprint of its {} number {} does not allow",
                                              *trespass, is_written ? "write" : "read", i + 1)};
      if (ranges[i].footprint && !trespass) {
        Footprint footprint = *ranges[i].footprint;
        if (footprint.is_overwritten && !prover.is_overwritten(ranges[i])) {
          footprint.is_overwritten = false;
          if (outcome.first == Result::holds)
            outcome = {Result::may_keep, fmt::format("its write number {}", i + 1)};
        }
        ranges[i].footprint = std::make_shared<const Footprint>(std::move(footprint));
      } else if ((trespass || bytes_in(ranges[i]).meets(written)) && !prover.derive(op, is_written, i) &&
                 is_written) {
        std::get<lockstep::Kernel>(op.what).point_form.why_no_footprint =
            "an index does not keep to one element in each row that it writes";
      }
    }
  }
  return outcome;
}

/// Lockstep's own sums for Odeint are the only other kernels that have a point form.
bool is_users_point_kernel(const Op& op) {
  const auto* kernel = std::get_if<lockstep::Kernel>(&op.what);
  return kernel != nullptr && kernel->point_form.host != nullptr && !kernel->point_form.is_built_in;
}

}  // namespace

ProvedPlan prove_footprints(const Plan& plan, const std::vector<std::shared_ptr<Buffer>>& arrays,
                            WithoutCode policy) {
  const Segment all = merge({&plan, 1});
  Steps steps{memory_at(arrays.empty() ? Place::host : arrays[0]->place())};
  ByteSet written;
  for (const std::shared_ptr<Buffer>& array : arrays) add_buffer(*steps.memory, array);
  for (const Op& op : all.ops()) {
    add_buffers_of(*steps.memory, op);
    for (const Range& range : op.writes) written |= bytes_in(range);
    if (is_users_point_kernel(op))
      steps.operations.push_back({op.name, launch_of(std::get<lockstep::Kernel>(op.what))});
  }
  const Analysis analysis(std::move(steps), Analysis::Values::of_arguments);
  ProvedPlan proved;
  std::size_t number = 0;
  for (const Segment& segment : plan) {
    std::vector<Op> ops = segment.ops();
    for (Op& op : ops) {
      if (!is_users_point_kernel(op)) continue;
      const bool declares = has_footprint(op);
      const Accesses& accesses = analysis.of(number);
      const Launch& launch = *analysis.operations()[number++].launch();
      const bool is_by_index = symbol_of_entry(std::get<lockstep::Kernel>(op.what).device)
                                   .starts_with("_ZN8lockstep10run_kernelINS_9EachPointI");
      const std::string unread =
          accesses.why_unread.value_or(is_by_index ? "" : "its threads are not its indices");
      const auto [result, reason] = unread.empty() ? prove(op, launch, accesses, analysis.memory(), written)
                                                   : std::pair(Result::no_code, unread);
      if (result == Result::no_code && (policy == WithoutCode::drop_footprints || !declares))
        drop_footprints(op, fmt::format("it has no footprint that is proved, as {}", unread));
      if (declares) proved.proofs.push_back({op.name, result, reason});
    }
    proved.plan.push_back(segment.with_ops(std::move(ops)));
  }
  return proved;
}

}  // namespace lockstep::ptx

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/fusion/operation.hpp>

namespace lockstep::fusion {
namespace {

using Role = Operation::Role;
using Use = Access::Use;

constexpr std::int64_t most_points = 2'000'000'000;  // so that an index and a tile fit in an int
constexpr std::int64_t most_slices = 64;
/// A pointer this far outside a buffer still belongs to it, as does `x.data() - 1`.
constexpr std::uintptr_t pointer_slack = 128;

std::uintptr_t start_of(const Buffer& buffer) { return reinterpret_cast<std::uintptr_t>(buffer.data()); }

std::vector<Range> ranges_of(const Op& op) {
  std::vector<Range> all = op.reads;
  all.insert(all.end(), op.writes.begin(), op.writes.end());
  return all;
}

bool names(const Op& op, const Buffer* buffer) {
  const auto is_of_it = [&](const Range& range) { return range.buffer.get() == buffer; };
  return std::ranges::any_of(op.reads, is_of_it) || std::ranges::any_of(op.writes, is_of_it);
}

/// The buffers that a plan names.
class Memory {
 public:
  explicit Memory(const Segment& step) {
    for (const Op& op : step.ops()) {
      for (const Range& range : ranges_of(op)) by_start_.emplace(start_of(*range.buffer), range.buffer);
      for (const Range& range : op.writes) written.insert(range.buffer.get());
    }
    for (auto one = by_start_.begin(); one != by_start_.end(); ++one) {
      for (auto next = std::next(one);
           next != by_start_.end() && next->first < one->first + one->second->bytes(); ++next)
        aliased.insert({one->second.get(), next->second.get()});
    }
  }

  [[nodiscard]] std::vector<Pointer> pointers_of(const Op& op) {
    std::vector<Pointer> found;
    const std::vector<std::uint64_t> words = words_of(op);
    for (std::size_t word = 0; word < words.size(); ++word) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): arguments have no types
      Pointer pointer{word, buffer_of(op, words[word]), reinterpret_cast<std::byte*>(words[word])};
      if (pointer.array || is_device_address(words[word])) found.push_back(std::move(pointer));
    }
    return found;
  }

  std::set<const Buffer*> written, aliased;

 private:
  /// A stencil may hold `u - width`, the element that index 0 would read, which lies outside `u`.
  [[nodiscard]] std::shared_ptr<Buffer> buffer_of(const Op& op, std::uintptr_t address) const {
    const auto next = by_start_.lower_bound({address, nullptr});
    if (next != by_start_.end() && next->first == address) return buffer_at(address);
    for (const Range& range : ranges_of(op)) {
      for (const Touch& touch : range.footprint ? touches_of(range) : std::vector<Touch>()) {
        if (address == start_of(*range.buffer) + touch.first * range.buffer->element_bytes())
          return range.buffer;
      }
    }
    return buffer_at(address);
  }

  [[nodiscard]] std::shared_ptr<Buffer> buffer_at(std::uintptr_t address) const {
    const auto next = by_start_.lower_bound({address + 1, nullptr});
    if (next != by_start_.begin()) {
      const auto& [start, buffer] = *std::prev(next);
      if (address < start + buffer->bytes() + (buffer->is_borrowed() ? 1 : pointer_slack)) return buffer;
    }
    const bool is_just_before =
        next != by_start_.end() && !next->second->is_borrowed() && next->first - address <= pointer_slack;
    return is_just_before ? next->second : nullptr;
  }

  [[nodiscard]] bool is_device_address(std::uint64_t word) const {
    return !by_start_.empty() && by_start_.begin()->second->place() == Place::device &&
           device_memory::allocation_at(word);
  }

  std::set<std::pair<std::uintptr_t, std::shared_ptr<Buffer>>> by_start_;
};

bool is_own(const Range& range) {
  const Footprint* one = range.footprint.get();
  return one != nullptr && one->rows == 1 && one->radius == 0 && one->offsets == std::vector<std::int64_t>{0};
}

/// A copy says by itself which elements it touches.
Op with_footprints(Op op) {
  if (!std::holds_alternative<Copy>(op.what)) return op;
  const auto plain = [](const Range& range) { return Range{range.buffer, range.offset, range.bytes}; };
  return {op.name, op.what, {plain(op.reads[0]).own()}, {plain(op.writes[0]).overwritten()}};
}

Task task_of(const Op& op, std::int64_t shift, std::int64_t points) {
  Task task{shift, points};
  for (const auto* ranges : {&op.reads, &op.writes}) {
    for (const Range& range : *ranges) {
      if (!range.footprint) {
        const auto size = range.buffer->element_bytes();
        const auto begin = static_cast<std::int64_t>(range.offset / size);
        const auto end = static_cast<std::int64_t>((range.offset + range.bytes + size - 1) / size);
        task.accesses.push_back({{begin, begin, end}, range.buffer, Use::reads_any});
        continue;
      }
      const Use use = ranges == &op.reads               ? Use::reads
                      : range.footprint->is_overwritten ? Use::overwrites
                                                        : Use::updates;
      for (Touch touch : touches_of(range)) {
        touch.first += shift;
        task.accesses.push_back({touch, range.buffer, use});
      }
    }
  }
  return task;
}

std::optional<std::string> why_no_footprint(const Op& op) {
  const std::string& reason = std::get<Kernel>(op.what).point_form.why_no_footprint;
  return reason.empty() ? std::nullopt : std::optional(reason);
}

std::optional<std::string> obstacle(const Operation& operation, const Memory& memory) {
  const Op& op = operation.op;
  for (const Range& range : ranges_of(op)) {
    const std::size_t size = range.buffer->element_bytes();
    if (memory.aliased.contains(range.buffer.get())) return "two of the plan's arrays share its memory";
    if (range.offset % size != 0 || range.bytes % size != 0) return "a range of it splits an element";
  }
  if (std::holds_alternative<Copy>(op.what)) {
    if (op.reads[0].buffer->type == op.writes[0].buffer->type) return std::nullopt;
    return "it copies between arrays of different types";
  }
  if (op.writes.empty() ||
      std::ranges::any_of(op.writes, [](const Range& range) { return !range.footprint; }))
    return why_no_footprint(op).value_or("it does not say which elements it writes");
  for (const Pointer& pointer : operation.pointers) {
    if (memory.written.contains(pointer.array.get()) && !names(op, pointer.array.get()))
      return "it holds a pointer to an array that the step writes, and has no range for it";
  }
  for (const Range& range : ranges_of(op)) {
    if (memory.written.contains(range.buffer.get()) &&
        std::ranges::count(operation.pointers, range.buffer, &Pointer::array) == 0)
      return "it reaches an array through memory, and not through a member of its functor";
  }
  return std::nullopt;
}

/// The sum of two states of 2n elements must become two tasks of n points, to meet a kernel of n points.
std::vector<std::int64_t> points_of_tasks(const std::vector<Operation>& operations) {
  std::vector<std::int64_t> points(operations.size());
  std::map<const Buffer*, std::set<std::int64_t>> by_array;
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < operations.size(); ++i) {
      if (operations[i].role != Role::fusable) continue;
      const std::vector<Range> ranges = ranges_of(with_footprints(operations[i].op));
      const std::int64_t whole = domain_of(operations[i].op).points;
      std::int64_t chosen = points[i] != 0 ? points[i] : whole;
      for (const Range& range : std::ranges::all_of(ranges, is_own) ? ranges : std::vector<Range>()) {
        for (const std::int64_t other : by_array[range.buffer.get()]) {
          const bool is_scalar = other == 1 && whole > 8;
          if (other < chosen && whole % other == 0 && whole / other <= most_slices && !is_scalar)
            chosen = other;
        }
      }
      changed = std::exchange(points[i], chosen) != chosen || changed;
      for (const Range& range : ranges) {
        if (range.footprint) by_array[range.buffer.get()].insert(chosen);
      }
    }
  }
  return points;
}

void cut_into_tasks(Operation& operation, std::int64_t points) {
  const Op op = with_footprints(operation.op);
  const Domain domain = domain_of(operation.op);
  for (std::int64_t row = 0; row < domain.rows; ++row) {
    for (std::int64_t first = 0; first < domain.points; first += points)
      operation.tasks.push_back(task_of(op, row * domain.pitch + first, points));
  }
  for (const Task& task : operation.tasks) {
    const auto is_clipped = [&](const Access& one) {
      return one.writes() && (one.first < one.begin || one.first + task.points > one.end);
    };
    if (std::ranges::any_of(task.accesses, is_clipped))
      return demote(operation, "it has more indices than a range that it writes has elements");
  }
}

}  // namespace

Domain domain_of(const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) return kernel->point_form.domain;
  const Range& to = op.writes.at(0);
  const auto size = static_cast<std::int64_t>(to.bytes / to.buffer->element_bytes());
  const Footprint* rows = to.footprint.get();
  if (rows != nullptr && rows->rows > 1 && rows->rows * rows->pitch == size)
    return {rows->length, rows->rows, rows->pitch};
  return {size};
}

std::vector<std::uint64_t> words_of(const Op& op) {
  const auto* kernel = std::get_if<Kernel>(&op.what);
  return kernel != nullptr ? lockstep::words_of(kernel->args) : std::vector<std::uint64_t>();
}

void demote(Operation& operation, std::string why) {
  operation.why_not_fusable = std::move(why);
  operation.role = Role::other;
  operation.tasks.clear();
  if (!std::holds_alternative<Kernel>(operation.op.what) || domain_of(operation.op).rows != 1) return;
  operation.role = Role::standalone;
  operation.tasks = {{0, domain_of(operation.op).points}};
}

std::vector<Operation> analyse(const Segment& step) {
  Memory memory(step);
  std::vector<Operation> operations;
  for (const Op& op : step.ops()) {
    Operation& one = operations.emplace_back(Operation{op});
    const auto* kernel = std::get_if<Kernel>(&op.what);
    one.pointers = memory.pointers_of(op);
    one.may_read_anything = step.has_explicit_edges() || std::holds_alternative<Call>(op.what);
    if (std::holds_alternative<Barrier>(op.what)) continue;
    if (kernel == nullptr && !std::holds_alternative<Copy>(op.what)) {
      one.why_not_fusable = "it is not a kernel of Lockstep's";
    } else if (step.has_explicit_edges()) {
      one.why_not_fusable = "the edges of its step do not come from ranges";
    } else if (kernel != nullptr && kernel->point_form.host == nullptr) {
      one.why_not_fusable = "it is not a point kernel";
    } else if (domain_of(op).points < 1 || domain_of(op).points > most_points) {
      one.why_not_fusable = "it has no point, or more than 2e9";
    } else if (auto why = obstacle(one, memory)) {
      demote(one, std::move(*why));
    } else {
      one.role = Role::fusable;
    }
  }
  const std::vector<std::int64_t> points = points_of_tasks(operations);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    if (operations[i].role == Role::fusable) cut_into_tasks(operations[i], points[i]);
  }
  return operations;
}

}  // namespace lockstep::fusion

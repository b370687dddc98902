#include <algorithm>
#include <utility>

#include <boost/icl/interval_set.hpp>
#include <fmt/format.h>

#include <lockstep/fusion/boundaries.hpp>
#include <lockstep/fusion/schedule.hpp>

namespace lockstep::fusion {
namespace {

using Role = Operation::Role;
using Indices = std::vector<int>;

bool is_barrier(const Operation& operation) { return std::holds_alternative<Barrier>(operation.op.what); }

/// Takes stage after stage from the operations that are left, each as large as it can be.
class Scheduler {
 public:
  Scheduler(const Segment& step, std::vector<Operation> operations, bool with_groups)
      : edges_(step.edges()),
        operations_(std::move(operations)),
        done_(operations_.size()),
        with_groups_(with_groups) {}

  Schedule run() {
    Schedule stages;
    for (;;) {
      // A barrier at the start of a stage orders nothing more.
      static_cast<void>(take([&](int op) { return is_barrier(operations_[op]); }));
      const auto first = std::find(done_.begin(), done_.end(), false);
      if (first == done_.end()) return stages;
      const Operation& next = operations_[first - done_.begin()];
      std::optional<Stage> stage = next.role == Role::fusable ? fuse() : group_or_plain(next);
      if (stage) stages.push_back(std::move(*stage));
    }
  }

 private:
  /// In the order of the plan, each operation that is ready and that `joins`.
  template <class Joins>
  Indices take(Joins joins) {
    Indices taken;
    for (int op = 0; op < std::ssize(operations_); ++op) {
      if (done_[op] || !std::ranges::all_of(edges_[op], [&](int earlier) { return done_[earlier]; }) ||
          !joins(op))
        continue;
      done_[op] = true;
      taken.push_back(op);
    }
    return taken;
  }

  void put_back(Indices& taken, std::size_t keep) {
    for (; taken.size() > keep; taken.pop_back()) done_[taken.back()] = false;
  }

  [[nodiscard]] std::vector<Operation> operations_at(const Indices& indices) const {
    std::vector<Operation> chosen;
    chosen.reserve(indices.size());
    for (const int op : indices) chosen.push_back(operations_[op]);
    return chosen;
  }

  /// Fusable operations declare all that they touch, so a barrier between two of them adds nothing. Returns
  /// nothing if the first turns out not to be fusable.
  std::optional<Stage> fuse() {
    Boundaries boundaries;
    std::string boundary;
    bool is_empty = true;
    Indices taken = take([&](int op) {
      Operation& operation = operations_[op];
      if (operation.role != Role::fusable) return is_barrier(operation) && !is_empty;
      const auto reason = boundaries.try_add(operation);
      if (reason && is_empty) demote(operation, *reason);
      if (reason && !is_empty && boundary.empty())
        boundary = fmt::format("with '{}', {}", operation.op.name, *reason);
      is_empty = is_empty && reason;
      return !reason;
    });
    while (!taken.empty()) {
      Stage stage{Stage::Kind::fused, operations_at(taken)};
      Partition found = partition(stage.operations);
      if (!found.excess) {
        stage.parts = std::move(found.parts);
        stage.boundary = boundary;
        return stage;
      }
      const auto& [index, reason] = *found.excess;
      boundary = fmt::format("with '{}', {}", stage.operations[index].op.name, reason);
      if (index == 0) demote(operations_[taken[0]], reason);
      put_back(taken, index);
    }
    return std::nullopt;
  }

  Stage group_or_plain(const Operation& next) {
    const std::vector<bool> before = done_;
    Indices taken = take([&](int op) {
      return with_groups_ && next.role == Role::standalone && operations_[op].role == Role::standalone &&
             std::ranges::all_of(edges_[op], [&](int earlier) { return before[earlier]; });
    });
    if (taken.size() > 1) {
      Stage stage{Stage::Kind::side_by_side, operations_at(taken)};
      stage.parts = partition(stage.operations).parts;
      return stage;
    }
    put_back(taken, 0);
    taken = take([&](int op) {
      const Operation& operation = operations_[op];
      return &operation == &next || operation.role == Role::other ||
             (operation.role == Role::standalone && !with_groups_);
    });
    return {Stage::Kind::plain, operations_at(taken)};
  }

  const Edges& edges_;
  std::vector<Operation> operations_;
  std::vector<bool> done_;
  bool with_groups_;
};

using Addresses = boost::icl::interval_set<std::uintptr_t>;

Addresses::interval_type bytes_at(const Buffer& array, std::size_t offset, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(array.data()) + offset;
  return Addresses::interval_type::right_open(start, start + bytes);
}

Addresses::interval_type elements(const Buffer& array, std::int64_t begin, std::int64_t end) {
  return bytes_at(array, begin * array.element_bytes(),
                  std::max<std::int64_t>(end - begin, 0) * array.element_bytes());
}

/// From what is read later than `operation`, to what is read from its start on.
void step_back(const Operation& operation, Addresses& live) {
  if (operation.may_read_anything) live += Addresses::interval_type::right_open(0, UINTPTR_MAX);
  if (operation.role != Role::fusable) {
    for (const auto* ranges : {&operation.op.reads, &operation.op.writes}) {
      for (const Range& range : *ranges) live += bytes_at(*range.buffer, range.offset, range.bytes);
    }
    // Other edges may order a read that it has not declared.
    for (const Pointer& pointer : operation.pointers) {
      if (pointer.array) live += bytes_at(*pointer.array, 0, pointer.array->bytes());
    }
    return;
  }
  for (const Task& task : operation.tasks) {
    for (const Access& one : task.accesses) {
      if (!one.array->is_temporary) continue;
      const auto touched = one.use == Access::Use::reads_any
                               ? elements(*one.array, one.begin, one.end)
                               : elements(*one.array, std::max(one.first, one.begin),
                                          std::min(one.first + task.points, one.end));
      if (one.use == Access::Use::overwrites) {
        live -= touched;
      } else {
        live += touched;
      }
    }
  }
}

/// The second round sees what the next pass reads.
void drop_dead_stores(Schedule& stages) {
  Addresses live;
  for (int round = 0; round < 2; ++round) {
    for (std::size_t index = stages.size(); index-- > 0;) {
      Stage& stage = stages[index];
      for (Part& part : stage.parts) {
        for (Channel& one : part.channels) {
          one.is_stored =
              !one.array->is_temporary ||
              boost::icl::intersects(
                  live, elements(*one.array, one.first, one.first + (one.is_scalar ? 1 : part.points)));
        }
      }
      std::for_each(stage.operations.rbegin(), stage.operations.rend(),
                    [&](const Operation& one) { step_back(one, live); });
    }
  }
}

void explain_boundary(Stage& stage, const Stage& next) {
  const Operation& own = stage.operations.back();
  const Operation& first = next.operations.front();
  if (!stage.boundary.empty()) return;
  for (const Operation* culprit : {&first, &own, &std::as_const(stage.operations.front())}) {
    if (stage.boundary.empty() && !culprit->why_not_fusable.empty())
      stage.boundary = fmt::format("'{}' is not fused: {}", culprit->op.name, culprit->why_not_fusable);
  }
}

}  // namespace

Segment Stage::unfused() const {
  std::vector<Op> ops;
  ops.reserve(operations.size());
  for (const Operation& operation : operations) ops.push_back(operation.op);
  return {"unfused", std::move(ops), Segment::Launch::graphed};
}

bool Stage::needs_shadows() const {
  return std::ranges::any_of(parts, [](const Part& part) {
    return std::ranges::any_of(part.channels, [&](const Channel& one) { return part.is_shadowed(one); });
  });
}

Schedule schedule(const Segment& step, std::vector<Operation> operations, bool with_groups) {
  Schedule stages = Scheduler(step, std::move(operations), with_groups).run();
  drop_dead_stores(stages);
  for (std::size_t i = 0; i + 1 < stages.size(); ++i) explain_boundary(stages[i], stages[i + 1]);
  for (Stage& stage : stages) {
    stage.repeats = stages.size() == 1 && stage.kind == Stage::Kind::fused;
    if (stage.repeats || stage.operations.size() > 1) continue;
    stage.kind = Stage::Kind::plain;  // there is nothing to gain
    stage.parts.clear();
  }
  return stages;
}

}  // namespace lockstep::fusion

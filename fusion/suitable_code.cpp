#include <lockstep/core/error.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/memo.hpp>
#include <lockstep/fusion/point_call.hpp>
#include <lockstep/fusion/suitable_code.hpp>

namespace lockstep::fusion {
namespace {

using Arrays = std::set<const Buffer*>;

/// A call of its first task that follows every access to the `written` arrays.
PointCall trial_call(const Operation& operation, const Arrays& written, int architecture) {
  std::vector<const void*> arrays;
  std::vector<bool> is_written;
  PointCall call = call_in_memory(operation, architecture, [&](const Pointer& one) {
    const void* start = one.array ? one.array->data() : one.address;
    if (std::ranges::count(arrays, start) == 0) {
      arrays.push_back(start);
      is_written.push_back(written.contains(one.array.get()));
    }
    return Placed{std::to_string(std::ranges::find(arrays, start) - arrays.begin())};
  });
  for (std::size_t i = 0; i < call.arrays.size(); ++i) call.arrays[i].is_written = is_written[i];
  call.x.bounds = {0, operation.tasks.at(0).points - 1};
  call.shift = operation.tasks[0].shift;
  return call;
}

/// In instructions. Throws `NotSupported` if it cannot be inlined.
std::size_t size_of(const PointCall& call) {
  static Memo<std::string, std::size_t> sizes;
  const std::string key = sha256_of(stamp_of_this_build() + call.outline());
  return sizes.get(key, [&]() -> std::size_t {
    if (const std::optional<std::string> cached = read_cached(key)) return std::stoul(*cached);
    const std::size_t size = InlinedCall(call).body.instructions.size();
    write_cached(key, std::to_string(size));
    return size;
  });
}

void leave_as_it_is(Operation& operation, std::string why) {
  operation.why_not_fusable = std::move(why);
  operation.role = Operation::Role::other;
  operation.tasks.clear();
}

/// The instructions of one call, or 0 if it is left as it is.
std::size_t check(Operation& operation, const Arrays& written, int architecture) {
  while (operation.role != Operation::Role::other) {
    const bool is_fusable = operation.role == Operation::Role::fusable;
    try {
      return size_of(trial_call(operation, is_fusable ? written : Arrays(), architecture));
    } catch (const NotSupported& reason) {
      (is_fusable ? demote : leave_as_it_is)(operation, reason.what());
    }
  }
  return 0;
}

}  // namespace

void demote_unsuitable_code(std::vector<Operation>& operations, int architecture) {
  Arrays written;
  for (const Operation& operation : operations) {
    for (const Range& range : operation.op.writes) written.insert(range.buffer.get());
  }
  std::vector<std::size_t> sizes(operations.size());
  parallel_for(std::ssize(operations), cpu_threads(), [&](std::int64_t i, int /*thread*/) {
    sizes[i] = check(operations[i], written, architecture);
  });

  constexpr std::size_t large_plan = 128, many_calls = 16, long_code = 2000;
  if (operations.size() < large_plan) return;
  std::map<const void*, std::pair<std::size_t, std::size_t>>
      totals;  // of each kernel: calls and instructions
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const auto* kernel = std::get_if<Kernel>(&operations[i].op.what);
    if (kernel == nullptr) continue;
    totals[kernel->device].first += operations[i].tasks.size();
    totals[kernel->device].second += operations[i].tasks.size() * sizes[i];
  }
  for (Operation& operation : operations) {
    const auto* kernel = std::get_if<Kernel>(&operation.op.what);
    if (kernel == nullptr) continue;
    if (const auto [calls, instructions] = totals[kernel->device];
        calls >= many_calls && instructions > long_code * calls)
      leave_as_it_is(operation, "its code is long, and many operations would each need a copy");
  }
}

}  // namespace lockstep::fusion

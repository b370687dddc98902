#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <map>

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <lockstep/core/support/cgroup.hpp>
#include <lockstep/core/support/parallel.hpp>

namespace lockstep {
namespace {

std::atomic<int> thread_limit = INT_MAX;

}  // namespace

int cpu_threads() {
  static const int cores = std::min(tbb::info::default_concurrency(), cgroup_cores().value_or(INT_MAX));
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const long asked = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  return asked > 0 ? static_cast<int>(std::min<long>(asked, tbb::info::default_concurrency()))
                   : std::min(cores, thread_limit.load());
}

void limit_cpu_threads(int threads) { thread_limit = threads; }

void parallel_for(std::int64_t count, int threads, const std::function<void(std::int64_t, int)>& work) {
  threads = std::min(threads, tbb::info::default_concurrency());
  if (count < 2 || threads < 2) {
    for (std::int64_t index = 0; index < count; ++index) work(index, 0);
    return;
  }
  // In a shared arena, a caller that waits would take up the work of another.
  thread_local std::map<int, tbb::task_arena> arenas;
  arenas.try_emplace(threads, threads).first->second.execute([&] {
    tbb::parallel_for(std::int64_t{0}, count,
                      [&](std::int64_t index) { work(index, tbb::this_task_arena::current_thread_index()); });
  });
}

}  // namespace lockstep

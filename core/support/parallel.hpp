// Work on the CPU's threads.
#pragma once

#include <cstdint>
#include <functional>

namespace lockstep {

/// One for each core that this process may use: as many as `OMP_NUM_THREADS` says, or its CPU quota pays for.
int cpu_threads();
/// In place of one for each core.
void limit_cpu_threads(int threads);

/// Calls `work(index, thread)` for each index below `count`, on up to `threads` threads, which are numbered
/// from 0. It never waits for a thread that has no core to start on. An exception reaches the caller.
void parallel_for(std::int64_t count, int threads, const std::function<void(std::int64_t, int)>& work);

}  // namespace lockstep

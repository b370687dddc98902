#include <cstring>

#include <fmt/format.h>
#include <pthread.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/affinity.hpp>

namespace lockstep {
namespace {

cpu_set_t own_cores() {
  cpu_set_t cores{};
  if (sched_getaffinity(0, sizeof cores, &cores) != 0)
    throw EnvironmentError(fmt::format("cannot read this thread's CPU affinity: {}", std::strerror(errno)));
  return cores;
}

/// With a size of 0, new threads inherit their creator's cores again.
void give_new_threads(const cpu_set_t& cores, std::size_t size) {
  pthread_attr_t defaults{};
  if (pthread_getattr_default_np(&defaults) != 0) return;
  pthread_attr_setaffinity_np(&defaults, size, &cores);
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
}

}  // namespace

std::vector<int> allowed_cores() {
  const cpu_set_t cores = own_cores();
  std::vector<int> numbers;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) != 0) numbers.push_back(core);
  }
  return numbers;
}

PinnedThread::PinnedThread(int core) : before_(own_cores()) {
  cpu_set_t one{};
  CPU_SET(core, &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0)
    throw EnvironmentError(fmt::format("cannot pin a thread to core {}: {}", core, std::strerror(errno)));
  give_new_threads(before_, sizeof before_);
}

PinnedThread::~PinnedThread() {
  give_new_threads(before_, 0);
  sched_setaffinity(0, sizeof before_, &before_);
}

}  // namespace lockstep

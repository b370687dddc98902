// What the CPU side of this machine offers.
#pragma once

#include <cstddef>
#include <string>

#include <lockstep/core/buffer.hpp>

namespace lockstep {

std::string cpu_name();
std::string host_name();

/// Doubles in the widest vector register: 8 with AVX-512, 4 with AVX2, 2 with NEON.
int cpu_lanes();

/// Asks for huge pages for a new block, if it is large. Touching it first is then several times as fast.
void prefer_huge_pages(std::byte* block, std::size_t bytes);

/// What this process, or this rank, can still allocate.
double free_bytes_at(Place place);
/// Throws `EnvironmentError`, saying that `what` needs them, unless `bytes` can still be allocated at
/// `place`. On the host it honours the limit of a batch job or a container.
void require_free(Place place, double bytes, const std::string& what);

/// The ranks that draw on the same memory as this one, which is among them.
struct Sharers {
  int of_host = 1;
  int of_gpu = 1;
};

/// While one exists, `require_free` on its thread counts on only one rank's equal part of each memory.
class MemoryShare {
 public:
  explicit MemoryShare(const Sharers& sharers);
  ~MemoryShare();
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
};

}  // namespace lockstep

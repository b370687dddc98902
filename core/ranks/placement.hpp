// How the ranks on one host divide its GPUs and its cores.
#pragma once

#include <bitset>

#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep {

/// Where the launcher put a rank.
struct Binding {
  std::string host;
  std::bitset<1024> cores;  ///< that it may run on
};

/// Those of all ranks. It is collective.
std::vector<Binding> bindings_of(const Ranks& ranks);

struct Placement {
  int on_host = 0;  ///< its place among the ranks of its host
  int host_ranks = 1;
  int threads = 1;  ///< its cores, over the ranks that may run on any of them
};

Placement place_among(const std::vector<Binding>& bindings, int rank);

/// How many ranks use the GPU that this rank knows as `device`. It is collective.
int ranks_on_gpu(const Ranks& ranks, int device);
/// Whether NCCL would see two ranks on one GPU, which it refuses. It is collective.
bool nccl_sees_a_shared_gpu(const Ranks& ranks, int device);

}  // namespace lockstep

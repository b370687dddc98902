#include <algorithm>
#include <cstdlib>

#include <lockstep/core/ranks/world.hpp>

namespace lockstep {

int launched_ranks() {
  // Open MPI; MPICH and srun --mpi=pmi2; srun --mpi=pmix. Slurm alone starts tasks that are not ranks.
  const char* count = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (count == nullptr) count = std::getenv("PMI_SIZE");
  if (count == nullptr && std::getenv("PMIX_RANK") != nullptr) count = std::getenv("SLURM_STEP_NUM_TASKS");
  return count == nullptr ? 1 : std::max(std::atoi(count), 1);
}

}  // namespace lockstep

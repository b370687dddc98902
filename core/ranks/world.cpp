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

std::optional<int> launched_rank() {
  for (const auto& [count, rank] : {std::pair{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                    {"PMI_SIZE", "PMI_RANK"},
                                    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}}) {
    const char* all = std::getenv(count);
    const char* own = std::getenv(rank);
    if (all != nullptr && own != nullptr && std::atoi(all) > 1) return std::atoi(own);
  }
  return std::nullopt;
}

}  // namespace lockstep

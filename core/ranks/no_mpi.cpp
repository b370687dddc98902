// Takes the place of mpi.cpp in lockstep::harness, and in a build without MPI.
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/world.hpp>

namespace lockstep {

std::unique_ptr<World> World::join() {
  throw EnvironmentError(
      "several ranks were started, but this build has no MPI; start one process, give each process of a "
      "sweep its own --shard, or link lockstep::lockstep from a build with MPI");
}

}  // namespace lockstep

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <limits>
#include <thread>

#include <fmt/format.h>
#include <mpi.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/world.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {
namespace {

enum Tag : int { plain_tag, leftward_tag, rightward_tag };

/// MPI counts in an int, so a longer message goes in parts.
constexpr std::size_t longest_message = std::size_t{1} << 30U;

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw EnvironmentError(fmt::format("{} failed: {}", call, text.data()));
}

int count_of(std::span<const std::byte> bytes) {
  if (bytes.size() > longest_message) throw EnvironmentError("a halo is too large for one MPI message");
  return static_cast<int>(bytes.size());
}

/// Spins at first, so that a timed step is not delayed, and then leaves the core to the ranks that work.
template <class Done>
bool poll_for(double seconds, Done done) {
  const Stopwatch watch;
  while (!done()) {
    if (watch.seconds() > seconds) return false;
    if (watch.seconds() > 2e-3) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

class MpiWorld final : public World {
 public:
  MpiWorld(int index, int count, bool ends_mpi) : World(index, count), ends_mpi_(ends_mpi) {
    for (MPI_Comm* comm : {&work_, &failures_}) {
      check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, comm), "MPI_Comm_dup");
      check_mpi(MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    }
  }

  ~MpiWorld() override {
    device_link.reset();
    for (MPI_Comm* comm : {&work_, &failures_}) MPI_Comm_free(comm);
    if (ends_mpi_) MPI_Finalize();
  }

  void send(int to, std::span<const std::byte> bytes) const override {
    for (std::size_t at = 0; at < bytes.size(); at += longest_message) {
      const auto part = bytes.subspan(at, std::min(longest_message, bytes.size() - at));
      check_mpi(MPI_Send(part.data(), count_of(part), MPI_BYTE, to, plain_tag, work_), "MPI_Send");
    }
  }

  void receive(int from, std::span<std::byte> bytes) const override {
    for (std::size_t at = 0; at < bytes.size(); at += longest_message) {
      const auto part = bytes.subspan(at, std::min(longest_message, bytes.size() - at));
      check_mpi(MPI_Recv(part.data(), count_of(part), MPI_BYTE, from, plain_tag, work_, MPI_STATUS_IGNORE),
                "MPI_Recv");
    }
  }

  void exchange(const Neighbours& with, std::span<const std::byte> out,
                std::span<std::byte> in) const override {
    const int half = count_of(out.first(out.size() / 2));
    std::array<MPI_Request, 4> requests{};
    for (const int side : {0, 1}) {
      const int peer = with.at(side) == nobody ? MPI_PROC_NULL : with.at(side);
      check_mpi(MPI_Irecv(in.data() + side * half, half, MPI_BYTE, peer,
                          side == 0 ? rightward_tag : leftward_tag, work_, &requests.at(side)),
                "MPI_Irecv");
      check_mpi(MPI_Isend(out.data() + side * half, half, MPI_BYTE, peer,
                          side == 0 ? leftward_tag : rightward_tag, work_, &requests.at(2 + side)),
                "MPI_Isend");
    }
    check_mpi(MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
  }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const override {
    const int size = count_of(mine);
    check_mpi(MPI_Allgather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, work_), "MPI_Allgather");
  }

  void await(int from) const override {
    poll_for(std::numeric_limits<double>::infinity(), [&] {
      int there = 0;
      check_mpi(MPI_Iprobe(from, plain_tag, work_, &there, MPI_STATUS_IGNORE), "MPI_Iprobe");
      return there != 0;
    });
  }

  [[nodiscard]] bool all_arrive_within(double seconds) const override {
    MPI_Request request{};
    check_mpi(MPI_Ibarrier(failures_, &request), "MPI_Ibarrier");
    return poll_for(seconds, [&] {
      int done = 0;
      check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      return done != 0;
    });
  }

  [[noreturn]] void abort(int status) const override {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  bool ends_mpi_;  ///< false if the user's program started it
  MPI_Comm work_{};
  MPI_Comm failures_{};
};

}  // namespace

std::unique_ptr<World> World::join() {
  int started = 0;
  check_mpi(MPI_Initialized(&started), "MPI_Initialized");
  if (int provided = 0; started == 0)
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
  int index = 0;
  int count = 0;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &index), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &count), "MPI_Comm_size");
  auto world = std::make_unique<MpiWorld>(index, count, started == 0);
  if (count != launched_ranks()) {
    throw EnvironmentError(fmt::format(
        "{} ranks were started, but MPI sees {}; use the mpirun of the MPI that this was built with",
        launched_ranks(), count));
  }
  return world;
}

}  // namespace lockstep

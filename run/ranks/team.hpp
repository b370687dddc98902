// Under mpirun only rank 0 runs the command. Its workloads pass each call on to the other ranks as an order,
// so no command has to keep clocks, random choices or files in step between processes.
#pragma once

#include <lockstep/cli/commands.hpp>
#include <lockstep/core/ranks/world.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep::cli {

/// A call of `Workload` or `Run`, for the other ranks to make too.
struct Order {
  enum class Verb {
    load_cases,
    refusal,
    require_memory,
    release_caches,
    run_to_file,
    start,
    advance,
    wait,
    restart,
    state,
    observations,
    drop,
    exit
  };

  Verb verb{};
  int subject = 0;  ///< the case's place among the command's
  int kind = 0;     ///< see `Target::on_all_ranks`
  int run = 0;
  std::int64_t number = 0;  ///< steps, or the exit status
};

/// One rank's view of the team. Its collective members are what both sides do for an order.
class Team {
 public:
  /// With `has_reference_run` rank 0 can run a case alone, and gets whole states to compare with that.
  Team(const World& world, std::ostream& err, int device, const Sharers& sharers, bool has_reference_run)
      : world_(world), err_(err), device_(device), sharers_(sharers), has_reference_run_(has_reference_run) {}

  [[nodiscard]] const World& world() const { return world_; }
  /// This rank's GPU, unless the options name one.
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] bool has_reference_run() const { return has_reference_run_; }

  /// Rank 0 sends the order, and does its own part. An error that all ranks meet is thrown; one that would
  /// leave the others waiting ends them all.
  template <class Part>
  auto give(const Order& order, Part own_part) const {
    return guarded([&] {
      for (int rank = 1; rank < world_.count(); ++rank)
        world_.send(rank, std::as_bytes(std::span(&order, 1)));
      return own_part();
    });
  }
  /// The other ranks wait for it.
  [[nodiscard]] Order next_order() const;

  template <class Work>
  auto guarded(Work work) const {
    try {
      return work();
    } catch (...) {
      end_all_unless_shared(std::current_exception());
      throw;
    }
  }

  /// Throws `InputError` unless all ranks have read the same cases for the same job.
  void require_same_job(const Options& options, const std::vector<NamedCase>& cases) const;
  /// The reason of the first rank that has one.
  [[nodiscard]] std::optional<std::string> first_reason(const std::optional<std::string>& own) const;
  /// That of the first rank whose share does not fit.
  [[nodiscard]] std::optional<std::string> lack_of_memory(const Workload& share, const Target& target) const;
  /// On rank 0, the whole state; or, if it keeps no wholes, a hash of each share.
  [[nodiscard]] Fields state_of(Run& share) const;

 private:
  void end_all_unless_shared(const std::exception_ptr& error) const;

  const World& world_;
  std::ostream& err_;
  int device_;
  Sharers sharers_;
  bool has_reference_run_;
};

/// Joins the ranks. Rank 0 runs `command`, and the others follow it. All return its exit status.
int run_on_ranks(const Invocation& call, Command command);

/// Gives each rank its card, its cores, and one shard of a sweep. It returns when all are done.
int sweep_on_ranks(const Invocation& call);

/// On rank 0: gives each of `shares` a workload that stands for the shares of all ranks. `wholes` are the
/// same cases for one process, if the team keeps them.
std::vector<NamedCase> lead(const Invocation& call, std::vector<NamedCase> shares,
                            const std::vector<NamedCase>& wholes);

/// On the other ranks: carries out orders until the last, and returns its exit status.
int follow(const Invocation& call);

}  // namespace lockstep::cli

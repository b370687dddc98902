// Under mpirun only rank 0 runs the command. Its workloads pass each call on to the other ranks as a request,
// so no command has to keep clocks, random choices or files in step between processes.
#pragma once

#include <lockstep/core/ranks/world.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/run/recorder.hpp>

namespace lockstep {

/// A call of `Workload` or `Run`, for the other ranks to make too.
struct Request {
  enum class Verb {
    load_cases,
    refusal,
    require_memory,
    release_caches,
    record,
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
  int subject = 0;  ///< the case's index among those of the command
  int kind = 0;     ///< see `StrategyOptions::team_index`
  int run = 0;
  std::int64_t number = 0;  ///< steps, or the exit status
};

/// The resources of its host that one rank uses.
struct RankResources {
  int device = 0;
  Sharers sharers{};

  /// Sets this rank's number of threads, and chooses its GPU unless `device` names one. It is collective.
  static RankResources claim(const World& world, std::optional<int> device);
};

/// What the ranks of a team do together.
struct TeamJob {
  /// Whether rank 0 also runs each whole case alone, and so needs whole states to compare with that.
  bool has_reference_run = false;
  std::filesystem::path out{};  ///< the run file, if the job writes one
  IfExists if_exists = IfExists::refuse;
};

/// One rank's view of the team. Its collective members are what both sides do for a request.
class Team {
 public:
  /// `report_fatal` shows the message of an error that is about to end all ranks.
  Team(World& world, const RankResources& resources, TeamJob job,
       std::function<void(const std::string&)> report_fatal)
      : world_(world), resources_(resources), job_(std::move(job)), report_fatal_(std::move(report_fatal)) {}

  [[nodiscard]] const World& world() const { return world_; }
  [[nodiscard]] int device() const { return resources_.device; }
  [[nodiscard]] const TeamJob& job() const { return job_; }

  /// Makes plans exchange halos by NCCL. It is collective: every rank throws, or none.
  void use_nccl();

  /// Rank 0 sends the request, and does its own part. An error that all ranks meet is thrown; one that would
  /// leave the others waiting ends them all.
  template <class Part>
  auto broadcast(const Request& request, Part own_part) const {
    return guarded([&] {
      for (int rank = 1; rank < world_.count(); ++rank)
        world_.send(rank, std::as_bytes(std::span(&request, 1)));
      return own_part();
    });
  }
  /// How the other ranks wait for a request.
  [[nodiscard]] Request next_request() const;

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
  void require_same_job(const std::vector<NamedCase>& cases) const;
  /// The reason of the first rank that has one.
  [[nodiscard]] std::optional<std::string> first_reason(const std::optional<std::string>& own) const;
  /// The message of the first rank whose share does not fit in memory.
  [[nodiscard]] std::optional<std::string> lack_of_memory(const StrategyKind& kind,
                                                          const Workload& share) const;
  /// On rank 0, the whole state; or, without a reference run, a hash of each share.
  [[nodiscard]] Fields state_of(Run& share) const;

 private:
  void end_all_unless_shared(const std::exception_ptr& error) const;

  World& world_;
  RankResources resources_;
  TeamJob job_;
  std::function<void(const std::string&)> report_fatal_;
};

/// On rank 0: gives each of `shares` a workload that represents the shares of all ranks. `whole_cases` are
/// the same cases for one process, if the job has a reference run.
std::vector<NamedCase> lead(const Team& team, std::vector<NamedCase> shares,
                            const std::vector<NamedCase>& whole_cases);

/// On the other ranks: carries out requests until the last, and returns its exit status. The two functions
/// give this rank's shares and strategies.
int follow(const Team& team, std::function<std::vector<NamedCase>()> load_shares,
           std::function<std::vector<StrategyKind>()> load_kinds);

}  // namespace lockstep

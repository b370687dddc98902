// Three ways to run independent calls that block the host, on leases from `WorkPools`. Nothing here knows
// CUDA. When a call fails no more are started, and all that were are complete before its error is raised.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <thread>

#include <lockstep/core/cuda/pool.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {

template <class Pools>
struct Job {
  std::string name;
  double cost = 0;
  bool needs_handle = true;
  std::function<void(const typename Pools::Lease&)> submit;

  /// Runs `part` of the job, and puts its name before the message of an error.
  template <class Part>
  void named(Part part) const {
    try {
      part();
    } catch (const EnvironmentError& error) {
      throw EnvironmentError("operation '" + name + "': " + error.what());
    } catch (const CheckError& error) {
      throw CheckError("operation '" + name + "': " + error.what());
    }
  }

  void run(Pools& pools) const {
    named([&] {
      auto lease = pools.acquire(needs_handle);
      submit(*lease);
      lease->join();
    });
  }
};

template <class Pools>
void sort_costliest_first(std::vector<Job<Pools>>& jobs) {
  std::stable_sort(jobs.begin(), jobs.end(), [](const auto& a, const auto& b) { return a.cost > b.cost; });
}

template <class Pools>
void run_blocking(Pools& pools, const std::vector<Job<Pools>>& jobs) {
  for (const auto& job : jobs) job.run(pools);
}

/// Each new thread calls `prepare` first.
template <class Pools>
void run_threaded(Pools& pools, std::vector<Job<Pools>> jobs, int threads,
                  const std::function<void()>& prepare) {
  sort_costliest_first(jobs);
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      prepare();
      for (std::size_t index = next++; index < jobs.size() && !failed; index = next++) jobs[index].run(pools);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> workers(std::min<std::size_t>(threads, jobs.size()));
    for (std::jthread& worker : workers) worker = std::jthread(work);
  }
  if (failure) std::rethrow_exception(failure);
}

template <class Pools>
void run_submit_join(Pools& pools, std::vector<Job<Pools>> jobs) {
  sort_costliest_first(jobs);
  // On an error, the destructors of the leases wait for their work.
  std::list<std::pair<const Job<Pools>*, typename Pools::Lease>> in_flight;
  const auto join_oldest = [&] {
    in_flight.front().first->named([&] { in_flight.front().second.join(); });
    in_flight.pop_front();
  };
  for (const auto& job : jobs) {
    // It waits for the pools only when it holds none of their leases; otherwise it could deadlock.
    for (;; join_oldest()) {
      auto lease = pools.acquire(job.needs_handle, in_flight.empty());
      if (!lease) continue;
      in_flight.emplace_back(&job, std::move(*lease));
      break;
    }
    job.named([&] { job.submit(in_flight.back().second); });
  }
  while (!in_flight.empty()) join_oldest();
}

}  // namespace lockstep

// The pools and the three ways to dispatch, on stand-ins for handles and streams. It is
// also built with ThreadSanitizer.
#include <chrono>
#include <future>
#include <utility>

#include <gtest/gtest.h>

#include <lockstep/strategies/dispatch.hpp>

namespace lockstep::test {
namespace {

struct Census {
  std::atomic<int> handles_made, streams_made, in_flight, most_in_flight, completed;
  std::atomic<bool> refuse_handles;
};
std::optional<Census> census;

/// Its members are not atomic, so two holders at once are a race that the sanitizer reports.
struct FakeHandle {
  FakeHandle() {
    if (census->refuse_handles) throw EnvironmentError("no handle");
    ++census->handles_made;
  }
  bool busy = false;
};

struct FakeStream {
  FakeStream() { ++census->streams_made; }

  void queue(FakeHandle& with) {
    EXPECT_EQ(working, nullptr) << "a stream is handed out only when it is idle";
    EXPECT_FALSE(std::exchange(with.busy, true)) << "a handle comes back only when its work is complete";
    working = &with;
    const int now = ++census->in_flight;
    for (int most = 0; most < now && !census->most_in_flight.compare_exchange_weak(most, now);) {
    }
  }

  void synchronize() {
    if (working == nullptr) return;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    std::exchange(working, nullptr)->busy = false;
    --census->in_flight;
    ++census->completed;
    if (std::exchange(fails, false)) throw EnvironmentError("a late fault");
  }

  FakeHandle* working = nullptr;
  bool fails = false;
};

using Pools = WorkPools<FakeHandle, FakeStream>;
using Jobs = std::vector<Job<Pools>>;
using Dispatch = std::function<void(Pools&, const Jobs&)>;

const std::vector<Dispatch> dispatchers{
    run_blocking<Pools>, [](Pools& pools, const Jobs& jobs) { run_threaded(pools, jobs, 6, [] {}); },
    run_submit_join<Pools>};

Jobs jobs(
    int count, const std::function<void(int, FakeStream&)>& after_queueing = [](int, FakeStream&) {}) {
  Jobs all(count);
  for (int index = 0; index < count; ++index) {
    all[index] = {std::to_string(index), 1.0 * index, true, [=](const Pools::Lease& lease) {
                    lease.stream().queue(*lease.handle());
                    after_queueing(index, lease.stream());
                  }};
  }
  return all;
}

TEST(Pools, NeverMoreCallsInFlightThanHandlesUnderContention) {
  for (const int handles : {1, 2, 4}) {
    for (const int streams : {1, 3, 8}) {
      census.emplace();
      Pools pools(handles, streams);
      EXPECT_EQ(census->handles_made, 0) << "they are made on first use";
      std::vector<std::future<void>> users(6);
      for (std::size_t user = 0; user < users.size(); ++user)
        users[user] = std::async(std::launch::async, dispatchers[user % 3], std::ref(pools), jobs(20));
      for (auto& user : users) user.get();
      EXPECT_EQ(census->completed, 120);
      EXPECT_LE(census->most_in_flight, std::min(handles, streams));
      EXPECT_LE(census->handles_made, handles);
      EXPECT_LE(census->streams_made, std::min(handles, streams))
          << "no stream is held during the wait for a handle";
    }
  }
}

TEST(Pools, SubmitJoinFillsEveryHandleWithTheCostliestFirst) {
  census.emplace();
  Pools pools(3, 8);
  std::vector<int> order;
  run_submit_join(pools, jobs(5, [&](int index, FakeStream&) { order.push_back(index); }));
  EXPECT_EQ(order, (std::vector{4, 3, 2, 1, 0}));
  EXPECT_EQ(census->most_in_flight, 3);
}

TEST(Pools, FailureIsNamedAfterAllAreDrainedAndLeavesThePoolsUsable) {
  for (const Dispatch& dispatch : dispatchers) {
    for (const bool late : {false, true}) {
      census.emplace();
      Pools pools(3, 4);
      const auto plant = [=](int index, FakeStream& stream) {
        if (index == 7 && !late) throw EnvironmentError("an early fault");
        stream.fails = index == 7;
      };
      try {
        dispatch(pools, jobs(15, plant));
        ADD_FAILURE() << "the fault was lost";
      } catch (const EnvironmentError& error) {
        EXPECT_STREQ(error.what(), late ? "operation '7': a late fault" : "operation '7': an early fault");
      }
      EXPECT_EQ(census->in_flight, 0);
      EXPECT_EQ(pools.handles.leases_out() + pools.streams.leases_out(), 0U);
      census->completed = 0;
      dispatch(pools, jobs(15));
      EXPECT_EQ(census->completed, 15);
    }
  }
}

TEST(Pools, HandleThatCannotBeMadeTakesNoRoom) {
  census.emplace();
  Pools pools(1, 1);
  census->refuse_handles = true;
  for (const Dispatch& dispatch : dispatchers) EXPECT_THROW(dispatch(pools, jobs(3)), EnvironmentError);
  census->refuse_handles = false;
  run_blocking(pools, jobs(3));
  EXPECT_EQ(census->completed, 3);
}

}  // namespace
}  // namespace lockstep::test

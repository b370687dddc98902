// Ranks as threads of one process, so that many ways to cut a grid can be tried in little time.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>

#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep::test {

class ThreadRanks final : public Ranks {
 public:
  /// Calls `work(ranks)` on `count` threads, and returns what rank 0 returns. It throws what a rank throws.
  template <class Work>
  static auto run(int count, Work work) {
    Post post;
    std::vector<std::future<decltype(work(Ranks::alone()))>> results;
    results.reserve(count);
    for (int index = 0; index < count; ++index)
      results.push_back(
          std::async(std::launch::async, [&, index] { return work(ThreadRanks(index, count, post)); }));
    for (int index = 1; index < count; ++index) results[index].get();
    return results[0].get();
  }

  void send(int to, std::span<const std::byte> bytes) const override {
    if (bytes.empty()) return;
    const std::lock_guard lock(post_.mutex);
    post_.boxes[{index(), to}].emplace_back(bytes.begin(), bytes.end());
    post_.delivered.notify_all();
  }

  /// Where MPI would hang or overflow, this throws.
  void receive(int from, std::span<std::byte> bytes) const override {
    if (bytes.empty()) return;
    std::unique_lock lock(post_.mutex);
    auto& box = post_.boxes[{from, index()}];
    if (!post_.delivered.wait_for(lock, std::chrono::seconds(60), [&] { return !box.empty(); }))
      throw std::logic_error("a message never came");
    if (box.front().size() != bytes.size()) throw std::logic_error("a message has another size");
    std::copy(box.front().begin(), box.front().end(), bytes.begin());
    box.pop_front();
  }

  void exchange(const Neighbours& with, std::span<const std::byte> out,
                std::span<std::byte> in) const override {
    const std::size_t half = out.size() / 2;
    for (const int side : {0, 1}) {
      if (with.at(side) != nobody) send(with.at(side), out.subspan(side * half, half));
    }
    for (const int side : {0, 1}) {
      if (with.at(side) != nobody) receive(with.at(side), in.subspan(side * half, half));
    }
  }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const override {
    for (int rank = 0; rank < count(); ++rank) send(rank, mine);
    for (int rank = 0; rank < count(); ++rank) receive(rank, all.subspan(rank * mine.size(), mine.size()));
  }

 private:
  struct Post {
    std::mutex mutex;
    std::condition_variable delivered;
    std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> boxes;  ///< by sender and receiver
  };

  ThreadRanks(int index, int count, Post& post) : Ranks(index, count), post_(post) {}

  Post& post_;
};

}  // namespace lockstep::test

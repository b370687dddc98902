// Each answer is compared with one found element by element.
#include <random>

#include <gtest/gtest.h>

#include <lockstep/ptx/spans.hpp>

namespace lockstep::test {
namespace {

using ptx::Intervals;
using ptx::Meeting;
using Numbers = std::set<std::uint64_t>;

Numbers numbers_in(const Intervals& some) {
  Numbers all;
  for (auto [at, end] : some) {
    while (at < end) all.insert(at++);
  }
  return all;
}

class RandomSpans : public testing::Test {
 protected:
  std::uint64_t below(std::uint64_t end) { return random_() % end; }

  Intervals intervals(std::uint64_t first, std::uint64_t width) {
    Intervals::List list(below(6));
    for (auto& [begin, end] : list) end = (begin = first + below(width)) + below(width / 6);
    return Intervals(list);
  }

  /// Half of them follow one line, as the sites of pointwise kernels do.
  ptx::Spans spans() {
    std::vector<ptx::Span> list;
    const bool is_regular = below(2) == 0;
    for (std::uint64_t thread = below(4), left = 1 + below(3); left-- > 0;
         thread = list.back().end() + below(3)) {
      list.push_back({thread, 1 + below(60),
                      is_regular ? 4000 + 8 * thread + 4 * below(2) : 4000 + 4 * below(200),
                      is_regular ? 8 : 4 * (static_cast<std::int64_t>(below(7)) - 3), true});
    }
    return {list, 4U << below(2)};
  }

  static std::map<std::uint64_t, std::uint64_t> addresses_of(const ptx::Spans& spans) {
    std::map<std::uint64_t, std::uint64_t> all;
    for (const ptx::Span& span : spans.list) {
      for (std::uint64_t thread = span.thread; thread < span.end(); ++thread)
        all[thread] = span.address_of(thread);
    }
    return all;
  }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(RandomSpans, IntervalsAreSets) {
  for (int round = 0; round < 2000; ++round) {
    const Intervals a = intervals(0, 60), b = intervals(0, 60);
    Numbers either, both, only;
    std::ranges::set_union(numbers_in(a), numbers_in(b), std::inserter(either, either.end()));
    std::ranges::set_intersection(numbers_in(a), numbers_in(b), std::inserter(both, both.end()));
    std::ranges::set_difference(numbers_in(a), numbers_in(b), std::inserter(only, only.end()));
    ASSERT_EQ(numbers_in(a | b), either);
    ASSERT_EQ(numbers_in(a & b), both);
    ASSERT_EQ(numbers_in(a - b), only);
  }
}

TEST_F(RandomSpans, LeadFromBytesToThreadsAndBack) {
  for (int round = 0; round < 2000; ++round) {
    const ptx::Spans own = spans();
    const Intervals bytes = intervals(3500, 1500), threads = intervals(0, 120);
    Intervals::List touching, touched, found_threads, found_bytes;
    for (const auto& [thread, address] : addresses_of(own)) {
      if (bytes.has_any(address, address + own.bytes)) touching.push_back({thread, thread + 1});
      if (threads.has_any(thread, thread + 1)) touched.push_back({address, address + own.bytes});
    }
    own.add_threads_that_touch(bytes, found_threads);
    own.add_bytes_of(threads, found_bytes);
    ASSERT_EQ(Intervals(found_threads), Intervals(touching));
    ASSERT_EQ(Intervals(found_bytes), Intervals(touched));
  }
}

TEST_F(RandomSpans, MeetAsTheirThreadsDo) {
  std::set<Meeting> seen;
  for (int round = 0; round < 3000; ++round) {
    const ptx::Spans a = spans(), b = spans();
    const auto of_b = addresses_of(b);
    Meeting expected = Meeting::never;
    for (const auto& [thread, address] : addresses_of(a)) {
      for (const auto& [other, there] : of_b) {
        if (address >= there + b.bytes || there >= address + a.bytes) continue;
        const bool is_one_place = address == there && a.bytes == b.bytes;
        expected = std::max(expected, thread != other ? Meeting::across_threads
                                      : is_one_place  ? Meeting::in_one_place
                                                      : Meeting::in_one_thread);
      }
    }
    ASSERT_EQ(meeting_of(a, b), expected) << round;
    seen.insert(expected);
  }
  EXPECT_EQ(seen.size(), 4U);
}

}  // namespace
}  // namespace lockstep::test

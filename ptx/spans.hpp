// Which thread touches which bytes, in a form that can be asked both ways.
#pragma once

#include <lockstep/ptx/analysis.hpp>
#include <lockstep/ptx/intervals.hpp>

namespace lockstep::ptx {

/// A thread's position in its grid, as one number in which x changes fastest.
inline constexpr std::array<unsigned, 3> position_shifts{0, 32, 52};
inline std::array<std::uint64_t, 3> position_of(std::uint64_t thread) {
  return {thread & UINT32_MAX, (thread >> position_shifts[1]) & 0xfffffU, thread >> position_shifts[2]};
}

/// Consecutive threads whose addresses are evenly spaced.
struct Span {
  std::uint64_t thread, count, address;
  std::int64_t stride;
  bool is_certain;

  [[nodiscard]] std::uint64_t end() const { return thread + count; }
  [[nodiscard]] std::uint64_t address_of(std::uint64_t other) const {
    return address + (other - thread) * stride;
  }
  [[nodiscard]] std::uint64_t lowest() const { return stride < 0 ? address_of(end() - 1) : address; }
  [[nodiscard]] std::uint64_t highest() const { return stride < 0 ? address : address_of(end() - 1); }
  bool operator==(const Span&) const = default;
};

/// Lengthens the last span instead, if the new one goes on in the same way.
void append(std::vector<Span>& to, const Span& span);

/// What one instruction of a launch touches.
class Spans {
 public:
  Spans(std::vector<Span> spans, std::uint64_t size);

  std::vector<Span> list;  ///< by thread
  std::uint64_t bytes;     ///< of one access
  bool repeats = false;    ///< some thread has several addresses
  Intervals threads, certain_threads;
  std::uint64_t begin = UINT64_MAX, end = 0;  ///< all its bytes lie between these

  /// Calls `visit` with the part of each span that has some of these threads. It must not repeat.
  template <class Visit>
  void for_each_of(const Intervals& some, Visit visit) const {
    auto span = list.begin();
    for (const auto& [first, past] : some) {
      span = std::ranges::upper_bound(span, list.end(), first, {}, [](const Span& one) { return one.end(); });
      for (auto one = span; one != list.end() && one->thread < past; ++one) {
        const std::uint64_t from = std::max(first, one->thread);
        visit(Span{from, std::min(past, one->end()) - from, one->address_of(from), one->stride,
                   one->is_certain});
      }
    }
  }
  /// It must not repeat.
  void add_bytes_of(const Intervals& some, Intervals::List& to) const;
  void add_threads_that_touch(const Intervals& touched, Intervals::List& to) const;
  /// Calls `visit` with each span whose bytes may lie between the two, until it returns false.
  bool all_near(std::uint64_t first, std::uint64_t past, const std::function<bool(const Span&)>& visit) const;
  /// How many spans reach over one address, on average. The searches by address take that many times as long.
  [[nodiscard]] double overlap() const;

 private:
  struct Indexed {
    std::uint64_t lowest, reach;  ///< the latter is the highest end so far
    std::uint32_t span;
  };

  std::vector<Indexed> by_address_;
};

/// How the accesses of two instructions meet, from the weakest way to the strongest.
enum class Meeting {
  never,
  in_one_place,   ///< only where one thread has the same address and size in both
  in_one_thread,  ///< likewise, with another address or size
  across_threads,
};

Meeting meeting_of(const Spans& a, const Spans& b);
/// Whether each thread that runs both has one address in both. Neither may repeat.
bool have_the_same_addresses(const Spans& a, const Spans& b);

struct SiteSpans {
  const Site* site;
  std::uint64_t origin;  ///< the pointer that its addresses are offsets from, or 0
  std::shared_ptr<const Spans> spans;
};

/// Of the known accesses of a kernel; nothing if they are too irregular to keep.
std::optional<std::vector<SiteSpans>> spans_of(const Analysis& analysis, std::size_t operation);
/// Likewise, but also nothing if some access is not known.
std::optional<std::vector<SiteSpans>> spans_of(const Launch& launch, Memory& memory);

}  // namespace lockstep::ptx

#include <numeric>

#include <lockstep/ptx/spans.hpp>

namespace lockstep::ptx {
namespace {

/// Whether `next` starts within `last` or right after it, and goes on in the same way. If so, `last` takes it
/// in.
bool absorb(Span& last, const Span& next) {
  if (next.thread < last.thread || next.thread > last.end() || next.is_certain != last.is_certain)
    return false;
  const std::int64_t stride = last.count > 1   ? last.stride
                              : next.count > 1 ? next.stride
                                               : static_cast<std::int64_t>(next.address - last.address);
  if ((next.count > 1 && next.stride != stride) ||
      last.address + (next.thread - last.thread) * stride != next.address)
    return false;
  last.count = std::max(last.end(), next.end()) - last.thread;
  last.stride = last.count > 1 ? stride : 0;
  return true;
}

/// Sorts them by thread, and makes as few of them as it can.
void join(std::vector<Span>& spans) {
  const auto added = std::ranges::is_sorted_until(spans, {}, &Span::thread);
  if (!std::ranges::is_sorted(added, spans.end(), {}, &Span::thread))
    std::ranges::stable_sort(added, spans.end(), {}, &Span::thread);
  std::ranges::inplace_merge(spans, added, {}, &Span::thread);
  std::size_t kept = 0;
  for (const Span one : spans) {
    if (kept == 0 || !absorb(spans[kept - 1], one)) spans[kept++] = one;
  }
  spans.resize(kept);
}

/// Those whose `bytes` bytes meet the interval.
Intervals::Interval threads_at(const Span& span, std::uint64_t bytes, std::uint64_t first,
                               std::uint64_t past) {
  const auto low = static_cast<std::int64_t>(first - span.lowest() - bytes + 1),
             high = static_cast<std::int64_t>(past - span.lowest());
  const std::int64_t stride = std::abs(span.stride), count = static_cast<std::int64_t>(span.count);
  const auto below = [&](std::int64_t limit) {
    return limit <= 0 ? 0 : stride == 0 ? count : std::min((limit + stride - 1) / stride, count);
  };
  return span.stride < 0 ? Intervals::Interval{span.end() - below(high), span.end() - below(low)}
                         : Intervals::Interval{span.thread + below(low), span.thread + below(high)};
}

Meeting meeting_of(const Span& a, std::uint64_t of_a, const Span& b, std::uint64_t of_b) {
  if (a.stride == b.stride && of_a == of_b && std::cmp_greater_equal(std::abs(a.stride), of_a) &&
      a.address == b.address_of(a.thread))
    return a.thread < b.end() && b.thread < a.end() ? Meeting::in_one_place : Meeting::never;
  const auto [begin, end] = threads_at(a, of_a, b.lowest(), b.highest() + of_b);
  Meeting strongest = Meeting::never;
  // With equal strides, all but the first and the last few threads are alike.
  const std::uint64_t few = a.stride == b.stride ? 2 + of_a + of_b : UINT32_MAX;
  for (std::uint64_t thread = begin; thread < end; ++thread) {
    if (thread - begin == few && end - thread > few) thread = end - few;
    const std::uint64_t address = a.address_of(thread);
    const auto [first, past] = threads_at(b, of_b, address, address + of_a);
    if (first >= past) continue;
    if (first != thread || past != thread + 1) return Meeting::across_threads;
    strongest = std::max(strongest, of_a == of_b && address == b.address_of(thread) ? Meeting::in_one_place
                                                                                    : Meeting::in_one_thread);
  }
  return strongest;
}

class SpanCollector final : public Observer {
 public:
  struct Found {
    std::uint64_t bytes = 0, origin = 0;
    std::vector<Span> spans{};
    std::size_t joined = 0;  ///< how many there were when they were last joined
  };

  std::map<const Site*, Found> sites;
  bool has_failed = false, has_unknown = false;

  void see(const Box& box, std::span<const BoxAccess> accesses) override {
    Formula thread;
    for (std::size_t axis = 0; axis < 3; ++axis)
      thread = thread + box.position.at(axis) * (Wide{1} << position_shifts.at(axis));
    // The spans come in the order of their threads, so most join as they come.
    std::array<int, most_variables> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int k) { return thread.factors[k]; });
    for (const BoxAccess& access : accesses) {
      Counts outer = box.counts;
      Span first{static_cast<std::uint64_t>(thread.constant), 1,
                 static_cast<std::uint64_t>(access.address.constant), 0, access.is_certain};
      for (int k = 0; k < most_variables; ++k) {
        const Wide step = access.address.factors[k];
        if (outer[k] == 1 || thread.factors[k] != first.count ||
            (first.count > 1 && step != Wide{first.stride} * first.count))
          continue;
        if (first.count == 1) first.stride = static_cast<std::int64_t>(step);
        first.count *= std::exchange(outer[k], 1);
        k = -1;
      }
      add_all(found(*access.site, access.bytes, access.origin), first, thread, access.address, outer, order);
    }
  }

  void see(const ListedAccess& access) override {
    Found& to = found(*access.site, access.bytes, access.origin);
    for (std::size_t lane = 0; lane < access.threads && !has_failed; ++lane) {
      std::uint64_t thread = 0;
      for (std::size_t axis = 0; axis < 3; ++axis)
        thread |= access.position.at(axis).in_lane(lane) << position_shifts.at(axis);
      add(to, {thread, 1, access.address.in_lane(lane), 0, access.is_certain});
    }
  }

  void see(const UnknownAccess& /*access*/) override { has_unknown = true; }

  std::optional<std::vector<SiteSpans>> take() {
    if (has_failed) return std::nullopt;
    std::vector<SiteSpans> all;
    for (auto& [site, one] : sites)
      all.push_back({site, one.origin, std::make_shared<const Spans>(std::move(one.spans), one.bytes)});
    return all;
  }

 private:
  Found& found(const Site& site, std::uint64_t bytes, std::uint64_t origin) {
    Found& one = sites.try_emplace(&site, Found{bytes, origin}).first->second;
    has_failed = has_failed || one.bytes != bytes;
    return one;
  }

  void add_all(Found& to, Span span, const Formula& thread, const Formula& address, const Counts& counts,
               std::span<const int> order) {
    while (!order.empty() && counts[order.back()] == 1) order = order.first(order.size() - 1);
    if (order.empty()) return add(to, span);
    const int k = order.back();
    for (std::int64_t i = 0; i < counts[k] && !has_failed; ++i) {
      add_all(to, span, thread, address, counts, order.first(order.size() - 1));
      span.thread += static_cast<std::uint64_t>(thread.factors[k]);
      span.address += static_cast<std::uint64_t>(address.factors[k]);
    }
  }

  void add(Found& to, const Span& span) {
    constexpr std::size_t most_spans = 4'000'000, few = 8192;
    append(to.spans, span);
    if (to.spans.size() < few + 2 * to.joined) return;
    join(to.spans);
    count_ += to.spans.size() - std::exchange(to.joined, to.spans.size());
    has_failed = has_failed || count_ > most_spans;
  }

  std::size_t count_ = 0;
};

}  // namespace

void append(std::vector<Span>& to, const Span& span) {
  if (to.empty() || !absorb(to.back(), span)) to.push_back(span);
}

Spans::Spans(std::vector<Span> spans, std::uint64_t size) : list(std::move(spans)), bytes(size) {
  join(list);
  Intervals::List all, certain;
  for (const Span& span : list) {
    repeats = repeats || (!all.empty() && span.thread < all.back().end);
    all.push_back({span.thread, span.end()});
    if (span.is_certain) certain.push_back(all.back());
  }
  threads = Intervals(std::move(all));
  certain_threads = Intervals(std::move(certain));
  for (std::uint32_t i = 0; i < list.size(); ++i)
    by_address_.push_back({list[i].lowest(), list[i].highest() + bytes, i});
  std::ranges::stable_sort(by_address_, {}, &Indexed::lowest);
  for (Indexed& one : by_address_) {
    begin = std::min(begin, one.lowest);
    end = one.reach = std::max(end, one.reach);
  }
}

void Spans::add_bytes_of(const Intervals& some, Intervals::List& to) const {
  for_each_of(some, [&](const Span& span) {
    if (std::cmp_less_equal(std::abs(span.stride), bytes))
      return to.push_back({span.lowest(), span.highest() + bytes});
    for (std::uint64_t thread = span.thread; thread < span.end(); ++thread)
      to.push_back({span.address_of(thread), span.address_of(thread) + bytes});
  });
}

bool Spans::all_near(std::uint64_t first, std::uint64_t past,
                     const std::function<bool(const Span&)>& visit) const {
  for (auto one = std::ranges::upper_bound(by_address_, first, {}, &Indexed::reach);
       one != by_address_.end() && one->lowest < past; ++one) {
    if (!visit(list[one->span])) return false;
  }
  return true;
}

void Spans::add_threads_that_touch(const Intervals& touched, Intervals::List& to) const {
  for (auto one = touched.from(begin); one != touched.end() && one->begin < end; ++one) {
    all_near(one->begin, one->end, [&](const Span& span) {
      const Intervals::Interval some = threads_at(span, bytes, one->begin, one->end);
      if (some.begin < some.end) to.push_back(some);
      return true;
    });
  }
}

double Spans::overlap() const {
  double covered = 0;
  for (const Indexed& one : by_address_) covered += static_cast<double>(one.reach - one.lowest);
  return covered / static_cast<double>(end - begin);
}

Meeting meeting_of(const Spans& a, const Spans& b) {
  constexpr std::int64_t most_tries = 20'000'000;
  Meeting strongest = Meeting::never;
  std::int64_t tries = 0;
  if (a.begin >= b.end || b.begin >= a.end) return strongest;
  const bool is_complete = std::ranges::all_of(a.list, [&](const Span& one) {
    return b.all_near(one.lowest(), one.highest() + a.bytes, [&](const Span& other) {
      strongest = std::max(strongest, meeting_of(one, a.bytes, other, b.bytes));
      return strongest != Meeting::across_threads && ++tries < most_tries;
    });
  });
  return is_complete ? strongest : Meeting::across_threads;
}

bool have_the_same_addresses(const Spans& a, const Spans& b) {
  bool agree = true;
  for (const Span& one : a.list) {
    b.for_each_of({one.thread, one.end()}, [&](const Span& other) {
      agree = agree && other.address == one.address_of(other.thread) &&
              (other.count == 1 || other.stride == one.stride);
    });
  }
  return agree;
}

std::optional<std::vector<SiteSpans>> spans_of(const Analysis& analysis, std::size_t operation) {
  const auto& sizes = analysis.operations()[operation].launch()->sizes;
  const std::array limits = position_of(UINT64_MAX);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (std::uint64_t{sizes.at(axis)} * sizes.at(3 + axis) >= limits.at(axis) / (axis == 0 ? 2 : 1))
      return std::nullopt;
  }
  SpanCollector collector;
  analysis.show(operation, collector);
  return collector.take();
}

std::optional<std::vector<SiteSpans>> spans_of(const Launch& launch, Memory& memory) {
  SpanCollector collector;
  if (launch.why_unknown() || !interpret(launch, memory, {.lists_threads = true}, collector).is_complete ||
      collector.has_unknown)
    return std::nullopt;
  return collector.take();
}

}  // namespace lockstep::ptx

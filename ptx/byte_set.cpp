#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include <lockstep/ptx/byte_set.hpp>

namespace lockstep::ptx {
namespace {

constexpr std::uint64_t word_bits = 64, all_bits = ~std::uint64_t{0};

/// The same bytes with the fewest axes, by rising stride.
Lattice simplest(Lattice lattice) {
  std::ranges::sort(lattice.axes, {}, &Lattice::Axis::stride);
  std::vector<Lattice::Axis> axes;
  for (const auto& [stride, count] : lattice.axes) {
    if (stride == 0 || count == 1) continue;
    if (axes.empty() && stride <= lattice.bytes) {
      lattice.bytes += stride * (count - 1);
    } else if (!axes.empty() && stride % axes.back().stride == 0 &&
               stride / axes.back().stride <= axes.back().count) {
      axes.back().count += stride / axes.back().stride * (count - 1);
    } else {
      axes.push_back({stride, count});
    }
  }
  return {lattice.first, lattice.bytes, std::move(axes)};
}

double rows_of(const Lattice& lattice) {
  double rows = 1;
  for (const Lattice::Axis& axis : lattice.axes) rows *= static_cast<double>(axis.count);
  return rows;
}

std::uint64_t extent_of(const Lattice& lattice) {
  std::uint64_t extent = lattice.bytes;
  for (const Lattice::Axis& axis : lattice.axes) extent += axis.stride * (axis.count - 1);
  return extent;
}

template <class Visit>
void for_each_row(std::uint64_t first, const std::vector<Lattice::Axis>& axes, std::size_t left,
                  const Visit& visit) {
  if (left == 0) return visit(first);
  for (std::uint64_t i = 0; i < axes[left - 1].count; ++i)
    for_each_row(first + i * axes[left - 1].stride, axes, left - 1, visit);
}

/// Calls `visit(index, bits)` for each word of the bitmap that the bytes fall into.
template <class Visit>
void for_each_word(std::uint64_t address, std::uint64_t bytes, Visit visit) {
  for (const std::uint64_t end = address + bytes; address < end;) {
    const std::uint64_t count = std::min(end - address, word_bits - address % word_bits);
    visit(address / word_bits, all_bits >> (word_bits - count) << address % word_bits);
    address += count;
  }
}

}  // namespace

ByteSet::ByteSet(std::uint64_t begin, std::uint64_t end) {
  if (begin >= end) return;
  const std::uint64_t first = begin / word_bits, last = (end - 1) / word_bits;
  const std::uint64_t head = all_bits << begin % word_bits,
                      tail = all_bits >> (word_bits - 1 - (end - 1) % word_bits);
  append({first, first + 1, first == last ? head & tail : head});
  if (first + 1 < last) append({first + 1, last, all_bits});
  if (first < last) append({last, last + 1, tail});
}

ByteSet::ByteSet(Lattice lattice) {
  lattice = simplest(std::move(lattice));
  const ByteSet hull(lattice.first, lattice.first + extent_of(lattice));
  if (lattice.axes.empty()) {
    *this = hull;
    return;
  }
  const Lattice::Axis outer = lattice.axes.back();
  Lattice inner = lattice;
  inner.axes.pop_back();
  // So many copies of the rest fill a whole number of words.
  const std::uint64_t copies = word_bits / std::gcd(outer.stride, word_bits);
  const std::uint64_t period = copies * outer.stride / word_bits;
  constexpr double words_for_a_row = 64;
  if (extent_of(inner) > outer.stride || outer.count < 2 * copies ||
      static_cast<double>(period) > words_for_a_row * rows_of(lattice)) {
    Builder builder;
    for (std::uint64_t i = 0; i < outer.count; ++i, inner.first += outer.stride) builder.add(inner);
    *this = builder.build();
    return;
  }
  Words words(period);
  const std::uint64_t begin = hull.runs_[0].begin;
  inner.axes.push_back({outer.stride, copies});
  for_each_row(inner.first, inner.axes, inner.axes.size(), [&](std::uint64_t row) {
    for_each_word(row, inner.bytes, [&](std::uint64_t index, std::uint64_t bits) {
      words[index - begin < period ? index - begin : index - begin - period] |= bits;
    });
  });
  append(begin, hull.runs_.back().end, std::move(words));
  *this = *this & hull;
}

void ByteSet::append(Run run) {
  const std::uint64_t end = std::min(run.end, run.begin + run.period());
  std::uint64_t index = run.begin;
  while (index < end && run.at(index) == 0) ++index;
  if (index == end) return;
  Run* last = runs_.empty() ? nullptr : &runs_.back();
  if (last != nullptr && last->end == run.begin && last->word == run.word && last->pattern == run.pattern) {
    last->end = run.end;
  } else {
    runs_.push_back(std::move(run));
  }
}

void ByteSet::append(std::uint64_t begin, std::uint64_t end, Words words) {
  if (std::ranges::adjacent_find(words, std::not_equal_to<>()) == words.end())
    return append({begin, end, words[0]});
  std::rotate(words.begin(), words.end() - static_cast<std::ptrdiff_t>(begin % words.size()), words.end());
  append({begin, end, 0, std::make_shared<const Words>(std::move(words))});
}

ByteSet ByteSet::combined(const ByteSet& a, const ByteSet& b,
                          const std::function<std::uint64_t(std::uint64_t, std::uint64_t)>& operation) {
  // It works bit by bit, so three results say all.
  const std::uint64_t of_a = operation(all_bits, 0), of_b = operation(0, all_bits),
                      of_both = operation(all_bits, all_bits);
  const auto apply = [&](std::uint64_t x, std::uint64_t y) {
    return (x & ~y & of_a) | (~x & y & of_b) | (x & y & of_both);
  };
  if (a.empty() || b.empty()) return (a.empty() ? of_b : of_a) != 0 ? (a.empty() ? b : a) : ByteSet();
  // The run or the gap that starts at `at`.
  const auto stretch = [](auto& next, const std::vector<Run>& runs, std::uint64_t at) {
    if (next != runs.end() && next->end <= at) ++next;
    return next == runs.end() ? Run{at, all_bits} : next->begin > at ? Run{at, next->begin} : *next;
  };
  ByteSet result;
  auto next_a = a.runs_.begin(), next_b = b.runs_.begin();
  for (std::uint64_t begin = 0, end = 0; begin != all_bits; begin = end) {
    const Run x = stretch(next_a, a.runs_, begin), y = stretch(next_b, b.runs_, begin);
    end = std::min(x.end, y.end);
    if (!x.pattern || !y.pattern) {
      const auto with = [&](std::uint64_t bits) {
        return x.pattern ? apply(bits, y.word) : apply(x.word, bits);
      };
      const Run& other = x.pattern ? x : y;
      if (!other.pattern || with(0) == with(all_bits)) {
        result.append({begin, end, with(other.word)});
        continue;
      }
      if (with(0) == 0 && with(all_bits) == all_bits) {
        result.append({begin, end, 0, other.pattern});
        continue;
      }
    }
    Words words(std::min(end - begin, std::lcm(x.period(), y.period())));
    const auto words_of = [](const Run& run) { return run.pattern ? run.pattern->data() : &run.word; };
    const std::uint64_t *of_x = words_of(x), *of_y = words_of(y), x_period = x.period(),
                        y_period = y.period();
    for (std::uint64_t i = begin % x_period, k = begin % y_period; std::uint64_t & word : words) {
      word = apply(of_x[i], of_y[k]);
      i = i + 1 == x_period ? 0 : i + 1;
      k = k + 1 == y_period ? 0 : k + 1;
    }
    result.append(begin, end, std::move(words));
  }
  return result;
}

std::uint64_t ByteSet::size() const {
  std::uint64_t size = 0;
  for (const Run& run : runs_) {
    const std::uint64_t length = run.end - run.begin, cycles = length / run.period(),
                        rest = length % run.period();
    for (std::uint64_t i = 0; i < std::min(length, run.period()); ++i)
      size += std::popcount(run.at(run.begin + i)) * (cycles + (i < rest ? 1 : 0));
  }
  return size;
}

std::optional<std::uint64_t> ByteSet::first_from(std::uint64_t address) const {
  const std::uint64_t own = address / word_bits;
  for (auto run = std::ranges::upper_bound(runs_, own, {}, &Run::end); run != runs_.end(); ++run) {
    for (std::uint64_t index = std::max(own, run->begin); index < run->end; ++index) {
      const std::uint64_t bits = run->at(index) & (index == own ? all_bits << address % word_bits : all_bits);
      if (bits != 0) return index * word_bits + std::countr_zero(bits);
    }
  }
  return std::nullopt;
}

std::uint64_t ByteSet::last() const {
  const Run& run = runs_.at(runs_.size() - 1);
  std::uint64_t index = run.end - 1;
  while (run.at(index) == 0) --index;
  return index * word_bits + std::bit_width(run.at(index)) - 1;
}

bool ByteSet::meets(const ByteSet& other) const {
  for (auto a = runs_.begin(), b = other.runs_.begin(); a != runs_.end() && b != other.runs_.end();) {
    const std::uint64_t begin = std::max(a->begin, b->begin);
    const std::uint64_t end = std::min({a->end, b->end, begin + std::lcm(a->period(), b->period())});
    for (std::uint64_t index = begin; index < end; ++index) {
      if ((a->at(index) & b->at(index)) != 0) return true;
    }
    a->end < b->end ? ++a : ++b;
  }
  return false;
}

void ByteSet::Builder::add_long(std::uint64_t address, std::uint64_t bytes) {
  constexpr std::uint64_t most_bytes = 8192;
  if (bytes > most_bytes) return add(ByteSet(address, address + bytes));
  for_each_word(address, bytes, [&](std::uint64_t index, std::uint64_t bits) {
    page(index / page_words)[index % page_words] |= bits;
  });
}

void ByteSet::Builder::add(const Lattice& lattice) {
  constexpr double few_rows = 16;
  const Lattice simple = simplest(lattice);
  if (rows_of(simple) > few_rows) return add(ByteSet(simple));
  for_each_row(simple.first, simple.axes, simple.axes.size(),
               [&](std::uint64_t row) { add(row, simple.bytes); });
}

void ByteSet::Builder::add(ByteSet set) {
  for (ByteSet& other : unions_) {
    if (other.empty()) return std::swap(other, set);
    set |= std::exchange(other, {});
  }
  unions_.push_back(std::move(set));
}

ByteSet ByteSet::Builder::build() const {
  std::map<std::uint64_t, const Page*> in_order;
  for (const auto& [number, words] : pages_) in_order[number * page_words] = &words;
  ByteSet set;
  for (const auto& [begin, words] : in_order) {
    const auto is_set = [](std::uint64_t word) { return word != 0; };
    const auto* first = std::ranges::find_if(*words, is_set);
    const auto* end = std::find_if(words->rbegin(), words->rend(), is_set).base();
    set.append(begin + (first - words->begin()), begin + (end - words->begin()), {first, end});
  }
  for (const ByteSet& other : unions_) set |= other;
  return set;
}

}  // namespace lockstep::ptx

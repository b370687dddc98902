#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

namespace lockstep::ptx {

/// `bytes` bytes at `first` plus any sum of one multiple of each stride, from 0 to `count - 1` times it.
struct Lattice {
  struct Axis {
    std::uint64_t stride, count;
  };

  std::uint64_t first = 0, bytes = 0;
  std::vector<Axis> axes{};
};

/// A set of addresses, as a bitmap of which runs that repeat are stored once. So the rows or the fields that
/// a grid touches take the space of a few rows, and no set takes more than a plain bitmap.
class ByteSet {
 public:
  class Builder;

  ByteSet() = default;
  /// From `begin` up to `end`.
  ByteSet(std::uint64_t begin, std::uint64_t end);
  explicit ByteSet(Lattice lattice);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] std::uint64_t size() const;
  /// The lowest that is not below `address`.
  [[nodiscard]] std::optional<std::uint64_t> first_from(std::uint64_t address) const;
  // Of a set that is not empty.
  [[nodiscard]] std::uint64_t first() const { return first_from(0).value(); }
  [[nodiscard]] std::uint64_t last() const;

  [[nodiscard]] bool has_any(std::uint64_t begin, std::uint64_t end) const {
    return first_from(begin).value_or(end) < end;
  }
  [[nodiscard]] bool meets(const ByteSet& other) const;

  friend ByteSet operator|(const ByteSet& a, const ByteSet& b) { return combined(a, b, std::bit_or<>()); }
  friend ByteSet operator&(const ByteSet& a, const ByteSet& b) { return combined(a, b, std::bit_and<>()); }
  friend ByteSet operator-(const ByteSet& a, const ByteSet& b) {
    return combined(a, b, [](std::uint64_t x, std::uint64_t y) { return x & ~y; });
  }
  ByteSet& operator|=(const ByteSet& other) { return *this = *this | other; }
  bool operator==(const ByteSet& other) const { return (*this - other).empty() && (other - *this).empty(); }

 private:
  using Words = std::vector<std::uint64_t>;

  /// The words of the bitmap from `begin` up to `end`, of which at least one is not 0.
  struct Run {
    std::uint64_t begin = 0, end = 0;
    std::uint64_t word = 0;                  ///< each of them, unless there is a pattern
    std::shared_ptr<const Words> pattern{};  ///< word i is at i modulo its size

    [[nodiscard]] std::uint64_t period() const { return pattern ? pattern->size() : 1; }
    [[nodiscard]] std::uint64_t at(std::uint64_t index) const {
      return pattern ? (*pattern)[index % period()] : word;
    }
  };

  /// `operation` takes two words, and must give 0 for two zeros.
  static ByteSet combined(const ByteSet& a, const ByteSet& b,
                          const std::function<std::uint64_t(std::uint64_t, std::uint64_t)>& operation);
  /// Leaves out a run of zeros.
  void append(Run run);
  /// `words` are those from `begin` on, and repeat up to `end`.
  void append(std::uint64_t begin, std::uint64_t end, Words words);

  std::vector<Run> runs_;
};

/// The union of many sets and single accesses, in any order.
class ByteSet::Builder {
 public:
  void add(std::uint64_t address, std::uint64_t bytes) {
    const std::uint64_t bit = address % 64;
    if (bytes == 0 || bit + bytes > 64) return add_long(address, bytes);
    page(address / 64 / page_words)[address / 64 % page_words] |= ~std::uint64_t{0} >> (64 - bytes) << bit;
  }
  void add(const Lattice& lattice);
  void add(ByteSet set);

  [[nodiscard]] ByteSet build() const;

 private:
  static constexpr std::uint64_t page_words = 512;
  using Page = std::array<std::uint64_t, page_words>;

  void add_long(std::uint64_t address, std::uint64_t bytes);
  Page& page(std::uint64_t number) {
    if (recent_.empty()) recent_.resize(recent_pages);
    auto& [known, found] = recent_[number % recent_pages];
    if (found == nullptr || known != number) std::tie(known, found) = std::pair(number, &pages_[number]);
    return *found;
  }

  static constexpr std::size_t recent_pages = 1024;
  std::unordered_map<std::uint64_t, Page> pages_;
  std::vector<std::pair<std::uint64_t, Page*>> recent_;
  std::vector<ByteSet> unions_;  ///< of 1, 2, 4 ... sets, so that each is joined only a few times
};

}  // namespace lockstep::ptx

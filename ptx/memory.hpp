#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>

#include <lockstep/ptx/byte_set.hpp>
#include <lockstep/ptx/kernel.hpp>

namespace lockstep::ptx {

/// A variable whose address is not known is given one from here on.
inline constexpr std::uint64_t first_made_up_variable = std::uint64_t{1} << 58U;

/// An allocation, or a variable of a module.
struct Allocation {
  std::uint64_t start = 0, bytes = 0;
  std::string name{};  ///< "'u'", "allocation 3 (8 MB)"
  /// Copies some of its bytes, from an offset on, as they are before the steps. It is empty if they are not
  /// known, or the host may change them at any time. It may be called on any thread.
  std::function<void(std::uint64_t offset, std::span<std::byte> to)> read{};
  bool is_blank = false;     ///< nothing has written it before the steps
  bool has_margins = false;  ///< so no other array lies right beside it
  bool is_a_part = false;    ///< of memory whose ends are not known
  bool is_shared_with_host = false;

  [[nodiscard]] std::uint64_t end() const { return start + bytes; }
  [[nodiscard]] ByteSet all() const { return {start, end()}; }
};

/// The allocations that kernels may touch. Any thread may use it.
class Memory {
 public:
  using Finder = std::function<std::optional<Allocation>(std::uint64_t address)>;

  /// `find` is asked for the addresses that are in none of the allocations so far. Without it, there are no
  /// others.
  explicit Memory(Finder find = nullptr) : find_(std::move(find)) {}

  /// Does nothing if it overlaps one that is there.
  void add(Allocation allocation);
  /// Gives part of an allocation a name of its own, for messages.
  void label(std::uint64_t start, std::uint64_t bytes, std::string name);
  /// Of the allocation at this address.
  void mark_blank(std::uint64_t address) { allocations_.upper_bound(address)->second.is_blank = true; }
  /// Adds the variables of the launch, and makes up the addresses that it lacks.
  void add_variables(Launch& launch);

  /// Whether it has all allocations.
  [[nodiscard]] bool is_complete() const { return !find_; }
  /// The bytes that nothing has written before the steps.
  [[nodiscard]] ByteSet blank() const;

  /// Null if there is none. The result lasts as long as this object.
  [[nodiscard]] const Allocation* at(std::uint64_t address);
  /// The start and the end of all that may form one array with it, as the pieces of virtual memory do.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> mapping_of(const Allocation& allocation);
  /// Those that hold some byte of the set, by address.
  [[nodiscard]] std::vector<const Allocation*> holding(const ByteSet& bytes);
  /// Its own name, or the labels that it holds.
  [[nodiscard]] std::string name_of(const Allocation& allocation) const;
  /// "byte 12 of 'u'"
  [[nodiscard]] std::string describe(std::uint64_t address);

  struct Page {
    std::uint64_t start = 0;
    std::vector<std::byte> bytes{};
  };

  /// The contents round an address; null if they are not known.
  [[nodiscard]] const Page* page_at(std::uint64_t address);

 private:
  [[nodiscard]] const Allocation* known_at(std::uint64_t address) const;

  Finder find_;
  std::recursive_mutex mutex_;
  std::map<std::uint64_t, Allocation> allocations_;  ///< by their ends
  std::vector<Allocation> labels_;
  std::map<std::uint64_t, Page> pages_;
  std::map<std::string, std::uint64_t> made_up_;
};

}  // namespace lockstep::ptx

#pragma once

#include <set>

#include <lockstep/ptx/threads/interpreter.hpp>

namespace lockstep::ptx {

/// A `T` for reads, for writes and for atomics.
template <class T>
struct ByMode {
  T& operator[](Mode mode) { return values[static_cast<std::size_t>(mode)]; }
  const T& operator[](Mode mode) const { return values[static_cast<std::size_t>(mode)]; }

  std::array<T, 3> values{};
};

inline constexpr std::array modes{Mode::read, Mode::write, Mode::atomic};

/// The memory that one operation touches.
struct Accesses {
  struct Bytes {
    ByteSet possible{};
    ByteSet certain{};  ///< whatever the data
  };

  /// The lowest and the highest address that are certain to be reached from one pointer.
  struct Reach {
    std::uint64_t lowest = UINT64_MAX, highest = 0;
  };

  /// Of a copy or a fill. Either may have no bytes.
  static Accesses of_transfer(const Lattice& from, const Lattice& to);
  /// Nothing if the effort lists threads, and that would take too long.
  static std::optional<Accesses> of(const Launch& launch, Memory& memory, const Effort& effort);

  ByMode<Bytes> known{};
  Bytes inputs{};  ///< the known reads and atomics that no write of the same thread is sure to precede
  std::set<UnknownAccess> unknown{};
  std::optional<std::string> why_unread{};  ///< if its code says nothing, and so it may touch anything
  /// The known bytes, and for an unknown offset from a pointer, the allocation that this points into.
  ByMode<ByteSet> likely{};
  /// All that it may touch. The pointer may also be the end of the allocation before, and allocations may be
  /// the pieces of one mapping.
  ByMode<ByteSet> bounds{};
  ByMode<ByteSet> unknown_bounds{};  ///< the part of those that the unknown accesses give
  bool is_unbounded = false;         ///< it has an access that may be anywhere
  bool has_inner_pointers = false;   ///< some such offset is from elsewhere than the start of an allocation

  ByteSet contested{};  ///< is changed, and may be touched by more than one thread
  ByteSet tables{};     ///< on whose values the rest depends
  ByMode<std::map<std::uint64_t, Reach>> reaches{};  ///< by the pointer
  std::map<std::uint64_t, Scalar> stored_types{};    ///< likewise; `opaque` unless all are of one float type

  Effort effort{};  ///< that gives them again
  RunOutcome outcome{};
  bool gave_up_on_tables = false;  ///< following their values would have taken too long

  /// Whether the addresses of each thread are known.
  [[nodiscard]] bool are_known() const { return unknown.empty() && !why_unread; }
  [[nodiscard]] ByteSet may_change() const { return bounds[Mode::write] | bounds[Mode::atomic]; }
  /// If they are not: "the address of a write at heat.cu:12 depends on shared memory".
  [[nodiscard]] std::string why_unknown() const;
  [[nodiscard]] std::string why_unknown(const UnknownAccess& access) const;
};

/// "a read at heat.cu:12"
std::string describe(const Site& site);

}  // namespace lockstep::ptx

// Runs a kernel's `Program` for all the threads of a launch.
#pragma once

#include <lockstep/ptx/memory.hpp>
#include <lockstep/ptx/threads/group.hpp>

namespace lockstep::ptx {

/// An access of each thread of a list.
struct ListedAccess {
  const Site* site;
  bool is_certain;
  std::uint64_t bytes, origin;
  const Value& address;                  ///< a constant, or listed
  const std::array<Value, 3>& position;  ///< likewise
  std::size_t threads;
};

/// An access whose address is not known.
struct UnknownAccess {
  const Site* site;
  Cause cause;
  std::uint64_t origin;  ///< the pointer that it is an offset from, or 0
  auto operator<=>(const UnknownAccess&) const =
      default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 errs
};

/// Is told every access of a launch that may touch global memory. One that is *certain* happens whatever the
/// data.
class Observer {
 public:
  virtual ~Observer() = default;
  /// In the order in which each thread makes them. Most often they are all that those threads make.
  virtual void see(const Box& box, std::span<const BoxAccess> accesses) = 0;
  virtual void see(const ListedAccess& access) = 0;
  virtual void see(const UnknownAccess& /*access*/) {}
  /// The run has taken the values of these bytes as constant.
  virtual void see_table(const Value& /*address*/, std::uint64_t /*bytes*/) {}
};

/// Takes a box for the list of its threads.
class ThreadObserver : public Observer {
 public:
  using Observer::see;
  void see(const Box& box, std::span<const BoxAccess> accesses) final;

 protected:
  /// Those that it does not want are not listed.
  [[nodiscard]] virtual bool wants(const Site& /*site*/, const Lattice& /*bytes*/) { return true; }
};

/// Which memory holds the same values throughout the steps.
struct Tables {
  ByteSet written{};
  bool has_unknown_writer = false;  ///< so only constant memory counts
};

struct Effort {
  /// Without it, what has no closed form is unknown, and so is all that is left once it has run for long.
  bool lists_threads = false;
  std::shared_ptr<const Tables> tables{};  ///< without them, every value in memory is unknown
};

struct RunOutcome {
  bool is_complete = true;  ///< otherwise it would take too long, and the observer has not seen all
  bool lacked_effort = false;
  bool lacked_tables = false;
};

/// The launch must have no `why_unknown`, and the memory must have its variables.
RunOutcome interpret(const Launch& launch, Memory& memory, const Effort& effort, Observer& observer);

/// The bytes of all the threads.
Lattice lattice_of(const Formula& address, std::uint64_t bytes, const Counts& counts);

}  // namespace lockstep::ptx

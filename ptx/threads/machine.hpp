// What the files of `interpret` share.
#pragma once

#include <lockstep/ptx/threads/interpreter.hpp>

namespace lockstep::ptx {

/// Runs groups of threads. A statement that has no one result for a group divides it, and is then run again
/// for each part.
class Machine {
 public:
  Machine(const Launch& launch, Memory& memory, const Effort& effort, Observer& observer)
      : launch_(launch),
        program_(launch.kernel->program),
        memory_(memory),
        effort_(effort),
        observer_(observer) {}

  RunOutcome run();

 private:
  using Kind = Statement::Kind;

  // machine_groups.cpp
  /// With all the parts that it is divided into.
  void run_to_end(Group first);
  [[nodiscard]] bool allows(const Group& group, const Division& division) const;
  [[nodiscard]] static bool takes_a_list(const Group& group, const Division& division);
  void divide(Group group, const Division& division, std::vector<Group>& parts);
  void run_as_lists(Group group);
  void report(Group& group);
  /// From then on it divides no group, and follows no loop pass by pass.
  [[nodiscard]] bool is_tired() const;

  // machine_control.cpp
  /// Until it has ended, or must be divided.
  std::optional<Division> advance(Group& group);
  std::optional<Division> run_block(Group& group, Path path);
  /// The result, if it has one. A selection by an unknown predicate leaves the other value in `alternative`.
  Value evaluate(const Statement& statement, Group& group, Path& path, Algebra& algebra,
                 std::optional<Value>& alternative);
  /// Without a division, and so as if no formula were known.
  Value evaluate_vaguely(const Statement& statement, Group& group, Path& path);
  void follow_branch(Group& group, Path path, std::optional<bool> is_taken);
  void go_to(Group& group, Path path, int target);
  void repeat_loop(Group& group);
  [[nodiscard]] bool is_in_loop(int block, int latch) const;

  // machine_memory.cpp
  Value load(const Statement& statement, const Value& address, const Path& path, Algebra& algebra);
  Value load_own(Statement::Type type, const Value& address, const Path& path, Algebra& algebra);
  Value load_bytes(const Statement& statement, const Value& address, Window window);
  void store(const Statement& statement, const Value& address, const Value& value, Path& path,
             Algebra& algebra);
  void touch(const Site& site, const Value& address, const Value& bytes, Group& group, Algebra& algebra);
  /// Nothing if the address is unknown, and has no origin.
  static std::optional<Window> window_for(const Value& address, Algebra& algebra);

  const Launch& launch_;
  const Program& program_;
  Memory& memory_;
  const Effort& effort_;
  Observer& observer_;
  RunOutcome outcome_;
  double work_ = 0, most_work_ = 0;  ///< in about nanoseconds
  std::unordered_map<std::uint64_t, bool> is_pointer_;

  /// Of memory, as far as a table may be read from it.
  struct TablePage {
    const Memory::Page* contents = nullptr;
    bool is_partly_written = false;
  };

  std::map<std::uint64_t, TablePage> pages_;  ///< by their ends
  const TablePage* page_at(std::uint64_t address);
};

}  // namespace lockstep::ptx

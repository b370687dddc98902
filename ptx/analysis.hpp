// What the operations of some steps touch.
#pragma once

#include <lockstep/core/plan.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/ptx/accesses.hpp>

namespace lockstep::ptx {

/// A copy or a fill. An end has no bytes if no kernel can reach it.
struct Transfer {
  Lattice from{}, to{};
  std::optional<std::uint32_t> pattern{};  ///< of a fill: four bytes that it repeats
  bool is_from_host = false, is_to_host = false;
};

inline std::uint32_t pattern_of(std::uint64_t value, std::uint64_t bytes) {
  const std::uint64_t mask = (std::uint64_t{1} << (8 * bytes)) - 1;
  return static_cast<std::uint32_t>((value & mask) * (UINT32_MAX / mask));
}

struct Operation {
  std::string name;
  std::variant<std::monostate, Launch, Transfer> what{};  ///< the first only orders others
  std::vector<int> after{};                               ///< the earlier operations that it waits for

  [[nodiscard]] const Launch* launch() const { return std::get_if<Launch>(&what); }
  /// Equal for two operations if they have the same accesses.
  [[nodiscard]] std::string key() const;
  /// " through its argument 2", or nothing if none points into the allocation.
  [[nodiscard]] std::string through(const Allocation& allocation) const;
};

/// Nothing else may write their memory in between.
struct Steps {
  struct Step {
    std::int64_t number;     ///< from 1
    std::size_t first, end;  ///< of its operations
  };

  std::shared_ptr<Memory> memory = std::make_shared<Memory>();
  std::vector<Operation> operations{};
  std::vector<Step> steps{};

  /// Adds a step that starts when the one before has ended. Its edges count from its own first operation.
  void add(std::int64_t number, std::vector<Operation> step);
  [[nodiscard]] const Step& step_of(std::size_t operation) const;
};

class Analysis {
 public:
  enum class Values {
    of_arguments,  ///< the result holds whatever the memory contains
    of_tables,     ///< it may also depend on memory that none of the steps writes
  };

  /// Inside a user's program, give it one thread: `Embedded` holds up the CUDA calls of all others.
  Analysis(Steps steps, Values values, int threads = cpu_threads());

  [[nodiscard]] const Steps& steps() const { return steps_; }
  [[nodiscard]] const std::vector<Operation>& operations() const { return steps_.operations; }
  [[nodiscard]] Memory& memory() const { return *steps_.memory; }
  /// Operations with one key share an object.
  [[nodiscard]] const Accesses& of(std::size_t operation) const { return accesses_[numbers_[operation]]; }
  [[nodiscard]] const ByteSet& changed_by(std::size_t operation) const {
    return changed_[numbers_[operation]];
  }
  /// The first operation of each key.
  [[nodiscard]] const std::vector<std::size_t>& distinct() const { return firsts_; }

  /// Shows the accesses of a kernel again.
  void show(std::size_t operation, Observer& observer) const;
  /// An instruction of the operation that touches this byte in this mode; null for a transfer.
  [[nodiscard]] const Site* site_at(std::size_t operation, Mode mode, std::uint64_t address) const;

  /// Whether the operation must keep its place among all others.
  [[nodiscard]] bool is_a_barrier(std::size_t operation) const;
  /// Whether the order of two operations may matter.
  [[nodiscard]] bool conflict(std::size_t a, std::size_t b) const;

  /// For the operations from `first` up to `end`, counted from 0: the fewest edges that keep the order of
  /// every two that may conflict. It never orders two that the given edges leave unordered. With `lanes`, at
  /// most so many are side by side where that allows.
  [[nodiscard]] Edges dependencies(std::size_t first, std::size_t end, std::size_t lanes = SIZE_MAX) const;

 private:
  void use_tables(int threads);
  [[nodiscard]] Accesses derive(std::size_t number, const Effort& effort, const Accesses* fallback) const;

  Steps steps_;
  std::vector<std::size_t> numbers_, firsts_;
  std::vector<Accesses> accesses_;
  std::vector<ByteSet> changed_;
};

}  // namespace lockstep::ptx

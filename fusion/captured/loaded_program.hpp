#pragma once

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/recipe.hpp>

namespace lockstep::captured {

/// The operations of one period, with the arguments that they have there.
struct Pass {
  std::vector<Op> ops{};
  std::vector<ptx::Operation> code{};
};

using Passes = std::span<const Pass* const>;

/// A program with its tables on the GPU.
class LoadedProgram {
 public:
  explicit LoadedProgram(std::shared_ptr<const Program> program);

  [[nodiscard]] const Program& program() const { return *program_; }
  /// About so many fill a graph.
  [[nodiscard]] std::int64_t passes_of_a_batch() const;
  /// It leaves all memory as the operations would. Each call of the host's is a segment of its own.
  [[nodiscard]] Plan plan_for(Passes passes) const;

 private:
  struct Loaded {
    const void* entry;
    Range tables;
    std::array<Range, 2> copy_lists;
    Range spare;
  };

  void add_launches(const Part& part, Passes passes, bool is_last, std::vector<Op>& to) const;
  [[nodiscard]] Op launch_of(const FusedKernel& kernel, Passes passes, bool keeps_all,
                             std::size_t lists) const;

  std::shared_ptr<const Program> program_;
  std::map<const FusedKernel*, Loaded> kernels_;
  std::map<const ScratchCopy*, Range> copies_;
};

/// What `make` returns; or nothing, and a `reason`, if there is no room for its copies of the program's
/// arrays.
template <class Make>
auto if_there_is_room(Make make, std::optional<std::string>& reason) -> std::optional<decltype(make())> try {
  return make();
} catch (const DeviceError&) {
  throw;
} catch (const EnvironmentError& error) {
  reason = error.what();
  return std::nullopt;
}

}  // namespace lockstep::captured

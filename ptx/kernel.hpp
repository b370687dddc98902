#pragma once

#include <memory>
#include <mutex>

#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/module.hpp>
#include <lockstep/ptx/threads/program.hpp>

namespace lockstep::ptx {

/// What the code of a kernel says, whatever its arguments.
struct Kernel {
  /// The code of a kernel of the module, or why that cannot be understood.
  static std::shared_ptr<const Kernel> read(const std::shared_ptr<const Module>& module,
                                            const std::string& symbol);
  /// One that has no code, for this reason.
  static std::shared_ptr<const Kernel> unknown(std::string reason);

  /// If it is not empty, the rest is: "it has no PTX".
  std::string why_unknown{};
  std::vector<Parameter> parameters{};
  /// For each byte of each parameter, whether the accesses may depend on it.
  std::vector<std::vector<bool>> steers{};
  Program program{};
  /// Where its code is. The module is null if several kernels have its name, and compute other things.
  std::shared_ptr<const Module> module{};
  std::string symbol{};
  std::size_t fingerprint = 0;  ///< of its instructions, without their names

  [[nodiscard]] bool is_known() const { return why_unknown.empty(); }
  /// Whether the two use the same arguments, and have the same accesses.
  [[nodiscard]] bool is_like(const Kernel& other) const;
};

inline constexpr const char* lacks_ptx = "it has no PTX for this GPU";
/// A `why_unknown`, followed by what to change if that is `lacks_ptx`.
std::string with_remedy(const std::string& reason);

/// One launch of a kernel.
struct Launch {
  std::shared_ptr<const Kernel> kernel;
  /// Of the grid, a block and a cluster, each along x, y and z. Those of a cluster are 0 unless the launch
  /// names them.
  std::array<std::uint32_t, 9> sizes{1, 1, 1, 1, 1, 1};
  std::vector<std::string> arguments{};
  /// The address of each of `Program::variables`, where it is known.
  std::vector<std::uint64_t> variables{};
  /// For each argument, which bytes may have any value. It may be empty.
  std::vector<std::vector<bool>> varies{};
  std::uint32_t shared_bytes = 0;  ///< that the launch asks for
  bool groups_blocks = false;      ///< in clusters, or by a cooperative launch

  /// Equal for two launches if they have the same accesses, given the same memory.
  [[nodiscard]] std::string key() const;
  /// Why its accesses cannot be derived, if they cannot.
  [[nodiscard]] std::optional<std::string> why_unknown() const;
  /// How many words of the arguments come before the first that points from `begin` up to `end`.
  [[nodiscard]] std::size_t first_pointer_into(std::uint64_t begin, std::uint64_t end) const;
  /// The index of the block that has the thread at this position in the whole grid.
  [[nodiscard]] std::uint64_t block_at(std::uint64_t x, std::uint64_t y, std::uint64_t z) const {
    return (z / sizes[5] * sizes[1] + y / sizes[4]) * sizes[0] + x / sizes[3];
  }
};

}  // namespace lockstep::ptx

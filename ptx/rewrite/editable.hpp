// A kernel as a block of PTX that can stand inside another kernel, and computes the same bits there.
#pragma once

#include <lockstep/ptx/kernel.hpp>
#include <lockstep/ptx/rewrite/body.hpp>

namespace lockstep::ptx {

/// ptxas and nvdisasm.
struct Toolkit {
  /// The cubin of a module that lacks its first three directives, with source lines, and with one more
  /// option.
  std::function<std::string(const std::string& ptx, const std::string& option)> assemble;
  std::function<std::string(const std::string& cubin)> disassemble;
};

struct Editable {
  /// What the code round the block declares for it. The first is an array of dynamic shared memory.
  static constexpr const char* shared_memory = "ls_shared";
  static constexpr const char* zero = "%ls_zero";            ///< 32 bits, which ptxas must not know to be 0
  static constexpr const char* arguments = "%ls_arguments";  ///< see `Arguments::in_memory`
  /// It starts the names of the math library's functions and tables, which use nothing but their arguments.
  static constexpr const char* compilers_own = "ls_math_";
  /// Of the thread in the whole grid, and for `Specialization::has_own_blocks`, in its block and of its
  /// block.
  static constexpr std::array position{"%ls_x", "%ls_y", "%ls_z"},
      thread{"%ls_thread_x", "%ls_thread_y", "%ls_thread_z"},
      block{"%ls_block_x", "%ls_block_y", "%ls_block_z"};
  static std::string input_name(std::size_t index) { return fmt::format("%ls_in{}", index); }

  /// A value from an argument, or the address of a variable. The block finds it in a register.
  struct Input {
    bool is_variable = false;
    std::size_t number = 0;  ///< of the parameter, or in `Program::variables`
    std::size_t offset = 0, bytes = 8;
    std::string type = "u64";  ///< of the load
    int register_bits = 64;

    [[nodiscard]] std::string_view bytes_in(const Launch& launch) const;
    [[nodiscard]] bool varies_in(const Launch& launch) const;
    /// Whether the accesses may depend on it.
    [[nodiscard]] bool steers(const Launch& launch) const {
      return is_variable || launch.kernel->steers[number][offset];
    }
    /// Whether it is an integer on which the accesses depend, and no pointer.
    [[nodiscard]] bool is_a_size_in(const Launch& launch) const;
    /// As its register holds it.
    [[nodiscard]] std::uint64_t value_in(const Launch& launch) const;
    bool operator==(const Input&) const = default;
  };

  enum class Arguments {
    in_registers,  ///< as `inputs`
    in_memory,     ///< its only parameter is still loaded, from the address in `arguments`
  };

  /// Throws `NotSupported` with the reason: "it reads %clock". With an empty toolkit, the rounding is not
  /// pinned.
  Editable(const Kernel& kernel, const Toolkit& toolkit, Arguments form = Arguments::in_registers);

  Body body;
  std::vector<Input> inputs;
  /// The functions and tables that it needs, each after those that it uses. Equal texts have equal names.
  std::vector<std::string> definitions;
  std::string hash;                 ///< of all its code
  std::uint64_t shared_bytes = 0;   ///< static; the dynamic part follows
  bool cooperates = false;          ///< its threads work together, so it needs blocks of its own shape
  bool reads_its_position = false;  ///< or the size of its block or its grid
  bool may_skip_a_barrier = false;  ///< some threads may end while others wait, so nothing may follow it
  bool may_not_end = false;         ///< on other values
};

/// Whether it is a barrier or a collective instruction of a warp, or has to do with shared memory.
bool works_together(const Instruction& one);

/// What is known of the threads that will run a copy of the block.
struct Specialization {
  std::array<std::uint32_t, 6> sizes{};  ///< as in `Launch`
  bool has_own_blocks = false;
  std::uint64_t shared_offset = 0;
  std::map<std::size_t, std::uint64_t> constants{};  ///< by input
  /// The instructions that every one of them runs, and that none does.
  std::set<int> always{}, never{};
};

Body specialize(const Editable& kernel, const Specialization& known);

// The passes of `specialize`.
void remove_untaken_branches(Body& body, const std::set<int>& always, const std::set<int>& never);
/// Writes an index of block and thread in terms of the position, and divides by constants without a division.
void simplify_integers(Body& body, const Specialization& known);

}  // namespace lockstep::ptx

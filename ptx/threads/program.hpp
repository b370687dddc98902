// The part of a kernel that decides which memory it touches, in a few simple statements.
#pragma once

#include <array>

#include <lockstep/core/element_type.hpp>
#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

/// The top four bits of an address. Real memory has 0, and the rest are made up for the other state spaces.
enum class Window : std::uint64_t {
  memory,
  arguments,
  own,      ///< a thread's local memory, and the parameters of its calls
  ignored,  ///< shared memory, and the tables of the compiler and the driver
};

inline constexpr unsigned window_shift = 60;
/// Between the made-up addresses of two variables. Each lies amid its share, as a pointer may be a little
/// before it.
inline constexpr std::uint64_t variable_spacing = std::uint64_t{1} << 40U;

inline constexpr std::uint64_t made_up_address(Window window, std::uint64_t variable) {
  return (static_cast<std::uint64_t>(window) << window_shift) + variable * variable_spacing +
         variable_spacing / 2;
}

inline constexpr Window window_of(std::uint64_t address) {
  return static_cast<Window>(address >> window_shift);
}

/// Why a value is not known.
enum class Cause : std::uint8_t {
  instruction,
  data,
  floating_point,
  shared_memory,
  other_thread,
  local_memory,
  branches,  ///< on data, which give it too many values
  effort,    ///< following it would take too long
  call,
  texture,
  argument,  ///< that changes from step to step
};

/// "a value that the steps write"
const char* text_of(Cause cause);

enum class Mode : std::uint8_t { read, write, atomic };

/// An instruction that may touch global memory.
struct Site {
  Mode mode = Mode::read;
  Scalar type = Scalar::opaque;
  bool is_optional = false;  ///< it may touch less than all its bytes
  std::string line{};
  int instruction = -1;  ///< its index in the kernel; -1 if it lies in a function that the kernel calls
  bool steers = false;   ///< it loads a value on which some access depends
};

struct Statement {
  enum class Kind : std::uint8_t {
    // Of two integers. `convert` takes only the first, and extends it to 64 bits.
    add,
    subtract,
    multiply,
    multiply_high,
    divide,
    remainder,
    minimum,
    maximum,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    less,
    equal,
    convert,
    count_ones,
    leading_zeros,
    truncate,  ///< the float that has the bits of the first, to a signed integer of 32 bits

    move,
    select,    ///< the first if the third is 1, or else the second
    forget,    ///< the result is unknown, for `cause`; it points into the window of its constant, if that is
               ///< set
    position,  ///< of the thread in the whole grid, along axis `index`
    size,      ///< `Launch::sizes[index]`
    variable,  ///< the address of `Program::variables[index]`
    load,      ///< gives the value at an address; `index` is its first site, or -1
    store,     ///< keeps the second at the first, if that lies in the thread's own memory
    touch,     ///< site `index` accesses as many bytes as the second says, at the first
    branch,    ///< to statement `index`, if the first is 1
    jump,
    exit,
    trap,
  };

  /// A register, or else a constant.
  struct Source {
    int slot = -1;
    std::uint64_t constant = 0;
    bool operator==(const Source&) const = default;
  };

  /// A predicate has one bit.
  struct Type {
    std::uint8_t bits = 64;
    bool is_signed = false;
    bool operator==(const Type&) const = default;
  };

  Kind kind = Kind::move;
  Type type{};
  int to = -1;
  std::array<Source, 3> from{};
  int index = 0;
  Cause cause = Cause::instruction;
  Space space = Space::generic;
  std::vector<int> last_uses{};  ///< the registers that nothing reads after it
  bool operator==(const Statement&) const = default;
};

struct Block {
  static constexpr int nowhere = -1;

  std::vector<Statement> statements{};  ///< of which the last may be a branch
  int next = nowhere, if_taken = nowhere;
  std::vector<bool> is_live{};  ///< for each register, at its start
  /// The blocks of a loop are consecutive. The last is its *latch*, which has no statement, and is the only
  /// one that leads back to the first. This is the latch of the innermost loop that holds the block, other
  /// than the block itself.
  int latch = nowhere;
  bool is_latch = false;
  bool is_exit = false;  ///< any other that leads nowhere ends in a trap
  bool operator==(const Block&) const = default;
};

struct Program {
  std::vector<Block> blocks{};  ///< every edge but a latch's leads to a later one
  int registers = 0;
  std::vector<Site> sites{};
  std::vector<Variable> variables{};  ///< of the module, as far as the kernel uses them
  bool synchronizes = false;          ///< it has a fence, a lock or a barrier that reaches beyond a block
  bool has_ordered_atomics = false;   ///< whose result or effect depends on their order
  bool uses_atomic_results = false;
  bool has_side_effects = false;  ///< it prints, or steers a graph
};

}  // namespace lockstep::ptx

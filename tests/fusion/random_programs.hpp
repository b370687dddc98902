// Seeded random CUDA programs, as a user might write them. Making one needs no GPU and no compiler.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <variant>
#include <vector>

namespace lockstep::test {

/// A program without races, whose values stay finite. Its state does not damp differences, so one wrong
/// rounding in an early step still shows after the last.
struct RandomProgram {
  static constexpr int step_count = 41;
  static constexpr const char* constants_symbol = "weights";

  struct Allocation {
    std::string name;
    std::vector<std::byte> start;
  };
  /// The address of one of `arrays`.
  struct Pointer {
    std::size_t array;
  };
  using Argument = std::variant<Pointer, int, float, double>;

  struct Launch {
    std::string kernel;
    std::array<unsigned, 3> grid{1, 1, 1}, block{1, 1, 1};
    unsigned shared_bytes = 0;
    std::vector<Argument> arguments{};
  };
  /// Copies a whole array to another of the same size.
  struct Memcpy {
    std::size_t to, from;
  };
  /// Sets every byte of an array.
  struct Memset {
    std::size_t array;
    unsigned char value;
  };
  using Command = std::variant<Launch, Memcpy, Memset>;

  /// It has 2 to 6 kernels with C linkage. Comments at its end list the commands of the first step.
  std::string source;
  std::vector<std::string> compiler_options;
  bool is_double = false;  ///< every array holds doubles, or else floats
  std::vector<Allocation> arrays;
  /// What the host copies to `constants_symbol` before the first step; empty if there is no such variable.
  std::vector<std::byte> constants;
  std::vector<std::vector<Command>> steps;  ///< each runs in order, on one stream
};

RandomProgram random_program(unsigned seed);

}  // namespace lockstep::test

// Seeded kernels whose source compiles for the GPU, and for the host with each access logged.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace lockstep::test {

/// The one parameter of each. Only `table` is ever read on the host.
struct RandomArguments {
  std::uint64_t in, vectors, cells, table, out, pairs, cells_out;
  std::int32_t nx, ny, nz, shift;
};

struct RandomKernel {
  static constexpr int table_size = 1024;

  explicit RandomKernel(unsigned seed);

  /// What goes before the kernels. With HOST defined, each is a function of its arguments and of its thread,
  /// block, block size and grid size, which calls `log(address, bytes, is_write)`.
  static std::string heading();

  std::string name, source;
  std::array<std::uint32_t, 9> sizes{};
  std::array<std::int32_t, 4> numbers{};  ///< the last of its arguments
  bool depends_on_data = false;
};

}  // namespace lockstep::test

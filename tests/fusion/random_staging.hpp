// The ways in which a random stencil stages a block's part of an array in shared memory.
#pragma once

#include <fmt/ranges.h>

#include <lockstep/tests/fusion/random_context.hpp>

namespace lockstep::test::generator {

class Staging {
 public:
  using Texts = std::array<std::string, 3>;
  using Block = std::array<unsigned, 3>;

  /// The kernel has the coordinates of its thread, also beyond the grid.
  Staging(Context& context, std::size_t of_field, const std::string& array, const Block& block, int radius)
      : field(of_field), context_(context), block_(block), radius_(radius) {
    const Variable variable = context.variables[field];
    const Texts at{"x", "y", "z"};
    const int edge = context.dice.between(0, 2);
    Texts inside{"0", "0", "0"};
    std::vector<std::string> tests;
    for (int axis = 0; axis < context.rank; ++axis) {
      const char* extent = extent_names.at(axis);
      padded_.at(axis) = block.at(axis) + 2 * radius;
      inside.at(axis) = edge == 0   ? format("({0} + {1}) % {1}", at.at(axis), extent)
                        : edge == 1 ? format("min(max({}, 0), {} - 1)", at.at(axis), extent)
                                    : at.at(axis);
      tests.push_back(format("{0} >= 0 && {0} < {1}", at.at(axis), extent));
    }
    std::string element = format("{}[(({}) * ny + {}) * nx + {}]", array, inside[2], inside[1], inside[0]);
    if (edge == 2)
      element = format("{} ? {} : {}{{{}}}", fmt::join(tests, " && "), element, variable.type(),
                       context.dice.percent(50) ? "" : literal(0.5));
    lines = {format("__shared__ {} tile[{}][{}][{}];", variable.type(), padded_[2], padded_[1], padded_[0]),
             format("const auto fetch = [&](int x, int y, int z) {{ return {}; }};", element)};
    has_corners = context.dice.percent(50);
    has_corners ? fill_in_a_loop() : fill_from_the_edges();
    lines.emplace_back("__syncthreads();");
  }

  /// The element at so many cells from the thread's own.
  [[nodiscard]] std::string element(const std::array<int, 3>& offsets) const {
    std::string text = "tile";
    for (int axis = 2; axis >= 0; --axis)
      text += axis < context_.rank
                  ? format("[threadIdx.{} + {}]", axis_names.at(axis), radius_ + offsets.at(axis))
                  : "[0]";
    return text;
  }

  std::size_t field;
  bool has_corners = false;
  std::vector<std::string> lines;

 private:
  void fill_in_a_loop() {
    const Texts in_tile{format("(t % {})", padded_[0]), format("(t / {} % {})", padded_[0], padded_[1]),
                        format("(t / {})", padded_[0] * padded_[1])};
    Texts at{"0", "0", "0"};
    for (int axis = 0; axis < context_.rank; ++axis)
      at.at(axis) = format("int(blockIdx.{}) * {} + {} - {}", axis_names.at(axis), block_.at(axis),
                           in_tile.at(axis), radius_);
    lines.push_back(format(
        "for (int t = (threadIdx.z * {} + threadIdx.y) * {} + threadIdx.x; t < {}; t += {})", block_[1],
        block_[0], padded_[0] * padded_[1] * padded_[2], block_[0] * block_[1] * block_[2]));
    lines.push_back(
        format("  tile[{}][{}][{}] = fetch({});", in_tile[2], in_tile[1], in_tile[0], fmt::join(at, ", ")));
  }

  void fill_from_the_edges() {
    const auto copy = [&](const std::array<int, 3>& offsets) {
      return format("{} = fetch(i + {}, j + {}, k + {});", element(offsets), offsets[0], offsets[1],
                    offsets[2]);
    };
    lines.push_back(copy({}));
    for (int axis = 0; axis < context_.rank; ++axis) {
      for (const int offset : {-radius_, static_cast<int>(block_.at(axis))}) {
        std::array<int, 3> offsets{};
        offsets.at(axis) = offset;
        lines.push_back(format("if (threadIdx.{} < {}) {}", axis_names.at(axis), radius_, copy(offsets)));
      }
    }
  }

  const Context& context_;
  Block block_, padded_{1, 1, 1};
  int radius_;
};

}  // namespace lockstep::test::generator

// Each expression carries a bound on its size, and each store keeps its array within a fixed bound, so values
// stay finite. A kernel reads an array that it writes only at the thread's own cell, so it has no races.
#pragma once

#include <algorithm>
#include <numeric>

#include <fmt/ranges.h>

#include <lockstep/tests/fusion/random_staging.hpp>

namespace lockstep::test::generator {

/// A launch, and the positions of the arguments that change with the step.
struct StepLaunch {
  RandomProgram::Launch launch;
  std::optional<std::size_t> time{}, step{};
};

/// What a stencil does where it would leave the grid.
enum class Edge { skips_cell, wraps_by_remainder, wraps_by_condition, clamps, reads_zero };

/// Writes one kernel into the program's source. Each public function makes one kind, and ends its use.
class KernelWriter {
 public:
  KernelWriter(Context& context, int number) : context_(context), dice_(context.dice) {
    launch_.kernel = format("kernel{}", number);
  }

  /// Writes each of `outputs` at the thread's cell, from the other fields within `radius`. A state gets an
  /// increment, which starts from `base` if that is given.
  StepLaunch over_cells(const std::vector<std::size_t>& outputs, int radius,
                        std::optional<std::size_t> base = {}) {
    written_ = outputs;
    radius_ = radius;
    edge_ = static_cast<Edge>(dice_.between(0, 4));
    open_cells();
    for (int count = dice_.between(0, 2); count > 0; --count) define_local();
    for (const std::size_t output : outputs) {
      const bool branches = context_.has_branches && dice_.percent(50);
      if (branches) open(format("if ({} > {})", load().text, literal(0.1)));
      store(output, base.value_or(output));
      if (branches && dice_.percent(50)) {
        close();
        open("else");
        store(output, base.value_or(output));
      }
      if (branches) close();
    }
    return finish();
  }

  StepLaunch copy(std::size_t to, std::size_t from) {
    written_ = {to};
    open_cells();
    line(format("{}[cell] = {}[cell];", array(to), array(from)));
    return finish();
  }

  /// Sets a state on the two faces across one axis. It reads only cells between them.
  StepLaunch boundary(std::size_t state) {
    written_ = {state};
    const int axis = dice_.between(0, context_.rank - 1);
    const char* extent = extent_names.at(axis);
    open_flat(context_.cells() / context_.extents.at(axis), dice_.one_of<unsigned>({32, 64, 256}), "face");
    open(format("if (face < nx * ny * nz / {})", extent));
    line(format("const int stride = {};", std::array{"1", "nx", "nx * ny"}.at(axis)));
    line(format(
        "const int low = face / stride * stride * {0} + face % stride, high = low + ({0} - 1) * stride;",
        extent));
    const Variable variable = context_.variables[state];
    const std::string member = variable.member(dice_.between(0, variable.members - 1));
    const int kind = dice_.between(0, 2);
    if (kind == 0) {
      line(format("{0}[low] = {0}[high - stride];", array(state)));
      line(format("{0}[high] = {0}[low + stride];", array(state)));
    } else {
      line(format("{0}[low]{1} = -{0}[low + stride]{1};", array(state), member));
      const std::string value =
          kind == 1 ? format("{}[high - stride]{}", array(state), member) : within(1, scalar()).text;
      line(format("{}[high]{} = {};", array(state), member, value));
    }
    return finish();
  }

  /// Gives each block's share of the mean of an expression.
  StepLaunch block_sums(std::size_t partial_sums, unsigned block) {
    written_ = {partial_sums};
    share_expression(block);
    sum_shared(format("{}[blockIdx.x]", array(partial_sums)), context_.cells());
    return finish();
  }

  StepLaunch total_sum(std::size_t total, std::size_t partial_sums, unsigned count) {
    written_ = {total};
    launch_.block[0] = dice_.one_of<unsigned>({32, 128});
    declare_shared();
    line("real sum = 0;");
    line(format("for (int b = threadIdx.x; b < {}; b += blockDim.x) sum += {}[b];", count,
                array(partial_sums)));
    line("tile[threadIdx.x] = sum;");
    line("__syncthreads();");
    sum_shared(format("{}[0]", array(total)), 1);
    return finish();
  }

  /// The threads of a block pass values to each other through shared memory.
  StepLaunch exchange(std::size_t scratch) {
    written_ = {scratch};
    share_expression(dice_.one_of<unsigned>({64, 96, 256}));
    line("const real left = tile[(threadIdx.x + blockDim.x - 1) % blockDim.x];");
    line("const real mirrored = tile[blockDim.x - 1 - threadIdx.x];");
    locals_ = {{"left", 1}, {"mirrored", 1}};
    open("if (cell < nx * ny * nz)");
    split_cell();
    const std::string value = within(scratch_bound - 1, expression(1)).text;
    line(format("{}[cell]{} = left * mirrored + {};", array(scratch), context_.variables[scratch].member(0),
                value));
    return finish();
  }

 private:
  void line(const std::string& text) { body_ += format("{:{}}{}\n", "", 2 * depth_, text); }
  void open(const std::string& heading) {
    line(heading + " {");
    ++depth_;
  }
  void close() {
    --depth_;
    line("}");
  }

  /// The position of a parameter, which is added at its first use.
  std::size_t parameter(const std::string& declaration, RandomProgram::Argument value) {
    const std::size_t position = std::ranges::find(parameters_, declaration) - parameters_.begin();
    if (position == parameters_.size()) {
      parameters_.push_back(declaration);
      launch_.arguments.push_back(value);
    }
    return position;
  }

  [[nodiscard]] bool writes(std::size_t index) const { return std::ranges::count(written_, index) > 0; }

  std::string array(std::size_t index) {
    parameter(format("{}{}* {}{}", writes(index) ? "" : "const ", context_.variables[index].type(),
                     restricts_ ? "__restrict__ " : "", context_.name(index)),
              RandomProgram::Pointer{index});
    return context_.name(index);
  }

  StepLaunch finish() {
    while (depth_ > 1) close();
    std::vector<std::string> fixed;
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < context_.rank && !context_.has_fixed_extents) {
        parameter(format("int {}", extent_names.at(axis)), context_.extents.at(axis));
      } else {
        fixed.push_back(
            format("  constexpr int {} = {};\n", extent_names.at(axis), context_.extents.at(axis)));
      }
    }
    context_.program.source += format("\nextern \"C\" __global__ void {}({}) {{\n{}{}}}\n", launch_.kernel,
                                      fmt::join(parameters_, ", "), fmt::join(fixed, ""), body_);
    return {launch_, time_, step_};
  }

  void open_flat(int threads, unsigned block, const char* index) {
    launch_.block[0] = block;
    launch_.grid[0] = blocks_for(threads, block);
    line(format("const int {} = blockIdx.x * blockDim.x + threadIdx.x;", index));
  }

  void split_cell() { line("const int i = cell % nx, j = cell / nx % ny, k = cell / (nx * ny);"); }

  /// Opens the scope in which `cell`, `i`, `j` and `k` name a cell that belongs to this thread alone.
  void open_cells() {
    if (context_.has_staging && radius_ > 0 && !writes(context_.last_written) && dice_.percent(70)) {
      open_grid(true);
    } else if (context_.rank > 1 && dice_.percent(60)) {
      open_grid(false);
    } else if (dice_.percent(12)) {
      launch_.block[0] = 128;
      launch_.grid[0] = blocks_for(context_.cells(), 128 * dice_.between(1, 3));
      open(
          "for (int cell = blockIdx.x * blockDim.x + threadIdx.x; cell < nx * ny * nz; cell += gridDim.x * "
          "blockDim.x)");
      split_cell();
    } else {
      open_flat(context_.cells(), dice_.one_of<unsigned>({32, 100, 128, 256, 256, 512}), "cell");
      line("if (cell >= nx * ny * nz) return;");
      split_cell();
    }
    if (radius_ == 0 || edge_ != Edge::skips_cell) return;
    std::vector<std::string> tests(context_.rank);
    for (int axis = 0; axis < context_.rank; ++axis)
      tests[axis] =
          format("{0} >= {2} && {0} < {1} - {2}", coordinates.at(axis), extent_names.at(axis), radius_);
    open(format("if ({})", fmt::join(tests, " && ")));
  }

  void open_grid(bool stages) {
    using Blocks = std::vector<Staging::Block>;
    const std::array<Blocks, 3> blocks{
        Blocks{{32, 1, 1}, {100, 1, 1}, {256, 1, 1}},
        Blocks{{16, 16, 1}, {32, 8, 1}, {32, 4, 1}, {8, 8, 1}, {64, stages ? 2U : 1U, 1}, {12, 5, 1}},
        Blocks{{8, 8, 4}, {16, 4, 4}, {32, 4, stages ? 2U : 1U}, {4, 4, 4}, {7, 3, 5}}};
    launch_.block = dice_.one_of(blocks.at(context_.rank - 1));
    for (int axis = 0; axis < 3; ++axis) {
      launch_.grid.at(axis) = blocks_for(context_.extents.at(axis), launch_.block.at(axis));
      line(axis < context_.rank ? format("const int {0} = blockIdx.{1} * blockDim.{1} + threadIdx.{1};",
                                         coordinates.at(axis), axis_names.at(axis))
                                : format("const int {} = 0;", coordinates.at(axis)));
    }
    if (stages) {
      staging_.emplace(context_, context_.last_written, array(context_.last_written), launch_.block, radius_);
      for (const std::string& text : staging_->lines) line(text);
    }
    open("if (i < nx && j < ny && k < nz)");
    line("const int cell = (k * ny + j) * nx + i;");
  }

  void declare_shared() {
    if (dice_.percent(30)) {
      launch_.shared_bytes = launch_.block[0] * context_.real_bytes();
      line("extern __shared__ real tile[];");
    } else {
      line(format("__shared__ real tile[{}];", launch_.block[0]));
    }
  }

  /// Each thread puts a value within 1 into `tile`, and waits for the others.
  void share_expression(unsigned block) {
    open_flat(context_.cells(), block, "cell");
    declare_shared();
    line("real own = 0;");
    open("if (cell < nx * ny * nz)");
    split_cell();
    line(format("own = {};", within(1, expression(1)).text));
    close();
    line("tile[threadIdx.x] = own;");
    line("__syncthreads();");
  }

  void sum_shared(const std::string& target, int divisor) {
    open("for (unsigned half = blockDim.x / 2; half > 0; half /= 2)");
    line("if (threadIdx.x < half) tile[threadIdx.x] += tile[threadIdx.x + half];");
    line("__syncthreads();");
    close();
    line(format("if (threadIdx.x == 0) {} = tile[0] / {};", target, divisor));
  }

  /// A product with several uses may be contracted into some of them and not into others.
  void define_local() {
    const Expression value = expression(1);
    locals_.push_back({format("t{}", locals_.size()), value.bound});
    line(format("const real {} = {};", locals_.back().text, value.text));
  }

  void store(std::size_t output, std::size_t base) {
    const Variable variable = context_.variables[output];
    for (int index = 0; index < variable.members; ++index) {
      if (index > 0 && variable.role != Role::next_state && dice_.percent(30)) continue;
      const std::string member = variable.member(index);
      Expression value = expression(dice_.between(1, variable.members == 1 ? 3 : 2));
      if (variable.role == Role::scratch) {
        value = within(scratch_bound, value);
      } else if (dice_.percent(50)) {
        value.text = format("fold({}[cell]{} + {})", array(base), member, value.text);
      } else {
        value.text = format("{}[cell]{} + {}", array(base), member, within(largest_increment, value).text);
      }
      line(format("{}[cell]{} = {};", array(output), member, value.text));
    }
  }

  /// The coordinate that lies `offset` from the thread's own.
  [[nodiscard]] std::string shifted(int axis, int offset) const {
    std::string moved = format("{} {} {}", coordinates.at(axis), offset < 0 ? '-' : '+', std::abs(offset));
    const char* extent = extent_names.at(axis);
    if (edge_ == Edge::wraps_by_remainder) return format("({0} + {1}) % {1}", moved, extent);
    if (edge_ == Edge::wraps_by_condition)
      return offset < 0 ? format("{0} < 0 ? {0} + {1} : {0}", moved, extent)
                        : format("{0} >= {1} ? {0} - {1} : {0}", moved, extent);
    if (edge_ == Edge::clamps)
      return offset < 0 ? format("max({}, 0)", moved) : format("min({}, {} - 1)", moved, extent);
    return moved;
  }

  /// It prefers what the kernel before has written, so that kernels form chains.
  Expression load() {
    const std::size_t field = dice_.percent(40) ? context_.last_written : dice_.one_of(context_.fields);
    const Variable variable = context_.variables[field];
    const std::string member = variable.member(dice_.between(0, variable.members - 1));
    if (radius_ == 0 || writes(field) || dice_.percent(25))
      return {format("{}[cell]{}", array(field), member), variable.bound()};

    const bool is_staged = staging_ && staging_->field == field;
    std::array<std::string, 3> at{"i", "j", "k"};
    std::array<int, 3> offsets{};
    std::vector<std::string> tests;
    const int main_axis = dice_.between(0, context_.rank - 1);
    for (int axis = 0; axis < context_.rank; ++axis) {
      if (axis != main_axis && (!dice_.percent(15) || (is_staged && !staging_->has_corners))) continue;
      const int sign = dice_.percent(50) ? -1 : 1;
      at.at(axis) = format("({})", shifted(axis, offsets.at(axis) = sign * dice_.between(1, radius_)));
      tests.push_back(sign < 0 ? at.at(axis) + " >= 0"
                               : format("{} < {}", at.at(axis), extent_names.at(axis)));
    }
    if (is_staged) return {staging_->element(offsets) + member, variable.bound()};
    std::string text = format("{}[({} * ny + {}) * nx + {}]{}", array(field), at[2], at[1], at[0], member);
    if (edge_ == Edge::reads_zero) text = format("({} ? {} : real(0))", fmt::join(tests, " && "), text);
    return {text, variable.bound()};
  }

  /// An argument from 0.5 to 1.5 that is the same in every step.
  Expression factor() {
    const std::string name = format("c{}", dice_.between(0, 2));
    parameter("real " + name, context_.as_real(dice_.real(0.5, 1.5)));
    return {name, 1.5};
  }

  /// A value that is the same for all threads.
  Expression scalar() {
    const int kind = dice_.between(0, 6);
    if (kind <= 1 && context_.has_time) {
      time_ = parameter("real time", context_.as_real(0));
      return {"time", 1};
    }
    if (kind <= 3 && context_.table) {
      step_ = parameter("int step", 0);
      return {array(*context_.table) + "[step]", 1};
    }
    if (kind <= 4 && !context_.program.constants.empty())
      return {format("{}[{}]", RandomProgram::constants_symbol, dice_.between(0, weight_count - 1)), 1};
    if (dice_.percent(60)) return factor();
    return {literal(dice_.real(-1, 1)), 1};
  }

  Expression leaf() {
    if (!locals_.empty() && dice_.percent(25)) return dice_.one_of(locals_);
    if (context_.total && dice_.percent(15)) return {array(*context_.total) + "[0]", 1.01};
    if (!context_.program.constants.empty() && dice_.percent(4))
      return {format("{}[i % {}]", RandomProgram::constants_symbol, weight_count), 1};
    if (dice_.percent(3)) return {"(real(i) / nx)", 1};
    return dice_.percent(70) ? load() : scalar();
  }

  Expression function_of(const Expression& a, int depth) {
    switch (dice_.between(0, 5)) {
      case 0:
        return {format("({} / {})", a.text, factor().text), 2 * a.bound};
      case 1:
      case 2:
        return {format("({} / (real(1.25) + square({})))", a.text, expression(depth).text), a.bound};
      case 3:
        return {format("sqrt(real(0.5) + square({}))", a.text), 1 + a.bound};
      case 4:
        return {format("sin({})", a.text), 1.01};
      default:
        return {format("exp(-square({}))", a.text), 1.01};
    }
  }

  Expression combination_of(const Expression& a, int depth) {
    const Expression b = expression(depth);
    const char sign = dice_.percent(60) ? '+' : '-';
    const int kind = dice_.between(0, 9);
    if (kind <= 1) return {format("({} * {})", a.text, b.text), a.bound * b.bound};
    if (kind <= 3) return {format("({} {} {})", a.text, sign, b.text), a.bound + b.bound};
    const Expression c = leaf();
    if (kind == 4 && context_.has_branches)
      return {format("({} > 0 ? {} : fmin({}, real(0.5)))", c.text, a.text, b.text),
              std::max(a.bound, b.bound)};
    if (kind <= 5)
      return {format("({} {} {} * {})", a.text, sign, b.text, c.text), a.bound + b.bound * c.bound};
    const Expression d = leaf();
    return {format("({} * {} {} {} * {})", a.text, c.text, sign, b.text, d.text),
            a.bound * c.bound + b.bound * d.bound};
  }

  Expression expression(int depth) {
    if (depth == 0) return leaf();
    const Expression first = expression(depth - 1);
    const bool is_function = context_.has_functions && dice_.percent(25);
    const int other_depth = dice_.between(0, depth - 1);
    return within(expression_bound,
                  is_function ? function_of(first, other_depth) : combination_of(first, other_depth));
  }

  Context& context_;
  Dice& dice_;
  bool restricts_ = dice_.percent(40);
  RandomProgram::Launch launch_;
  std::optional<std::size_t> time_, step_;
  std::vector<std::string> parameters_;
  std::optional<Staging> staging_;
  std::vector<std::size_t> written_;
  std::vector<Expression> locals_;
  int radius_ = 0;
  Edge edge_ = Edge::clamps;
  std::string body_;
  int depth_ = 1;
};

}  // namespace lockstep::test::generator

// Each expression carries a bound on its size, and each store keeps its array within a fixed bound, so values
// stay finite. A kernel reads an array that it writes only at the thread's own cell, so it has no races.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/tests/fusion/random_programs.hpp>

namespace lockstep::test {
namespace {

using fmt::format;

constexpr double state_bound = 2, scratch_bound = 4, expression_bound = 16;
constexpr int most_kernels = 6, weight_count = 8;
/// A state starts within 1, and stays within its bound if each launch adds no more than this.
constexpr double largest_increment = (state_bound - 1) / (RandomProgram::step_count * (most_kernels + 1));

constexpr std::array coordinates{"i", "j", "k"}, extent_names{"nx", "ny", "nz"};
constexpr std::array axis_names{"x", "y", "z"};

/// The standard's distributions differ between libraries, and a seed must give one program everywhere. For
/// the same reason, no call has two arguments that both draw numbers.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool percent(int chance) { return between(1, 100) <= chance; }
  double real(double low, double high) { return low + (high - low) * std::ldexp(engine_(), -32); }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[engine_() % choices.size()];
  }

 private:
  std::mt19937 engine_;
};

struct Expression {
  std::string text;
  double bound;
};

std::string literal(double value) { return format("real({:.4g})", value); }

Expression within(double bound, const Expression& value) {
  if (value.bound <= bound) return value;
  return {format("({} * {})", literal(0.99 * bound / value.bound), value.text), bound};
}

unsigned blocks_for(int threads, unsigned block) { return (threads + block - 1) / block; }

struct Variable {
  enum class Role { state, next_state, scratch, coefficient, table, partial_sums, total };

  Role role;
  int members = 1;  ///< more than one makes it an array of structs

  [[nodiscard]] double bound() const {
    return role == Role::state || role == Role::next_state ? state_bound : scratch_bound;
  }
  [[nodiscard]] const char* type() const { return std::array{"real", "Pair", "Triple"}.at(members - 1); }
  [[nodiscard]] std::string member(int index) const {
    return members == 1 ? "" : format(".{}", axis_names.at(index));
  }
};
using Role = Variable::Role;

/// What the kernels of one program have in common.
struct Context {
  explicit Context(unsigned seed) : dice(seed) {}

  Dice dice;
  RandomProgram program{};
  std::vector<Variable> variables{};  ///< one for each of the program's arrays
  std::vector<std::size_t> fields{};  ///< those with an element for each cell that any kernel may read
  std::optional<std::size_t> table{}, total{};
  std::size_t last_written = 0;
  int rank = 1;
  std::array<int, 3> extents{1, 1, 1};
  bool has_fixed_extents = false, has_time = false, has_functions = false, has_branches = false;

  [[nodiscard]] int cells() const { return extents[0] * extents[1] * extents[2]; }
  [[nodiscard]] const std::string& name(std::size_t array) const { return program.arrays[array].name; }
  [[nodiscard]] unsigned real_bytes() const { return program.is_double ? sizeof(double) : sizeof(float); }
  [[nodiscard]] RandomProgram::Argument as_real(double value) const {
    if (program.is_double) return value;
    return static_cast<float>(value);
  }

  std::vector<std::byte> noise(int count) {
    std::vector<std::byte> bytes(count * real_bytes());
    for (std::size_t offset = 0; offset < bytes.size(); offset += real_bytes()) {
      const double wide = std::sin(dice.real(-1.5, 1.5));
      const auto narrow = static_cast<float>(wide);
      std::memcpy(&bytes[offset], program.is_double ? static_cast<const void*>(&wide) : &narrow,
                  real_bytes());
    }
    return bytes;
  }

  std::size_t allocate(const char* stem, Variable variable, int elements) {
    variables.push_back(variable);
    program.arrays.push_back(
        {format("{}{}", stem, program.arrays.size()), noise(elements * variable.members)});
    return program.arrays.size() - 1;
  }
};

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
    if (context_.rank > 1 && dice_.percent(60)) {
      open_grid();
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

  void open_grid() {
    using Block = std::array<unsigned, 3>;
    launch_.block =
        context_.rank == 2
            ? dice_.one_of<Block>({{16, 16, 1}, {32, 8, 1}, {32, 4, 1}, {8, 8, 1}, {64, 1, 1}, {12, 5, 1}})
            : dice_.one_of<Block>({{8, 8, 4}, {16, 4, 4}, {32, 4, 1}, {4, 4, 4}, {7, 3, 5}});
    for (int axis = 0; axis < 3; ++axis) {
      launch_.grid.at(axis) = blocks_for(context_.extents.at(axis), launch_.block.at(axis));
      line(axis < context_.rank ? format("const int {0} = blockIdx.{1} * blockDim.{1} + threadIdx.{1};",
                                         coordinates.at(axis), axis_names.at(axis))
                                : "const int k = 0;");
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

    std::array<std::string, 3> at{"i", "j", "k"};
    std::vector<std::string> tests;
    const int main_axis = dice_.between(0, context_.rank - 1);
    for (int axis = 0; axis < context_.rank; ++axis) {
      if (axis != main_axis && !dice_.percent(15)) continue;
      const int sign = dice_.percent(50) ? -1 : 1;
      at.at(axis) = format("({})", shifted(axis, sign * dice_.between(1, radius_)));
      tests.push_back(sign < 0 ? at.at(axis) + " >= 0"
                               : format("{} < {}", at.at(axis), extent_names.at(axis)));
    }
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
  std::vector<std::size_t> written_;
  std::vector<Expression> locals_;
  int radius_ = 0;
  Edge edge_ = Edge::clamps;
  std::string body_;
  int depth_ = 1;
};

/// The host exchanges two pointers.
struct Swap {
  std::size_t first, second;
};

using Statement = std::variant<StepLaunch, RandomProgram::Memcpy, RandomProgram::Memset, Swap>;

constexpr const char* preamble = R"(struct alignas(2 * sizeof(real)) Pair { real x, y; };
struct Triple { real x, y, z; };
__device__ inline real square(real x) { return x * x; }
// Brings x between -1 and 1 without rounding.
__device__ inline real fold(real x) { return x - 2 * rint(real(0.5) * x); }
)";

class ProgramWriter {
 public:
  explicit ProgramWriter(unsigned seed) : context_(seed) {}

  RandomProgram write() && {
    choose_grid();
    choose_features();
    allocate_fields();
    write_loop_body();
    unroll();
    list_first_step();
    return std::move(program_);
  }

 private:
  void choose_grid() {
    context_.rank = dice_.between(1, 3);
    const int longest = std::array{20'000, 200, 36}.at(context_.rank - 1) / (dice_.percent(25) ? 4 : 1);
    for (int axis = 0; axis < context_.rank; ++axis)
      context_.extents.at(axis) = dice_.percent(15) ? 32 : dice_.between(5, longest);
    context_.has_fixed_extents = dice_.percent(30);
  }

  void choose_features() {
    program_.is_double = dice_.percent(45);
    program_.compiler_options =
        dice_.one_of<std::vector<std::string>>({{}, {}, {"--use_fast_math"}, {"--fmad=false"}});
    program_.source = format("using real = {};\n{}", program_.is_double ? "double" : "float", preamble);
    context_.has_time = dice_.percent(30);
    context_.has_functions = dice_.percent(50);
    context_.has_branches = dice_.percent(35);
    has_stencils_ = dice_.percent(70);
    has_barriers_ = dice_.percent(25);
    has_transfers_ = dice_.percent(30);
    if (dice_.percent(25))
      context_.table = context_.allocate("table", {Role::table}, RandomProgram::step_count);
    if (dice_.percent(30)) {
      program_.constants = context_.noise(weight_count);  // which replace the values in the source
      program_.source += format("__constant__ real {}[{}]{};\n", RandomProgram::constants_symbol,
                                weight_count, dice_.percent(50) ? " = {1, 1, 1}" : "");
    }
  }

  void allocate_fields() {
    const bool has_structs = dice_.percent(30);
    const auto add = [&](const char* stem, Role role) {
      const int members = has_structs ? dice_.between(1, 3) : 1;
      return context_.fields.emplace_back(context_.allocate(stem, {role, members}, context_.cells()));
    };
    for (int count = dice_.between(1, 3); count > 0; --count) states_.push_back(add("state", Role::state));
    for (int count = dice_.between(1, 3); count > 0; --count)
      scratch_.push_back(add("scratch", Role::scratch));
    if (dice_.percent(40)) add("coefficient", Role::coefficient);
    context_.last_written = states_[0];
  }

  /// The last kernel always advances a state, so that what the others compute has an effect.
  void write_loop_body() {
    const int kernel_count = dice_.between(2, most_kernels);
    while (kernels_ < kernel_count - 1) {
      if (has_transfers_ && dice_.percent(40)) add_transfer();
      add_stage(kernel_count - 1 - kernels_);
    }
    if (has_transfers_) add_transfer();
    if (has_stencils_ && dice_.percent(50)) {
      advance_through_second_array(1);
    } else {
      write_fields(states_);
    }
    if (const Statement again = dice_.one_of(body_);
        dice_.percent(15) && std::holds_alternative<StepLaunch>(again))
      body_.push_back(again);
  }

  KernelWriter kernel() { return {context_, kernels_++}; }
  int radius() { return has_stencils_ ? dice_.one_of<int>({0, 1, 1, 1, 2}) : 0; }

  /// Adds from one to `room` kernels.
  void add_stage(int room) {
    if (has_barriers_ && dice_.percent(50)) {
      add_barrier_kernels(room);
    } else if (has_stencils_ && dice_.percent(20)) {
      const std::size_t state = dice_.one_of(states_);
      body_.emplace_back(kernel().boundary(state));
    } else if (has_stencils_ && dice_.percent(30)) {
      advance_through_second_array(room);
    } else {
      write_fields(dice_.percent(65) ? scratch_ : states_);
    }
  }

  void write_fields(const std::vector<std::size_t>& candidates) {
    std::vector outputs{dice_.one_of(candidates)};
    const std::size_t second = dice_.one_of(dice_.percent(50) ? scratch_ : states_);
    if (second != outputs[0] && dice_.percent(30)) outputs.push_back(second);
    const int reach = radius();
    body_.emplace_back(kernel().over_cells(outputs, reach));
    context_.last_written = outputs[0];
  }

  /// A stencil from a state to a second array, which then becomes the state by a copy or a swap.
  void advance_through_second_array(int room) {
    const std::size_t state = dice_.one_of(states_);
    const std::size_t next =
        context_.allocate("next", {Role::next_state, context_.variables[state].members}, context_.cells());
    const int reach = std::max(1, radius());
    body_.emplace_back(kernel().over_cells({next}, reach, state));
    if (room > 1 && dice_.percent(50)) {
      body_.emplace_back(kernel().copy(state, next));
    } else if ((has_transfers_ && dice_.percent(60)) || std::ranges::count(swapped_, state) > 0) {
      body_.emplace_back(RandomProgram::Memcpy{state, next});
    } else {
      swapped_.push_back(state);  // a second swap would make the period 3
      body_.emplace_back(Swap{state, next});
    }
    context_.last_written = state;
  }

  void add_barrier_kernels(int room) {
    if (context_.total || dice_.percent(30)) {
      const std::size_t scratch = dice_.one_of(scratch_);
      body_.emplace_back(kernel().exchange(scratch));
      context_.last_written = scratch;
      return;
    }
    const auto block = dice_.one_of<unsigned>({64, 128, 256});
    const unsigned blocks = blocks_for(context_.cells(), block);
    const std::size_t partial_sums = context_.allocate("partial", {Role::partial_sums}, blocks);
    body_.emplace_back(kernel().block_sums(partial_sums, block));
    context_.total = partial_sums;  // without a second stage, later kernels read the first block's sum
    if (room == 1) return;
    context_.total = context_.allocate("total", {Role::total}, 1);
    body_.emplace_back(kernel().total_sum(*context_.total, partial_sums, blocks));
  }

  void add_transfer() {
    const std::size_t scratch = dice_.one_of(scratch_), state = dice_.one_of(states_);
    if (context_.variables[scratch].members == context_.variables[state].members && dice_.percent(50)) {
      body_.emplace_back(RandomProgram::Memcpy{scratch, state});
    } else {
      body_.emplace_back(
          RandomProgram::Memset{scratch, dice_.one_of<unsigned char>({0, 0, 0x3f})});  // under 1
    }
  }

  void unroll() {
    std::vector<std::size_t> points_to(program_.arrays.size());
    std::iota(points_to.begin(), points_to.end(), 0);
    for (int step = 0; step < RandomProgram::step_count; ++step) {
      std::vector<RandomProgram::Command>& commands = program_.steps.emplace_back();
      for (const Statement& statement : body_) {
        if (const auto* launch = std::get_if<StepLaunch>(&statement)) {
          commands.emplace_back(in_step(*launch, step, points_to));
        } else if (const auto* copy = std::get_if<RandomProgram::Memcpy>(&statement)) {
          commands.emplace_back(RandomProgram::Memcpy{points_to[copy->to], points_to[copy->from]});
        } else if (const auto* fill = std::get_if<RandomProgram::Memset>(&statement)) {
          commands.emplace_back(RandomProgram::Memset{points_to[fill->array], fill->value});
        } else {
          std::swap(points_to[std::get<Swap>(statement).first], points_to[std::get<Swap>(statement).second]);
        }
      }
    }
  }

  [[nodiscard]] RandomProgram::Launch in_step(const StepLaunch& given, int step,
                                              const std::vector<std::size_t>& points_to) const {
    RandomProgram::Launch launch = given.launch;
    for (RandomProgram::Argument& argument : launch.arguments) {
      if (auto* pointer = std::get_if<RandomProgram::Pointer>(&argument))
        pointer->array = points_to[pointer->array];
    }
    if (given.time) launch.arguments[*given.time] = context_.as_real(1.0 * step / RandomProgram::step_count);
    if (given.step) launch.arguments[*given.step] = step;
    return launch;
  }

  [[nodiscard]] std::string describe(const RandomProgram::Launch& launch) const {
    std::vector<std::string> arguments;
    for (const RandomProgram::Argument& argument : launch.arguments) {
      std::visit(
          [&]<class T>(const T& value) {
            if constexpr (std::is_arithmetic_v<T>) {
              arguments.push_back(fmt::to_string(value));
            } else {
              arguments.push_back(context_.name(value.array));
            }
          },
          argument);
    }
    return format("{}<<<dim3({}), dim3({}), {}>>>({})", launch.kernel, fmt::join(launch.grid, ", "),
                  fmt::join(launch.block, ", "), launch.shared_bytes, fmt::join(arguments, ", "));
  }

  void list_first_step() {
    program_.source += "\n";
    for (const Statement& statement : body_) {
      std::string text;
      if (const auto* launch = std::get_if<StepLaunch>(&statement)) {
        text = describe(launch->launch);
      } else if (const auto* copy = std::get_if<RandomProgram::Memcpy>(&statement)) {
        text = format("memcpy({}, {})", context_.name(copy->to), context_.name(copy->from));
      } else if (const auto* fill = std::get_if<RandomProgram::Memset>(&statement)) {
        text = format("memset({}, {})", context_.name(fill->array), fill->value);
      } else {
        const auto [first, second] = std::get<Swap>(statement);
        text = format("swap({}, {})", context_.name(first), context_.name(second));
      }
      program_.source += format("// {};\n", text);
    }
  }

  Context context_;
  Dice& dice_ = context_.dice;
  RandomProgram& program_ = context_.program;
  bool has_stencils_ = false, has_barriers_ = false, has_transfers_ = false;
  std::vector<std::size_t> states_, scratch_, swapped_;
  std::vector<Statement> body_;
  int kernels_ = 0;
};

}  // namespace

RandomProgram random_program(unsigned seed) { return ProgramWriter(seed).write(); }

}  // namespace lockstep::test

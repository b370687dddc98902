// Chooses a random program's arrays, and the launches of its steps.
#include <lockstep/tests/fusion/random_kernel.hpp>

namespace lockstep::test {
namespace generator {
namespace {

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
    context_.has_staging = dice_.percent(40);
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
}  // namespace generator

RandomProgram random_program(unsigned seed) { return generator::ProgramWriter(seed).write(); }

}  // namespace lockstep::test

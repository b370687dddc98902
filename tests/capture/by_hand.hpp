// Recordings made by hand, and a player for them on the CPU.
#pragma once

#include <lockstep/capture/period.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test::by_hand {

using capture::Launch;
using capture::Step;

inline constexpr std::uint64_t first_address = 0x7f00'0000'0000;

/// The arguments of `kernel(double* x, int scalar, Options options)`.
struct Arguments {
  std::uint64_t x = first_address;
  std::int32_t scalar = 0;
  std::int32_t between_parameters = 0;
  struct {
    std::int32_t gain = 1;
    std::int32_t padding = 0;
    std::int64_t time = 0;  ///< the kernel acts on it only from `Machine::onset` on
  } options{};
  capture::Dimensions dimensions{1, 1, 1, 32, 1, 1, 0};
  std::uint32_t past_the_end = 0;
};
inline constexpr std::size_t argument_bytes = sizeof(Arguments) - sizeof(std::uint32_t);

inline Launch kernel(const Arguments& arguments = {}, std::size_t number = 0) {
  std::vector<char> in_struct(16, 0);
  in_struct.resize(32, 1);
  const std::string name = number == 0 ? "kernel" : "other";
  return {.name = name,
          .kernel = std::make_shared<capture::KernelInfo>(
              capture::KernelInfo{number, name, {{0, 8}, {8, 4}, {16, 16}}, in_struct}),
          .arguments = capture::packed(arguments).substr(0, argument_bytes)};
}

/// One after the other.
inline Step chain(std::vector<Launch> launches) {
  Step step{std::move(launches), {}};
  for (int i = 0; i < std::ssize(step.launches); ++i)
    step.edges.push_back(i == 0 ? std::vector<int>() : std::vector{i - 1});
  return step;
}

inline Step step_with(int pointer, int scalar = 0) {
  return chain({kernel({.x = first_address + std::uint64_t{256} * pointer, .scalar = scalar})});
}

/// A recording that starts later than step 0 is of a program that cannot go back.
inline capture::Recording recording_of(const std::function<Step(int)>& step, int first = 0, int count = 100) {
  capture::Recording recording{.can_rewind = first == 0, .calls = {{"loop"}}, .first = first};
  for (int done = first; done < first + count; ++done) recording.steps.add(step(done));
  return recording;
}

inline Fields state_of(std::uint64_t value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {Field::of_array("x", ElementType::of<std::uint64_t>(), {bytes.begin(), bytes.end()})};
}

/// Its kernels use every argument but the address and the padding.
class Machine final : public capture::Player {
 public:
  std::int64_t onset = 0;
  bool is_noisy = false;
  bool can_mark = true;

  void restart() override { value_ = is_noisy ? ++runs_ : 1; }
  bool play(const Step& step, std::int64_t /*index*/) override {
    for (const Launch& launch : step.launches) {
      const auto given =
          capture::unpacked<Arguments>(launch.arguments + std::string(sizeof(std::uint32_t), '\0'));
      EXPECT_TRUE(is_address(given.x)) << "a wild address would end the process";
      value_ = 3 * value_ + given.scalar + given.options.gain +
               (given.options.time >= onset ? given.options.time : 0);
    }
    return true;
  }
  Fields state() override { return state_of(value_); }
  std::function<void()> mark() override {
    return can_mark ? std::function<void()>([this, marked = value_] { value_ = marked; }) : nullptr;
  }
  [[nodiscard]] bool is_address(std::uintptr_t word) const override {
    return word >> 16U == first_address >> 16U;
  }

 private:
  std::uint64_t value_ = 1, runs_ = 0;
};

}  // namespace lockstep::test::by_hand

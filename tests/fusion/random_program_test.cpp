// Fusion from PTX must leave every byte as the original kernels do, whatever those kernels are.
#include <cmath>
#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/adopt/recorded/replay_driver.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/core/cuda/check.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/fusion/nvrtc.hpp>
#include <lockstep/tests/fusion/random_programs.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

constexpr unsigned seeds_per_test = 25, test_count = 20;

Compilation compile(const RandomProgram& program, int compute_capability) {
  const std::string target = fmt::format("-arch=sm_{}", compute_capability);
  std::vector options{target.c_str(), "-w"};
  for (const std::string& option : program.compiler_options) options.push_back(option.c_str());
  return compile_source(program.source, options);
}

Range whole(const std::shared_ptr<Buffer>& buffer) { return {buffer, 0, buffer->bytes()}; }

struct ProgramRun {
  std::vector<std::vector<std::byte>> arrays;
  std::string remark;
};

/// A program's code and arrays on the current GPU, and its steps as a capture would give them.
class LoadedProgram {
 public:
  /// Without `shows_cubin`, fusion has only the PTX to go by.
  explicit LoadedProgram(const RandomProgram& program, bool shows_cubin = true) : program_(program) {
    LOCKSTEP_CUDA_CHECK(cudaFree(nullptr));  // so that the driver finds a context
    const Compilation compiled = compile(program, current_device().compute_capability);
    code_ = std::make_shared<const ptx::Module>(compiled.ptx, shows_cubin ? compiled.cubin : "");
    LOCKSTEP_REPLAY_CALL(cuModuleLoadData, &module_, compiled.cubin.data());
    cleanup_.add([module = module_] { record::replay_driver().cuModuleUnload(module); });
    for (const RandomProgram::Allocation& array : program.arrays) buffers_.push_back(allocate(array));
    for (const auto& commands : program.steps) loop_.cycle.push_back(plan_of(commands));
    loop_.max_passes = std::ssize(loop_.cycle);
  }

  /// Runs all the steps from the program's start.
  [[nodiscard]] ProgramRun run(const StrategyKind& kind) const {
    const auto strategy = kind.make();
    if (!program_.constants.empty()) strategy->write(program_.constants, constants());
    for (std::size_t index = 0; index < buffers_.size(); ++index)
      strategy->write(program_.arrays[index].start, whole(buffers_[index]));
    strategy->repeat(loop_);
    strategy->wait();
    ProgramRun result{.remark = strategy->remark()};
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      result.arrays.push_back(strategy->read<std::byte>(whole(buffers_[index])));
      if (!buffers_[index]->margins_intact())
        throw CheckError(fmt::format("{} has written outside {}", kind.name, program_.arrays[index].name));
    }
    return result;
  }

 private:
  [[nodiscard]] std::uint64_t address(std::size_t array) const { return address_of(buffers_[array]->data()); }

  [[nodiscard]] Range constants() const {
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    LOCKSTEP_DRIVER_CALL(cuModuleGetGlobal, &start, &bytes, module_, RandomProgram::constants_symbol);
    return whole(std::make_shared<Buffer>(Place::device, Buffer::Borrowed{pointer_at(start), bytes}));
  }

  /// A table has no margins: a kernel that reads at a changing offset from an inner pointer is never fused.
  std::shared_ptr<Buffer> allocate(const RandomProgram::Allocation& array) {
    if (!array.name.starts_with("table"))
      return std::make_shared<Buffer>(Place::device, array.start.data(), array.start.size());
    void* table = nullptr;
    LOCKSTEP_CUDA_CHECK(cudaMalloc(&table, array.start.size()));
    cleanup_.add([table] { cudaFree(table); });
    return std::make_shared<Buffer>(Place::device, Buffer::Borrowed{table, array.start.size()});
  }

  Plan plan_of(const std::vector<RandomProgram::Command>& commands) {
    std::vector<Op> ops;
    Edges edges;
    for (const RandomProgram::Command& command : commands) {
      edges.push_back(ops.empty() ? std::vector<int>() : std::vector{static_cast<int>(ops.size()) - 1});
      ops.push_back(kernels_.bind(std::visit([this](const auto& one) { return launch_of(one); }, command)));
    }
    return {Segment("step", std::move(ops), std::move(edges))};
  }

  capture::Launch launch_of(const RandomProgram::Launch& launch) {
    CUfunction function = nullptr;
    LOCKSTEP_REPLAY_CALL(cuModuleGetFunction, &function, module_, launch.kernel.c_str());
    const auto info = kernels_.info_of(
        function, [code = code_, symbol = launch.kernel] { return ptx::Kernel::read(code, symbol); });
    std::string arguments(info->in_struct.size(), '\0');
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      const std::string bytes =
          std::visit([this](auto value) { return bytes_of(value); }, launch.arguments[index]);
      arguments.replace(info->parameters.at(index).offset, bytes.size(), bytes);
    }
    arguments +=
        capture::packed(launch.grid) + capture::packed(launch.block) + capture::packed(launch.shared_bytes);
    return {.name = info->name, .kernel = info, .arguments = std::move(arguments)};
  }

  [[nodiscard]] capture::Launch launch_of(const RandomProgram::Memcpy& copy) const {
    const std::size_t bytes = buffers_[copy.to]->bytes();
    return capture::launch_of(CUDA_MEMCPY3D{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                            .srcDevice = address(copy.from),
                                            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                            .dstDevice = address(copy.to),
                                            .WidthInBytes = bytes,
                                            .Height = 1,
                                            .Depth = 1});
  }

  [[nodiscard]] capture::Launch launch_of(const RandomProgram::Memset& fill) const {
    return capture::launch_of(CUDA_MEMSET_NODE_PARAMS{.dst = address(fill.array),
                                                      .value = fill.value,
                                                      .elementSize = 1,
                                                      .width = buffers_[fill.array]->bytes(),
                                                      .height = 1});
  }

  [[nodiscard]] std::string bytes_of(RandomProgram::Pointer pointer) const {
    return capture::packed(address(pointer.array));
  }
  template <class Number>
  [[nodiscard]] std::string bytes_of(Number value) const {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  const RandomProgram& program_;
  record::Cleanup cleanup_;
  CUmodule module_ = nullptr;
  std::shared_ptr<const ptx::Module> code_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  capture::KernelTable kernels_;
  Loop loop_;
};

template <class Real>
testing::AssertionResult finite_and_equal(const std::vector<std::byte>& expected,
                                          const std::vector<std::byte>& actual) {
  std::size_t differences = 0;
  std::string first;
  for (std::size_t offset = 0; offset < expected.size(); offset += sizeof(Real)) {
    Real want = 0, got = 0;
    std::memcpy(&want, &expected[offset], sizeof want);
    std::memcpy(&got, &actual[offset], sizeof got);
    if (!std::isfinite(want)) return testing::AssertionFailure() << "the program itself does not stay finite";
    if (std::memcmp(&expected[offset], &actual[offset], sizeof(Real)) != 0 && differences++ == 0)
      first = fmt::format("value {} is {}, and should be {}", offset / sizeof(Real), got, want);
  }
  if (differences == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("{} of {} values differ; {}", differences,
                                                    expected.size() / sizeof(Real), first);
}

/// Throws `CheckError`, which names each array that differs.
void require_same_arrays(const RandomProgram& program, const ProgramRun& expected, const ProgramRun& actual) {
  const auto compare = program.is_double ? finite_and_equal<double> : finite_and_equal<float>;
  std::vector<std::string> faults;
  for (std::size_t index = 0; index < program.arrays.size(); ++index) {
    if (const auto result = compare(expected.arrays[index], actual.arrays[index]); !result)
      faults.push_back(fmt::format("{}: {}", program.arrays[index].name, result.message()));
  }
  if (!faults.empty()) throw CheckError(fmt::to_string(fmt::join(faults, "\n")));
}

std::string report(unsigned seed, const RandomProgram& program, const std::exception& error) {
  return fmt::format("seed {}, with options [{}]:\n{}\n\n{}", seed, fmt::join(program.compiler_options, " "),
                     error.what(), program.source);
}

class CheckedPrograms : public SubjectTest {
 protected:
  /// At most a fifth may be left as they are.
  static void expect_same_bytes(unsigned first_seed, unsigned count) {
    const Registry registry;
    StrategyKind fused = registry.find("fused-jit");
    if (fused.unavailable) GTEST_SKIP() << *fused.unavailable;
    fused.options.tries_every_fusion = true;

    std::vector<std::string> refusals;
    for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
      const RandomProgram program = random_program(seed);
      try {
        const LoadedProgram loaded(program);
        const ProgramRun expected = loaded.run(registry.find("stream"));
        try {
          const ProgramRun actual = loaded.run(fused);
          require_same_arrays(program, expected, actual);
          if (!actual.remark.starts_with("turns")) throw NotSupported(actual.remark);
        } catch (const NotSupported& reason) {
          refusals.push_back(fmt::format("seed {}: {}", seed, reason.what()));
        }
      } catch (const DeviceError& error) {  // which may leave the context unusable
        FAIL() << report(seed, program, error);
      } catch (const std::exception& error) {
        ADD_FAILURE() << report(seed, program, error);
      }
    }
    RecordProperty("refusals", fmt::to_string(fmt::join(refusals, "\n")));
    EXPECT_LE(refusals.size(), count / 5) << fmt::to_string(fmt::join(refusals, "\n"));
  }
};

class RandomPrograms : public CheckedPrograms, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomPrograms, FusionKeepsEveryByte) { expect_same_bytes(GetParam(), seeds_per_test); }

using SanitizedPrograms = CheckedPrograms;

// Few enough for compute-sanitizer.
TEST_F(SanitizedPrograms, FusionKeepsEveryByte) { expect_same_bytes(test_count * seeds_per_test, 10); }

using PlantedPin = SubjectTest;

// The machine code has no FMA, but its PTX would get one. On ones, the two give the same bits.
TEST_F(PlantedPin, IsCaughtOnNoiseBeforeAnyResultIsUsed) {
  const Registry registry;
  StrategyKind fused = registry.find("fused-jit");
  if (fused.unavailable) GTEST_SKIP() << *fused.unavailable;
  const std::vector<float> ones(4096, 1);
  const std::vector<std::byte> bytes(std::as_bytes(std::span(ones)).begin(),
                                     std::as_bytes(std::span(ones)).end());
  const RandomProgram::Launch launch{
      "mix", {16, 1, 1}, {256, 1, 1}, 0, {RandomProgram::Pointer{0}, RandomProgram::Pointer{1}}};
  const RandomProgram program{
      .source = R"(extern "C" __global__ void mix(float* u, const float* v) {
                                             const int i = blockIdx.x * blockDim.x + threadIdx.x;
                                             u[i] = u[i] * v[i] - v[i] * v[i] + 1; })",
      .compiler_options = {"--ptxas-options=--fmad=false"},
      .arrays = {{"u", bytes}, {"v", bytes}},
      .steps = std::vector<std::vector<RandomProgram::Command>>(20, {launch, launch})};
  const LoadedProgram planted(program, false);
  EXPECT_TRUE(
      contains(planted.run(fused).remark, "keeps the kernels in a graph: fused code leaves other bits"));
  fused.options.tries_every_fusion = true;
  EXPECT_TRUE(contains(LoadedProgram(program).run(fused).remark, "turns the 2 launches of a step into 1"));
}

// The parameter is the first seed, which also names the test.
INSTANTIATE_TEST_SUITE_P(, RandomPrograms, testing::Range(0U, test_count* seeds_per_test, seeds_per_test),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test

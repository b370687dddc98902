// The fusion of captured launches, as far as it needs no GPU.
#include <numeric>

#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/captured/advice.hpp>
#include <lockstep/fusion/captured/tile_tables.hpp>
#include <lockstep/tests/fusion/cycle_test.hpp>

namespace lockstep::test {
namespace {

using captured::Cycle;
using captured::Members;

constexpr const char* fused_source = R"(
#define KERNEL extern "C" __global__ void
#define INDEX const int i = blockIdx.x * blockDim.x + threadIdx.x
KERNEL scale(float* to, const float* from, float a, int n) { INDEX; if (i < n) to[i] = a * from[i]; }
KERNEL mix(float* u, const float* v, float a, int n) { INDEX; if (i < n) u[i] = u[i] * v[i] - a * v[i] + 1; }
KERNEL diffuse(float* to, const float* u, int w, int h) {
  INDEX;
  if (i >= w * h) return;
  const int x = i % w, y = i / w;
  to[i] = u[y * w + (x + 1) % w] + u[y * w + (x + w - 1) % w] + u[(y + 1) % h * w + x] + u[max(y - 1, 0) * w + x];
}
KERNEL up_to(float* first, const float* last, const float* u) { INDEX; first[i] = first + i < last ? u[i] : 0; }
KERNEL marks(float* to, const float* special) { INDEX; to[i] = to == special; }
KERNEL walls(float* u, int w, int h) { INDEX; if (i < h) u[i * w] = u[i * w + 1], u[i * w + w - 1] = u[i * w + w - 2]; }
KERNEL in_pairs(float* to, const float* from) {
  const int i = blockIdx.x * 512 + threadIdx.x;
  to[i] = from[i] + 1;
  to[i + 256] = from[i + 256] + 1;
}
KERNEL gather(float* to, const float* from, const int* where, int n) { INDEX; if (i < n) to[i] = from[where[i]]; }
KERNEL sum(float* to, const float* u, int n) {
  __shared__ float part[256];
  INDEX;
  part[threadIdx.x] = i < n ? u[i] : 0;
  for (int half = n / 48; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
  }
  if (threadIdx.x == 0) to[blockIdx.x] = part[0];
}
KERNEL leaves_a_loop(float* u, const int* rounds) {
  for (int k = 0;; ++k) { u[threadIdx.x] += 1; __syncthreads(); if (k == rounds[threadIdx.x]) return; }
}
KERNEL leaves_a_warp(float* u, int n) { INDEX; if (i >= n) return; u[i] = __shfl_xor_sync(~0U, u[i], 1); }
KERNEL counts(float* u, const float* n) { INDEX; for (float k = 0; k != n[i]; ++k) u[i] *= 2; }
KERNEL roots(float* u, int n) { INDEX; if (i < n) u[i] = __sinf(n); }
KERNEL corners(double* to, const double* u) { INDEX; to[2 * i] = u[i]; to[2 * i + 1] = -u[i]; }
KERNEL timed(float* u) { u[threadIdx.x] = clock(); }
)";

class CapturedFusion : public CycleTest {
 protected:
  CapturedFusion() : CycleTest(fused_source) {}

  [[nodiscard]] std::vector<ptx::Launch> stencil() const {
    return {launch("diffuse", blocks, v, u, width, height), launch("walls", 1, v, width, height),
            launch("in_pairs", blocks / 2, w, v), launch("mix", blocks, u, w, 0.5F, n)};
  }
};

TEST_F(CapturedFusion, PinsEachSumAsPtxasRoundsIt) {
  const auto pinned = [&](const Words& options) {
    Words for_cubin = options;
    for_cubin.insert(for_cubin.end(), {"-arch=sm_90", "-cubin"});
    const auto code = std::make_shared<const ptx::Module>(
        output_of_nvcc(fused_source, {"-arch=sm_90", "-ptx"}), output_of_nvcc(fused_source, for_cubin));
    return fusion::editable(ptx::Kernel::read(code, "mix"), 90)->body.text();
  };
  const std::string contracted = pinned({}), plain = pinned({"-Xptxas=--fmad=false"});
  EXPECT_EQ(count_of(R"((add|sub|mul)\.f32)", contracted + plain), 0);
  EXPECT_EQ(count_of(R"(fma\.rn)", contracted), 1) << contracted;
  EXPECT_EQ(count_of(R"(fma\.rn)", plain), 0) << plain;
}

TEST_F(CapturedFusion, RefusesAKernelWhoseMachineCodeIsNotThatOfItsPtx) {
  const std::string other = std::regex_replace(fused_source, std::regex(R"(\+ 1; \})"), "* v[i] * u[i]; }");
  const auto code = std::make_shared<const ptx::Module>(output_of_nvcc(fused_source, {"-arch=sm_90", "-ptx"}),
                                                        output_of_nvcc(other, {"-arch=sm_90", "-cubin"}));
  EXPECT_THROW(fusion::editable(ptx::Kernel::read(code, "mix"), 90), NotSupported);
}

TEST_F(CapturedFusion, AChainKeepsScratchInRegistersAndTakesManySteps) {
  const auto cycle = cycle_of({launch("scale", blocks, v, u, 2.0F, n), launch("scale", blocks, w, v, 3.0F, n),
                               launch("scale", blocks, v, w, 4.0F, n), launch("mix", blocks, u, v, 0.5F, n)});
  const captured::Program made = program_of(*cycle);
  ASSERT_EQ(made.parts.size(), 1U);
  EXPECT_GT(made.parts[0].most_passes, 100);
  const std::string& code = made.parts[0].kernels.at(0).ptx;
  EXPECT_EQ(count_of(R"(st\.global)", code), 3) << code;
  EXPECT_EQ(count_of(R"(@%ls_ends_all st\.global)", code), 2);
}

TEST_F(CapturedFusion, EachUseOfAScratchArrayButTheLastGetsACopy) {
  const auto cycle =
      cycle_of({launch("scale", blocks, v, u, 2.0F, n), launch("diffuse", blocks, w, v, width, height),
                launch("scale", blocks, v, u, 3.0F, n), launch("diffuse", blocks, table, v, width, height)});
  EXPECT_EQ(program_of(*cycle).parts.size(), 4U);
  const captured::Program made = program_of(*cycle, {.chains = {.renames = true}});
  ASSERT_EQ(made.parts.size(), 2U);
  std::set<std::pair<std::size_t, std::size_t>> renamed;
  for (const captured::Part& part : made.parts) {
    for (const captured::FusedKernel::Argument& argument : part.kernels.at(0).arguments) {
      if (!argument.copy) continue;
      renamed.emplace(argument.operation, argument.input.number);
      EXPECT_EQ(std::pair(argument.copy->begin, argument.copy->end), std::pair(v, v + sizeof(float) * n));
    }
  }
  EXPECT_EQ(renamed, (decltype(renamed){{0, 0}, {1, 1}}));
  EXPECT_TRUE(
      contains(advice_on(*cycle).at(0), "With a copy of their scratch for each use, chains make 2 kernels"));
}

TEST_F(CapturedFusion, ScratchIsNotRenamedIfPartOfItCarriesOver) {
  for (const auto& [first, second] : {std::pair(n - 1, n), std::pair(n, n - 1)}) {
    const auto cycle = cycle_of(
        {launch("scale", blocks, v, u, 2.0F, first), launch("diffuse", blocks, w, v, width, height),
         launch("scale", blocks, v, u, 3.0F, second), launch("diffuse", blocks, table, v, width, height)});
    EXPECT_EQ(captured::Renaming::in(*cycle, all_of(*cycle)), nullptr) << first;
  }
}

TEST_F(CapturedFusion, ScratchIsNotRenamedIfAKernelComparesItsAddress) {
  for (const ptx::Launch& first :
       {launch("up_to", blocks, v, v + sizeof(float) * n, u), launch("marks", blocks, v, v)}) {
    const auto cycle = cycle_of({first, launch("diffuse", blocks, w, v, width, height),
                                 launch("scale", blocks, v, u, 3.0F, n),
                                 launch("diffuse", blocks, table, v, width, height)});
    EXPECT_EQ(captured::Renaming::in(*cycle, all_of(*cycle)), nullptr) << first.kernel->symbol;
  }
}

TEST_F(CapturedFusion, TheWrapsOfALargeGridDoNotMakeItsReadsScattered) {
  constexpr int side = 4096;
  constexpr std::uint64_t a = std::uint64_t{1} << 32U, b = 2 * a;
  const auto cycle = cycle_of({launch("diffuse", side * side / 256, b, a, side, side),
                               launch("diffuse", side * side / 256, a, b, side, side)});
  EXPECT_EQ(why_not_tiled(*cycle, 0), std::nullopt);
}

TEST_F(CapturedFusion, AKernelEndsWhereThreadsShareData) {
  const auto cycle =
      cycle_of({launch("scale", blocks, v, u, 2.0F, n), launch("gather", blocks, w, v, table, n),
                launch("mix", blocks, u, w, 0.5F, n)});
  const std::vector<captured::Level> levels = levels_of_chains(*cycle, all_of(*cycle), false);
  ASSERT_EQ(levels.size(), 2U);
  EXPECT_EQ(levels[1].at(0).operations, (Members{1, 2}));
  EXPECT_TRUE(contains(advice_on(*cycle).back(), "between 'scale' and 'gather'"));
}

TEST_F(CapturedFusion, LeavesAKernelThatItCannotMoveOrTry) {
  const auto cycle = cycle_of({launch("timed", 1, u), launch("scale", blocks, table, u, 2.0F, n),
                               launch("gather", blocks, w, v, table, n)});
  EXPECT_EQ((*cycle)[0].why_not_fused, "it reads %clock64");
  EXPECT_TRUE((*cycle)[2].is_a_boundary);
}

TEST_F(CapturedFusion, SaysHowToEmbedMissingPtx) {
  constexpr const char* remedy = "compile it with -arch=sm_XX";
  const ptx::Launch absent = launch("absent", 1, u);
  EXPECT_TRUE(contains((*cycle_of({absent}))[0].why_not_fused, remedy));
  try {
    fusion::editable(absent.kernel, 90);
    ADD_FAILURE() << "it has no PTX to edit";
  } catch (const NotSupported& reason) {
    EXPECT_TRUE(contains(reason.what(), remedy));
  }
}

TEST_F(CapturedFusion, KnowsWhichThreadsMayMissABarrierAndWhichLoopsMayNotEnd) {
  const auto code_of = [&](const char* name) {
    return fusion::editable(ptx::Kernel::read(module, name), 90);
  };
  EXPECT_FALSE(code_of("sum")->may_skip_a_barrier);
  EXPECT_TRUE(code_of("leaves_a_loop")->may_skip_a_barrier);
  EXPECT_TRUE(code_of("leaves_a_warp")->may_skip_a_barrier);
  EXPECT_FALSE(code_of("sum")->may_not_end);
  EXPECT_TRUE(code_of("counts")->may_not_end);
}

TEST_F(CapturedFusion, ACompiledSizeDoesNotMakeAnApproximationExact) {
  const auto cycle = cycle_of({launch("roots", blocks, u, n)});
  const std::string cubin = program_of(*cycle).parts.at(0).kernels.at(0).cubin;
  EXPECT_TRUE(contains(fusion::toolkit_for(90).disassemble(cubin), "MUFU.SIN"));
}

TEST_F(CapturedFusion, PairsStoresOnlyWhereTheyAreAligned) {
  for (const std::uint64_t offset : {0, 8}) {
    const auto cycle = cycle_of({launch("corners", 2, v + offset, u)});
    EXPECT_EQ(count_of(R"(st\.global\.v2)", program_of(*cycle).parts.at(0).kernels.at(0).ptx),
              offset == 0 ? 1 : 0);
  }
}

TEST_F(CapturedFusion, NewerGpusGetTheSameKernelsWithoutLocalMemory) {
  if (std::string_view(LOCKSTEP_NEWEST_GPU) != "sm_120") GTEST_SKIP() << "the toolkit is too old";
  std::set<std::string> outcomes;
  for (const int architecture : {90, 100, 120}) {
    compile(fused_source, {fmt::format("-arch=sm_{}", architecture)});
    const auto cycle = cycle_of(stencil(), architecture);
    std::string outcome;
    for (const captured::Recipe& recipe :
         {captured::Recipe(), captured::Recipe{.tiling = {{{{3, 4, 1}, 256}}, 4}}}) {
      const captured::Program made = program_of(*cycle, recipe);
      outcome += made.describe(1);
      for (const captured::Part& part : made.parts) {
        for (const captured::FusedKernel& kernel : part.kernels)
          EXPECT_EQ(count_of(R"( (LDL|STL)\b)", fusion::toolkit_for(architecture).disassemble(kernel.cubin)),
                    0);
      }
    }
    outcomes.insert(outcome);
  }
  EXPECT_EQ(outcomes.size(), 1U);
}

/// Each word stands for how it was computed, so a wrong neighbour or a stale value shows.
using Words32 = std::map<std::uint64_t, std::uint64_t>;

std::uint64_t word_at(const Words32& memory, std::uint64_t address) {
  return memory.contains(address) ? memory.at(address) : address;
}

/// The sites of a thread's strand, each with a place in `memory`.
void run_thread(const captured::TileStage::Launch& launch,
                const std::function<std::optional<std::uint64_t>(const ptx::SiteSpans&)>& place_of,
                Words32& memory) {
  std::uint64_t value = launch.operation;
  for (const ptx::SiteSpans* site : launch.reads) {
    if (const auto place = place_of(*site))
      value = (value + word_at(memory, *place)) * 0x9e37'79b9'7f4a'7c15 >> 3U;
  }
  for (const ptx::SiteSpans* site : launch.writes) {
    if (const auto place = place_of(*site)) memory[*place] = value + site->site->instruction;
  }
}

void run_launch(const captured::TileStage::Launch& launch, Words32& memory) {
  for (auto [thread, end] : launch.writes.at(0)->spans->threads) {
    for (; thread < end; ++thread) {
      run_thread(
          launch,
          [own = thread](const ptx::SiteSpans& site) {
            std::optional<std::uint64_t> address;
            site.spans->for_each_of({own, own + 1}, [&](const ptx::Span& span) { address = span.address; });
            return address;
          },
          memory);
    }
  }
}

/// What the kernel does with the tables of one tile.
void run_tile(const captured::TileStage& stage, const captured::TileTables& tables, std::size_t tile,
              int passes, int most_passes, Words32& shared) {
  using captured::TileTables;
  const std::uint32_t* record = &tables.words[tile * tables.record_words];
  for (int left = passes; left-- > 0;) {
    const std::uint32_t* own = record + TileTables::heading_words;
    for (const captured::Group& group : tables.groups) {
      for (std::size_t i = 0; i < own[TileTables::group_words + left]; ++i) {
        const auto field = [&](std::size_t number) {
          const std::size_t byte = record[0] + own[0] + i * group.entry_bytes + 2 * number;
          return (tables.words[byte / 4] >> (8 * (byte % 4))) & 0xffffU;
        };
        run_thread(
            stage.launches[group.launches.at(0).first],
            [&](const ptx::SiteSpans& site) {
              const captured::Group::Slot& slot = group.slots.at(site.site->instruction);
              return 4 * field(slot.field) + slot.offset;
            },
            shared);
      }
      own += TileTables::group_words + most_passes;
    }
  }
}

TEST_F(CapturedFusion, TheTablesOfAnyTilesComputeWhatTheLaunchesDo) {
  constexpr int most_passes = 3;
  const auto cycle = cycle_of(stencil());
  const auto run = captured::TiledRun::in(*cycle, all_of(*cycle));
  ASSERT_NE(run, nullptr);
  EXPECT_EQ(run->geometry.grids[run->geometry.main].counts, (captured::Grid::Indices{width, height, 1, 1}));
  const captured::TileStage& stage = *run->stages(1)[0];
  for (const captured::Cut cut : {captured::Cut{1, 1, 1}, {4, 1, 1}, {1, 7, 1}, {5, 3, 1}}) {
    const captured::TileTables tables(stage, cut, most_passes,
                                      captured::KernelText(*cycle, stage.operations, most_passes, false));
    Words32 expected;
    for (int passes = 1; passes <= most_passes; ++passes) {
      for (const auto& launch : stage.launches) run_launch(launch, expected);
      Words32 found;
      for (std::size_t tile = 0; tile < tables.inputs.size(); ++tile) {
        const auto for_each_word = [&](const ptx::Intervals& bytes, const auto& visit) {
          for (auto [at, end] : bytes) {
            for (; at < end; at += 4) visit(at, tables.layout->at(tables.indices[tile], at).slot);
          }
        };
        Words32 shared;
        for_each_word(tables.inputs[tile],
                      [&](std::uint64_t address, std::uint64_t slot) { shared[slot] = address; });
        run_tile(stage, tables, tile, passes, most_passes, shared);
        for_each_word(tables.outputs[tile],
                      [&](std::uint64_t address, std::uint64_t slot) { found[address] = shared.at(slot); });
      }
      EXPECT_TRUE(found == expected) << cut[0] << " by " << cut[1] << ", " << passes << " passes";
    }
  }
}

TEST(AssemblerDeathTest, SaysWhatToInstall) {
  if (std::filesystem::exists(std::filesystem::path(LOCKSTEP_TOOLKIT_PROGRAMS) / "nvdisasm"))
    GTEST_SKIP() << "the toolkit has nvdisasm";
  const auto disassemble_without_it = [] {
    for (const char* name : {"PATH", "CUDA_HOME"}) setenv(name, "/nowhere", 1);
    std::cerr << why_no_disassembler().value_or("");
    std::_Exit(0);
  };
  EXPECT_EXIT(disassemble_without_it(), testing::ExitedWithCode(0),
              "nvdisasm, which is not on PATH; install that part of the CUDA toolkit");
}

TEST(Recipe, ComesBackFromItsText) {
  const captured::Recipe recipe{.chains = {true, false, captured::EarlyStart::all, 64},
                                .tiling = {{{{3, 4, 1}, 256}, {{1, 2, 5}, 512}}, 1}};
  EXPECT_EQ(captured::Recipe::from_text(recipe.to_text()).value().tiling, recipe.tiling);
  EXPECT_FALSE(captured::Recipe::from_text(""));
  EXPECT_FALSE(captured::Recipe::from_text("graph-batch"));
}

}  // namespace
}  // namespace lockstep::test

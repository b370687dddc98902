// What the code of a few kernels says of a step.
#include <cmath>

#include <lockstep/capture/described_steps.hpp>
#include <lockstep/ptx/code/fatbin.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/roles.hpp>
#include <lockstep/tests/ptx/compiled.hpp>
#include <lockstep/tests/record/by_hand.hpp>

namespace lockstep::test {
namespace {

// Tests name its lines by number.
constexpr const char* kernels_to_read = R"(#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL copy(const float* from, float* to, int n) { if (I < n) to[I] = from[I]; }
KERNEL smooth(float* u) { if (I > 0) u[I] = u[I - 1] + u[I]; }
KERNEL flag(const float* u, int* found) { if (u[I] > 1) *found = 1; }
KERNEL count(const float* u, int* total) { atomicAdd(total, u[I] > 1); }
KERNEL scatter(const int* where, float* to) { to[where[I]] = 1; }
KERNEL rotate(int* where) { where[I] += 1; }
KERNEL staged(float* u, float* room) { room[I] = u[I]; __syncthreads(); u[I] = room[I ^ 1]; }
KERNEL last_block(float* parts, unsigned* done) {
  parts[blockIdx.x] = 1; __threadfence();
  if (atomicAdd(done, 1) == gridDim.x * blockDim.x - 1) parts[0] += parts[1];
}
KERNEL odd(float* u) { asm volatile("discard.global.L2 [%0], 128;" :: "l"(u)); }
KERNEL called(float (*f)(float*), float* u) { u[I] = f(u); }
KERNEL textured(cudaTextureObject_t t, float* u) { u[I] = tex1Dfetch<float>(t, I); }
KERNEL iterate(float* u) { int k = 0; while (u[k] > 0) ++k; u[I] = sinf(k) + pow(double(k), 1.3); }
struct Mixed { char mode; double dt; int unused; float* u; };
KERNEL mixed(Mixed m, int never) { if (m.mode) m.u[I] *= m.dt; }
union Either { double value; const double* address; };
KERNEL of_union(double* u, Either e, int is_value) { u[I] = is_value ? e.value * u[I] : e.address[I]; }
KERNEL periodic(const double* u, double* v, int n) {
  const long long i = 1ll * blockIdx.x * blockDim.x + threadIdx.x, x = i % n, y = i / n % n, z = i / n / n;
  if (z < n && (x + y + z) % 2 == 0) v[i] = u[(z + 1) % n * n * n + y * n + x] + u[i - x + (x + n - 1) % n];
}
KERNEL fixed(const float* u, float* v) {
  const int i = I, x = i % 10001, y = i / 10001;
  if (x > 0 && x < 10000 && y > 0 && y < 10000) v[i] = u[i - 10001] + u[y * 10001 + max(x - 2, 0)];
}
KERNEL backwards(const float* places, float* end) { end[-1 - int(places[I])] = 1; }
KERNEL either(const int* flag, float* u, float* v) { (u + *flag * (v - u))[I] = 1; }
KERNEL beyond(float* u, int offset) { u[int(I) + offset] = 1; }
KERNEL length(const float4* p, float* to) { const float4 v = p[I]; to[I] = v.x + v.y + v.z; }
KERNEL peek(int* sum, int* to) { if (I == 0) atomicAdd(sum, 1); to[I] = *sum; }
__device__ __noinline__ void set(int* from_one, int at) { from_one[at] = 1; }
KERNEL one_based(const int* data, float* to) { int o[4] = {}; set(o - 1, 1 + (data[I] & 3)); to[I + o[1]] = 1; }
KERNEL pairs(const int* where, const float* u, float* to, int n) {
  for (int j = 0; j < n; ++j) to[I] += u[abs(where[I % 1024] - where[j % 1024])];
}
KERNEL drift(float* u, double2 way, float late) { u[int(I) + int(way.y) + int(late)] = 1; }
)";

class Reading : public CompiledTest {
 protected:
  static constexpr int n = 1024;
  static constexpr std::uint64_t bytes = 4 * n, a = 1U << 20U, b = a + bytes, c = b + bytes,
                                 table = c + bytes;

  void SetUp() override {
    CompiledTest::SetUp();
    compile(kernels_to_read);
  }

  [[nodiscard]] ptx::Operation copy(std::uint64_t from, std::uint64_t to, std::vector<int> after = {},
                                    int count = n) const {
    return {"copy", launch("copy", 5, from, to, count), std::move(after)};
  }

  /// The table holds 0, 2, 4 and so on, twice over. Nothing has written c.
  static ptx::Analysis analyse(std::vector<ptx::Operation> step) {
    ptx::Steps steps;
    steps.memory->add({a, bytes, "a"});
    steps.memory->add({b, bytes, "b"});
    steps.memory->add({.start = c, .bytes = bytes, .name = "c", .is_blank = true});
    steps.memory->add({table, bytes, "table", [](std::uint64_t /*offset*/, std::span<std::byte> to) {
                         for (int i = 0; i < n; ++i) std::memcpy(&to[4 * i], std::array{2 * i % n}.data(), 4);
                       }});
    steps.add(1, std::move(step));
    return {std::move(steps), ptx::Analysis::Values::of_tables};
  }

  static std::string hazards_of(std::vector<ptx::Operation> step) {
    std::string text;
    for (const ptx::Hazard& hazard : ptx::find_hazards(analyse(std::move(step))).found)
      text += hazard.text + '\n';
    return text;
  }

  static ptx::Accesses accesses_of(ptx::Launch launch) { return analyse({{"", std::move(launch)}}).of(1); }
};

TEST_F(Reading, ARaceNamesBothAccesses) {
  EXPECT_EQ(hazards_of({copy(a, b), copy(b, c, {0})}), "");
  EXPECT_EQ(hazards_of({copy(a, b), copy(a, c)}), "");
  EXPECT_EQ(hazards_of({copy(a, b, {}, n / 2), copy(b + bytes / 2, c, {}, n / 2)}), "");
  EXPECT_EQ(hazards_of({copy(a, b, {}, n / 2 + 1), copy(b + bytes / 2, c, {}, n / 2)}),
            "nothing orders 'copy #1' and 'copy #2' in step 1, but they share byte 2,048 of b: 'copy #1' "
            "writes it at "
            "kernels.cu:3, and 'copy #2' reads it at kernels.cu:3\n");
  const ptx::Operation counting{"count", launch("count", 4, a, b)};
  EXPECT_EQ(hazards_of({counting, counting}), "");
  EXPECT_FALSE(ptx::find_hazards(analyse({counting, counting})).needs_trials);
  EXPECT_TRUE(contains(hazards_of({counting, {"memset", ptx::Transfer{{}, {b, 4}}}}),
                       "'count' updates it atomically at kernels.cu:6"));
}

TEST_F(Reading, BlocksRaceUnlessABarrierOrAFenceOrdersThem) {
  EXPECT_EQ(hazards_of({{"smooth", launch("smooth", 4, a)}}),
            "nothing orders the blocks of 'smooth', but they share byte 1,020 of a: one writes it at "
            "kernels.cu:4, and another reads it at kernels.cu:4\n");
  EXPECT_TRUE(contains(hazards_of({{"flag", launch("flag", 4, a, b)}}),
                       "one may write it at kernels.cu:5, and another may write it"));
  EXPECT_TRUE(contains(hazards_of({{"peek", launch("peek", 4, a, b)}}), "one updates it atomically"));
  EXPECT_EQ(hazards_of({{"staged", launch("staged", 4, a, c)}}), "");
  EXPECT_EQ(hazards_of({{"last_block", launch("last_block", 4, a, b)}}), "");
  EXPECT_TRUE(contains(hazards_of({{"scatter", launch("scatter", 4, table, a)}}),
                       "one writes it at kernels.cu:7, and another writes it"));
}

TEST_F(Reading, FindsAccessesOutOfBoundsAndReadsOfUnwrittenMemory) {
  EXPECT_TRUE(contains(hazards_of({{"beyond", launch("beyond", 1, a, n)}}), "1,024 bytes past the end of a"));
  EXPECT_TRUE(
      contains(hazards_of({{"beyond", launch("beyond", 1, b, -1)}}), "4 bytes before the start of b"));
  EXPECT_EQ(hazards_of({{"beyond", launch("beyond", 1, b, -n)}, {"beyond", launch("beyond", 1, c - 4, 1)}}),
            "");
  EXPECT_TRUE(contains(hazards_of({copy(table - 4 * n, a, {}, n + 1)}),
                       "'copy' has a write at kernels.cu:3 that reaches 4 bytes past the end of a"));
  EXPECT_TRUE(
      contains(hazards_of({copy(16, a)}), "has a read at kernels.cu:3 of 0x10, which is in no allocation"));
  EXPECT_EQ(hazards_of({copy(a, c, {}, n - 1), copy(c, b, {0})}),
            "nothing has written byte 4,092 of c, but 'copy #2' reads it at kernels.cu:3\n");
}

TEST_F(Reading, FollowsAnArgumentThatIsAFloatOnlyThroughItsTruncation) {
  const auto drift = [&](double way, float late) {
    return ptx::Operation{"drift", launch("drift", 1, b, std::array{0.0, way}, late)};
  };
  EXPECT_TRUE(analyse({drift(7.9, -2.5F)}).of(1).known[ptx::Mode::write].certain ==
              ptx::ByteSet(b + 4 * (7 - 2), b + 4 * (7 - 2 + 256)));
  for (const double way : {1e10, std::nan("")})
    EXPECT_TRUE(contains(analyse({drift(way, 0)}).of(1).why_unknown(), "float"));
}

TEST_F(Reading, ATableCountsOnlyWhileNothingMayWriteIt) {
  const ptx::Operation scatter{"scatter", launch("scatter", 2, table, a)};
  const ptx::Analysis alone = analyse({scatter});
  EXPECT_TRUE(alone.of(1).known[ptx::Mode::write].certain == ptx::ByteSet(ptx::Lattice{a, 4, {{8, n / 2}}}));
  EXPECT_TRUE(ptx::array_uses(alone).at(0).gives_addresses);
  for (const ptx::Launch& writer :
       {launch("rotate", 1, table), launch("scatter", 1, b, table), launch("odd", 1, b)}) {
    const ptx::Analysis both = analyse({scatter, {"writer", writer, {0}}});
    EXPECT_EQ(both.of(1).why_unknown(), "the address of a write at kernels.cu:7 depends on data in memory");
    EXPECT_TRUE(both.of(1).likely[ptx::Mode::write] == ptx::ByteSet(a, b));
  }
}

TEST_F(Reading, ATableIsNotBlamedWhenTheLoopsAreTooLong) {
  EXPECT_EQ(accesses_of(launch("pairs", 4, table, a, b, 8)).why_unknown(), "");
  EXPECT_EQ(accesses_of(launch("pairs", 4, table, a, b, 20'000)).why_unknown(),
            "the address of a read at kernels.cu:38 depends on more steps than are followed");
}

TEST_F(Reading, WhatIsNotUnderstoodIsUnknownAndKeepsItsPlace) {
  EXPECT_EQ(accesses_of(launch("odd", 1, a)).why_unknown(),
            "it has the instruction discard.global.L2 at kernels.cu:14");
  EXPECT_EQ(accesses_of(launch("absent", 1, a)).why_unknown(), ptx::lacks_ptx);
  EXPECT_EQ(accesses_of(launch("copy", 1, a)).why_unknown(),
            "its PTX has other parameters than it was given");
  EXPECT_TRUE(contains(accesses_of(launch("iterate", 1, a)).why_unknown(), "a read at kernels.cu:17"));
  for (const ptx::Launch& vague :
       {launch("odd", 1, b), launch("called", 1, b, b), launch("textured", 1, c, b)}) {
    const ptx::Analysis analysis = analyse({copy(table, a), {"vague", vague, {0}}, copy(table, c, {1})});
    EXPECT_EQ(analysis.dependencies(1, 4), (Edges{{}, {0}, {1}}));
  }
}

TEST_F(Reading, AnUnknownOffsetKeepsEveryEdgeThatItMayNeed) {
  for (const ptx::Launch& writer : {launch("backwards", 1, table, b), launch("either", 1, b, c, a)})
    EXPECT_EQ(analyse({{"writer", writer}, copy(a, table, {0}, 1)}).dependencies(1, 3), (Edges{{}, {0}}));
  EXPECT_TRUE(analyse({{"writer", launch("either", 1, b, c, a)}}).of(1).is_unbounded);
  EXPECT_FALSE(accesses_of(launch("one_based", 1, a, b)).are_known());
  constexpr std::uint64_t piece = 2U << 20U;
  ptx::Steps steps;
  for (const std::uint64_t start : {piece, 2 * piece}) steps.memory->add({start, piece});
  steps.add(1, {{"scatter", launch("scatter", 1, a, piece)}});
  EXPECT_EQ(ptx::Analysis(steps, ptx::Analysis::Values::of_tables).of(1).may_change().size(), 2 * piece);
}

TEST_F(Reading, AnElementOfAVectorThatIsNotUsedIsNotRead) {
  EXPECT_EQ(hazards_of({{"length", launch("length", 1, a, b)}, {"memset", ptx::Transfer{{}, {a + 12, 4}}}}),
            "");
  EXPECT_NE(hazards_of({{"length", launch("length", 1, a, b)}, {"memset", ptx::Transfer{{}, {a + 8, 4}}}}),
            "");
}

TEST_F(Reading, GivesTheRolesOfArraysAndTheTrueDependencies) {
  const ptx::Analysis analysis = analyse({copy(a, c), copy(table, b, {0}), copy(c, a, {1})});
  Words roles;
  for (const ptx::ArrayUse& use : ptx::array_uses(analysis))
    roles.push_back(use.allocation->name + " " + word_of(use.role));
  EXPECT_EQ(roles, (Words{"a state", "c scratch", "table table", "b output"}));
  EXPECT_EQ(analysis.dependencies(1, 4), (Edges{{}, {}, {0}}));
  EXPECT_EQ(analyse({copy(a, c), copy(c, a)}).dependencies(1, 3), (Edges{{}, {}}));
}

TEST_F(Reading, HugeGridsNeedNoListOfThreads) {
  constexpr std::uint64_t side = 1000, far = std::uint64_t{1} << 40U;
  const ptx::Accesses periodic =
      accesses_of(launch("periodic", side * side * side / 256 + 1, far, 2 * far, int{side}));
  EXPECT_FALSE(periodic.effort.lists_threads || periodic.outcome.lacked_effort);
  EXPECT_EQ(periodic.known[ptx::Mode::write].certain.size(), side * side * side * 4);
  EXPECT_TRUE(periodic.contested.empty());
  const ptx::Accesses fixed = accesses_of(launch("fixed", 400'000, far, 2 * far));
  EXPECT_FALSE(fixed.effort.lists_threads || fixed.outcome.lacked_effort);
  EXPECT_EQ(fixed.known[ptx::Mode::write].certain.size(), 9999ULL * 9999 * 4);
}

TEST_F(Reading, ArgumentsHaveTypesAndPaddingIsNoChange) {
  const auto find_code = [&] { return std::make_shared<const ptx::Launch>(launch("mixed", 1)); };
  const auto info = std::make_shared<const capture::KernelInfo>(
      capture::KernelInfo{0, "mixed", {{0, 32}, {32, 4}}, {}, std::async(std::launch::deferred, find_code)});
  const auto step_with = [&](char filler, double dt) {
    std::string arguments(36, filler);
    arguments[0] = 1;
    std::memcpy(&arguments[8], &dt, sizeof dt);
    std::memcpy(&arguments[24], &a, sizeof a);
    return capture::Step{{{.name = "mixed",
                           .kernel = info,
                           .arguments = arguments + capture::packed(capture::Dimensions{1, 1, 1, 32, 1, 1})}},
                         {{}}};
  };
  const auto used = [&](char filler, double dt) {
    return capture::without_unused_bytes(step_with(filler, dt)).launches[0].arguments;
  };
  EXPECT_EQ(used(1, 0.5), used(2, 0.5));
  EXPECT_NE(used(1, 0.5), used(1, 0.25));
  EXPECT_EQ(step_with(1, 5e-324).changes_since(step_with(1, 0)),
            Words{"in 'mixed', bytes 8 to 15 of argument 1 are 5e-324, and were 0"});
  EXPECT_EQ(capture::key_of(capture::described(step_with(1, 0.5))),
            capture::key_of(capture::described(step_with(2, 0.25))));
}

TEST_F(Reading, OnlyWordsThatAreLoadedAsBitsMayBeAddresses) {
  const auto find_code = [&] { return std::make_shared<const ptx::Launch>(launch("mixed", 1)); };
  capture::KernelInfo info{0, "mixed", {{0, 32}, {32, 4}}};
  const std::array<std::uint64_t, 4> words{a + 1, a + 2, a + 3, a + 4};
  const auto addresses = [&] {
    return capture::Launch{
        .kernel = std::make_shared<const capture::KernelInfo>(info),
        .arguments = capture::packed(words) + capture::packed(0) + capture::packed(capture::Dimensions{})}
        .addresses([&](std::uintptr_t word) { return word > a; });
  };
  EXPECT_EQ(addresses(), std::vector(words.begin(), words.end())) << "without PTX";
  info.find_code = std::async(std::launch::deferred, find_code);
  EXPECT_EQ(addresses(), std::vector{a + 4}) << "the others are padding, a double, and unused";
  EXPECT_TRUE(launch("of_union", 1).kernel->parameters.at(1).may_be_in_an_address(0))
      << "it is also used as a double";
}

TEST_F(Reading, FindsThePtxOfTheCodeThatRuns) {
  const auto has_ptx = [](const std::string& image, int capability) {
    return ptx::Kernel::read(std::make_shared<ptx::Module>(ptx::ptx_of_module(image, "", capability)), "copy")
        ->is_known();
  };
  const auto fatbin = [](Words options) {
    options.emplace_back("-fatbin");
    return output_of_nvcc("extern \"C\" __global__ void copy(int* p) { *p = 1; }", options);
  };
  EXPECT_TRUE(has_ptx(fatbin({"-arch=sm_90"}), 90));
  EXPECT_TRUE(has_ptx(fatbin({"-arch=sm_90", "-no-compress"}), 90));
  if (toolkit_version() >= 12080) {
    EXPECT_TRUE(has_ptx(fatbin({"-arch=sm_90", "-compress-mode=speed"}), 90));
  }
  EXPECT_FALSE(has_ptx(fatbin({"-gencode=arch=compute_90,code=sm_90"}), 90));
  const std::string mixed =
      fatbin({"-gencode=arch=compute_75,code=compute_75", "-gencode=arch=compute_80,code=sm_80"});
  EXPECT_FALSE(has_ptx(mixed, 86));
  EXPECT_TRUE(has_ptx(mixed, 90));
  const std::string cubin = output_of_nvcc(kernels_to_read, {"-arch=sm_90", "-lineinfo", "-cubin"});
  EXPECT_TRUE(ptx::Kernel::read(std::make_shared<ptx::Module>(ptx::ptx_of_module("", cubin, 90)), "copy")
                  ->is_known());
}

TEST_F(Reading, ExplainAndReportNeedNoGpuForARecording) {
  HandMade made;
  const std::string code = output_of_nvcc(kernels_to_read, {"-arch=sm_90", "-lineinfo", "-fatbin"});
  made.run.compute_capability = 90;
  made.run.memory_bandwidth = 1e9;
  made.run.modules[0].portable = {made.data.size(), code.size()};
  made.data += code;
  made.run.kernels[0].symbol = "rotate";
  for (record::Operation& operation : made.run.window.operations)
    operation.launch = {operation.launch.kernel, {1, 1, 1, 2, 1, 1}, capture::packed(std::uint64_t{4096})};
  made.save("app.rec");
  ASSERT_TRUE(exits(cli::success, {"explain", "app.rec", "--json", "app.json"}));
  EXPECT_TRUE(contains(out, "app: Step 5 launches 2 kernels, and the accesses of 1 are known"));
  EXPECT_TRUE(contains(out, "They move about 24 B, which takes 0.024 us at 1 GB/s"));
  EXPECT_TRUE(contains(out, "  state\n"));
  EXPECT_TRUE(contains(out, "- 'a<b': it has no PTX for this GPU, so it may touch anything."));
  for (const char* file : {"app.rec", "app.json"}) {
    ASSERT_TRUE(exits(cli::success, {"report", file, "--out", "page.html"}));
    EXPECT_TRUE(contains(read_text("page.html"), "a&#60;b ?</text>"));
    EXPECT_FALSE(contains(read_text("page.html"), "a<b"));
  }
  EXPECT_TRUE(exits(cli::success, {"explain", "app.rec", "--json", "app.json", "--bandwidth", "2"}));
  EXPECT_TRUE(contains(out, "0.012 us"));
  EXPECT_TRUE(exits(cli::bad_input, {"explain", "app.rec", "--json", "case.toml"}));
  EXPECT_TRUE(exits(cli::bad_input, {"explain"}));
}

}  // namespace
}  // namespace lockstep::test

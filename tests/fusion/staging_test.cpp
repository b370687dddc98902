// Kernels that stage their input in shared memory, as tiles see them.
#include <lockstep/fusion/captured/advice.hpp>
#include <lockstep/tests/fusion/cycle_test.hpp>

namespace lockstep::test {
namespace {

constexpr const char* staging_source = R"(
#define KERNEL(name) extern "C" __global__ void name(float* to, const float* u, int w, int h, float wall)
#define PLACE const int s = threadIdx.x, t = threadIdx.y, x = blockIdx.x * 16 + s, y = blockIdx.y * 16 + t
#define WRAPPED(x, y) u[((y) + h) % h * w + ((x) + w) % w]
#define WALLED(x, y) ((x) >= 0 && (x) < w && (y) >= 0 && (y) < h ? u[(y) * w + (x)] : wall)
#define STENCIL __syncthreads(); \
  to[y * w + x] = tile[t + 1][s] + 2 * tile[t + 1][s + 2] + 3 * tile[t][s + 1] + 4 * tile[t + 2][s + 1]
#define FROM_THE_EDGES(AT) __shared__ float tile[18][18]; PLACE; tile[t + 1][s + 1] = AT(x, y); \
  if (s == 0) tile[t + 1][0] = AT(x - 1, y), tile[t + 1][17] = AT(x + 16, y); \
  if (t == 0) tile[0][s + 1] = AT(x, y - 1), tile[17][s + 1] = AT(x, y + 16)
KERNEL(plain) {
  PLACE;
  to[y * w + x] = WRAPPED(x - 1, y) + 2 * WRAPPED(x + 1, y) + 3 * WRAPPED(x, y - 1) + 4 * WRAPPED(x, y + 1);
}
KERNEL(edges) { FROM_THE_EDGES(WRAPPED); STENCIL; }
KERNEL(with_a_sine) { FROM_THE_EDGES(WRAPPED); STENCIL + sinf(wall + x); }
KERNEL(walled) { FROM_THE_EDGES(WALLED); STENCIL; }
KERNEL(cleared_first) {
  __shared__ float tile[18][18];
  PLACE;
  for (int i = t * 16 + s; i < 18 * 18; i += 256) tile[i / 18][i % 18] = 0;
  __syncthreads();
  for (int i = t * 16 + s; i < 18 * 18; i += blockDim.x * blockDim.y)
    tile[i / 18][i % 18] = WRAPPED(x - s + i % 18 - 1, y - t + i / 18 - 1);
  STENCIL;
}
KERNEL(copied_on) {
  __shared__ float first[18][18], tile[18][18];
  PLACE;
  for (int i = t * 16 + s; i < 18 * 18; i += 256) first[i % 18][i / 18] = WRAPPED(x - s + i % 18 - 1, y - t + i / 18 - 1);
  __syncthreads();
  tile[t][s] = first[s][t];
  if (s < 2) tile[t][s + 16] = first[s + 16][t];
  if (t < 2) tile[t + 16][s] = first[s][t + 16];
  if (s < 2 && t < 2) tile[t + 16][s + 16] = first[s + 16][t + 16];
  STENCIL;
}
#define SQUARED(x, y) WRAPPED(x, y) * WRAPPED(x, y)
KERNEL(computed) { FROM_THE_EDGES(SQUARED); STENCIL; }
KERNEL(clipped) { FROM_THE_EDGES(WRAPPED); if (u[y * w + x] > 1e9f) tile[t + 1][s + 1] = 0; STENCIL; }
KERNEL(upwind) { FROM_THE_EDGES(WRAPPED); __syncthreads(); to[y * w + x] = tile[t + 1][u[y * w + x] > 0 ? s : s + 2]; }
KERNEL(transposed) {
  __shared__ float tile[16][16];
  PLACE;
  tile[t][s] = to[y * w + x];
  __syncthreads();
  to[y * w + x] = tile[s][t];
}
extern "C" __global__ void shifted(float* to, const float* u, int w, int h, int shift, int row) {
  FROM_THE_EDGES(WRAPPED);
  __syncthreads();
  to[y * w + x] = t == row ? ((volatile float*)tile[0])[s] : tile[t + 1][s + 1 + shift];
}
KERNEL(sideways) { FROM_THE_EDGES(WRAPPED); __syncthreads(); to[y * w + x] = tile[t + 1][s + 1 + int(wall)]; }
KERNEL(written_twice) { FROM_THE_EDGES(WRAPPED); STENCIL; __syncthreads(); if (wall > 1 && t == 0) to[(y + 9) * w + x] = 0; }
KERNEL(waits_apart) {
  __shared__ float tile[16][16];
  PLACE;
  if (t < 8) asm volatile("barrier.sync 0; // first" ::: "memory");
  tile[t][s] = u[y * w + x];
  to[y * w + x] = ((volatile float*)tile[t % 8 + 8])[s];
  if (t >= 8) asm volatile("barrier.sync 0; // last" ::: "memory");
}
KERNEL(produced) {
  __shared__ float tile[8][16];
  PLACE;
  if (t >= 8) {
    tile[t - 8][s] = u[y * w + x];
    asm volatile("barrier.sync 0; // producers" ::: "memory");
  } else {
    asm volatile("barrier.sync 0; // consumers" ::: "memory");
    if (wall > 0) to[y * w + x] = tile[t][s];
  }
}
KERNEL(consumed) { PLACE; if (t < 8) to[y * w + x] = u[(y + 8) * w + x]; }
#define PENCIL(name, AT, STEP) KERNEL(name) { \
  const int s = threadIdx.x, t = threadIdx.y, a = blockIdx.x, b = blockIdx.y, i = AT; \
  to[i] = u[i] + (STEP ? u[i - STEP] : 0); }
PENCIL(along_x, (b * h + 2 * a + t) * w + s, (s > 0))
PENCIL(along_y, (b * h + t) * w + 2 * a + s, (t > 0) * w)
PENCIL(along_z, (t * h + b) * w + 2 * a + s, (t > 0) * w * h)
KERNEL(shuffled) { PLACE; to[y * w + x] = __shfl_xor_sync(~0U, WRAPPED(x, y + 1), 1); }
)";

class StagedKernels : public CycleTest {
 protected:
  StagedKernels() : CycleTest(staging_source) {}

  /// From u to v, and back.
  [[nodiscard]] std::unique_ptr<captured::Cycle> sweeps(const char* kernel) const {
    std::vector both{launch(kernel, 1, v, u, width, height, 0.5F),
                     launch(kernel, 1, u, v, width, height, 0.5F)};
    for (ptx::Launch& one : both) one.sizes = {width / 16, height / 16, 1, 16, 16, 1};
    return cycle_of(both);
  }

  using Addresses = std::map<std::uint64_t, std::uint64_t>;

  /// Each thread's address, for each read of the first sweep.
  static std::set<Addresses> reads_of(const captured::Cycle& cycle) {
    std::set<Addresses> all;
    for (const auto& [site, origin, spans] : cycle.unstaged()[0].sites) {
      Addresses own;
      for (const ptx::Span& span : spans->list) {
        for (std::uint64_t thread = span.thread; thread < span.end(); ++thread)
          own[thread] = span.address_of(thread);
      }
      if (site->mode == ptx::Mode::read) all.insert(own);
    }
    return all;
  }

  static std::string tile_code_of(const captured::Cycle& cycle) {
    return program_of(cycle, {.tiling = {{{{3, 4, 1}, 256}}, 4}}).parts.at(0).kernels.at(0).ptx;
  }
};

TEST_F(StagedKernels, ReadWhatThePlainStencilReads) {
  const std::set<Addresses> expected = reads_of(*sweeps("plain"));
  ASSERT_EQ(expected.size(), 4U);
  for (const char* kernel : {"edges", "with_a_sine", "cleared_first", "copied_on"}) {
    const auto cycle = sweeps(kernel);
    EXPECT_EQ(cycle->unstaged()[0].why_not_unstaged, "") << kernel;
    EXPECT_TRUE(reads_of(*cycle) == expected) << kernel;
    EXPECT_EQ(count_of(R"(ld\.global\.(nc\.)?f32)", tile_code_of(*cycle)), 0) << kernel;
  }
}

TEST_F(StagedKernels, BarriersOrderTheAccessesOfSeparateBranches) {
  EXPECT_TRUE(reads_of(*sweeps("produced")) == reads_of(*sweeps("consumed")));
}

TEST_F(StagedKernels, AnIndexInSharedMemoryIsPartOfTheKey) {
  const auto shifted = [&](int shift) {
    ptx::Launch one = launch("shifted", 1, v, u, width, height, shift, -1);
    one.sizes = {width / 16, height / 16, 1, 16, 16, 1};
    return one;
  };
  const ptx::Launch left = shifted(-1);
  ptx::Launch right = shifted(1);
  right.kernel = left.kernel;
  EXPECT_NE(left.key(), right.key());
  std::set<Addresses> both = reads_of(*cycle_of({left}));
  both.merge(reads_of(*cycle_of({right})));
  EXPECT_EQ(both.size(), 2U);
  EXPECT_TRUE(std::ranges::includes(reads_of(*sweeps("plain")), both));
}

TEST_F(StagedKernels, PencilsAlongEachAxisShowOneGrid) {
  constexpr int side = 16;
  std::vector all{launch("along_x", 1, v, u, side, side, 0.0F), launch("along_y", 1, w, u, side, side, 0.0F),
                  launch("along_z", 1, table, u, side, side, 0.0F),
                  launch("along_x", 1, u, v, side, side, 0.0F)};
  for (ptx::Launch& one : all) {
    const bool is_along_x = one.kernel->symbol == "along_x";
    one.sizes = {side / 2, side, 1, is_along_x ? side : 2U, is_along_x ? 2U : side, 1};
  }
  const auto cycle = cycle_of(all);
  const captured::Geometry geometry(*cycle, all_of(*cycle));
  ASSERT_EQ(geometry.grids.size(), 4U);
  for (const captured::Grid& grid : geometry.grids)
    EXPECT_EQ(grid.counts, (captured::Grid::Indices{side, side, side, 1}));
}

TEST_F(StagedKernels, ThreadsAtAWallFindItsValue) {
  const auto cycle = sweeps("walled");
  std::multiset<std::size_t> threads;
  for (const Addresses& one : reads_of(*cycle)) threads.insert(one.size());
  EXPECT_EQ(threads, (std::multiset<std::size_t>{n - width, n - width, n - height, n - height}));
  EXPECT_EQ(count_of(R"(setp\.ne\.u32 %ls_has_element)", tile_code_of(*cycle)), 2 * 4);
}

TEST_F(StagedKernels, AreNotTiledIfTheyShareMoreThanCopies) {
  for (const auto& [kernel, reason] :
       {std::pair{"computed", "pass computed values through shared memory at kernels.cu:"},
        {"clipped", "data decide what it puts into shared memory"},
        {"upwind", "shared memory"},
        {"transposed", "stages what the kernel overwrites"},
        {"sideways", "too hard to follow"},
        {"written_twice", "another of its threads writes there too"},
        {"waits_apart", "unequal numbers of barriers"},
        {"shuffled", "work together within a warp"}}) {
    const auto cycle = sweeps(kernel);
    EXPECT_EQ(captured::TiledRun::in(*cycle, all_of(*cycle)), nullptr) << kernel;
    EXPECT_TRUE(contains(why_not_tiled(cycle->unstaged(), 0).value_or(""), reason)) << kernel;
  }
  EXPECT_TRUE(contains(advice_on(*sweeps("computed")).back(), "compute those in a kernel of their own"));
}

}  // namespace
}  // namespace lockstep::test

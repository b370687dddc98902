// What is derived from a kernel's PTX, against what the same source touches on the host.
#include <dlfcn.h>

#include <lockstep/tests/ptx/compiled.hpp>
#include <lockstep/tests/ptx/random_kernels.hpp>

namespace lockstep::test {
namespace {

/// Two bytes that a thread reads or writes.
struct Touched {
  std::uint64_t address, thread;
  ptx::Mode mode;
  auto operator<=>(const Touched&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 errs
};

struct TouchLog {
  void add(std::uint64_t address, std::uint64_t bytes, bool is_write, std::uint64_t thread) {
    for (std::uint64_t at = address; at < address + bytes; at += 2)
      all.push_back({at, thread, is_write ? ptx::Mode::write : ptx::Mode::read});
  }

  void finish() {
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
  }

  [[nodiscard]] ptx::ByteSet bytes(bool is_write) const {
    ptx::ByteSet::Builder set;
    for (const Touched& one : all) set.add(one.address, (one.mode == ptx::Mode::write) == is_write ? 2 : 0);
    return set.build();
  }

  /// Those that one thread writes and another touches.
  [[nodiscard]] ptx::ByteSet contested() const {
    ptx::ByteSet::Builder shared;
    for (std::size_t i = 1; i < all.size(); ++i)
      shared.add(all[i].address,
                 all[i].address == all[i - 1].address && all[i].thread != all[i - 1].thread ? 2 : 0);
    return shared.build() & bytes(true);
  }

  std::vector<Touched> all;
};

std::uint64_t thread_at(std::uint64_t x, std::uint64_t y, std::uint64_t z) { return x | y << 20U | z << 40U; }

class DerivedTouches final : public ptx::ThreadObserver {
 public:
  using ThreadObserver::see;

  void see(const ptx::ListedAccess& access) override {
    const auto& [x, y, z] = access.position;
    for (std::size_t lane = 0; lane < access.threads; ++lane) {
      for (TouchLog* log : {&possible, &certain}) {
        if (log == &possible || access.is_certain)
          log->add(access.address.in_lane(lane), access.bytes, access.site->mode == ptx::Mode::write,
                   thread_at(x.in_lane(lane), y.in_lane(lane), z.in_lane(lane)));
      }
    }
  }

  TouchLog possible, certain;
};

TouchLog touches_on_host(void* library, const RandomKernel& kernel, const RandomArguments& arguments) {
  struct Three {
    unsigned x, y, z;
  };

  static TouchLog log;
  static std::uint64_t thread = 0;
  *static_cast<void (**)(const void*, std::size_t, bool)>(dlsym(library, "log_access")) =
      [](const void* at, std::size_t bytes, bool is_write) {
        log.add(reinterpret_cast<std::uintptr_t>(at), bytes, is_write, thread);
      };
  const auto function = reinterpret_cast<void (*)(RandomArguments, Three, Three, Three, Three)>(
      dlsym(library, kernel.name.c_str()));
  const Three grid{kernel.sizes[0], kernel.sizes[1], kernel.sizes[2]},
      block{kernel.sizes[3], kernel.sizes[4], kernel.sizes[5]};
  for (unsigned z = 0; z < grid.z * block.z; ++z) {
    for (unsigned y = 0; y < grid.y * block.y; ++y) {
      for (unsigned x = 0; x < grid.x * block.x; ++x) {
        thread = thread_at(x, y, z);
        function(arguments, {x % block.x, y % block.y, z % block.z}, {x / block.x, y / block.y, z / block.z},
                 block, grid);
      }
    }
  }
  log.finish();
  return std::exchange(log, {});
}

class RandomKernels : public CompiledTest, public testing::WithParamInterface<unsigned> {
 protected:
  RandomKernels() {
    for (int i = 0; i < RandomKernel::table_size; ++i) table_.push_back(i * i * 7 % 613 - 20);
  }

  /// Returns whether all its addresses were known.
  bool check(const RandomKernel& kernel, void* library) {
    constexpr std::uint64_t gap = std::uint64_t{1} << 36U;
    const auto [nx, ny, nz, shift] = kernel.numbers;
    const RandomArguments arguments{
        gap, 2 * gap, 3 * gap, reinterpret_cast<std::uintptr_t>(table_.data()), 4 * gap, 5 * gap, 6 * gap, nx,
        ny,  nz,      shift};
    ptx::Steps steps;
    for (std::uint64_t array = 1; array <= 6; ++array) steps.memory->add({array * gap - gap / 4, gap / 2});
    steps.memory->add({arguments.table, table_.size() * sizeof(int), "",
                       [&](std::uint64_t offset, std::span<std::byte> to) {
                         std::ranges::copy(std::as_bytes(std::span(table_)).subspan(offset, to.size()),
                                           to.begin());
                       }});
    steps.operations.push_back(
        {kernel.name,
         ptx::Launch{ptx::Kernel::read(module, kernel.name), kernel.sizes, {capture::packed(arguments)}}});
    const ptx::Analysis analysis(std::move(steps), ptx::Analysis::Values::of_tables);
    const ptx::Accesses& accesses = analysis.of(0);
    DerivedTouches derived;
    analysis.show(0, derived);
    derived.possible.finish();
    derived.certain.finish();
    const TouchLog real = touches_on_host(library, kernel, arguments);
    EXPECT_TRUE(std::ranges::includes(real.all, derived.certain.all));
    for (const ptx::Mode mode : {ptx::Mode::read, ptx::Mode::write}) {
      const bool is_write = mode == ptx::Mode::write;
      EXPECT_TRUE((real.bytes(is_write) - accesses.bounds[mode]).empty());
      EXPECT_TRUE(accesses.known[mode].possible == derived.possible.bytes(is_write));
      EXPECT_TRUE(accesses.known[mode].certain == derived.certain.bytes(is_write));
    }
    EXPECT_TRUE((derived.possible.contested() - accesses.contested).empty());
    EXPECT_TRUE(!accesses.are_known() || std::ranges::includes(derived.possible.all, real.all));
    if (!kernel.depends_on_data) {
      EXPECT_EQ(accesses.why_unknown(), "");
      EXPECT_TRUE(derived.possible.all == real.all && derived.certain.all == real.all);
    }
    return accesses.are_known();
  }

 private:
  std::vector<int> table_;
};

TEST_P(RandomKernels, DerivedAccessesCoverThoseOnTheHostAndAreExactWithoutData) {
  constexpr unsigned count = 250;
  std::vector<RandomKernel> kernels;
  std::string source = RandomKernel::heading();
  for (unsigned seed = GetParam(); seed < GetParam() + count; ++seed)
    source += kernels.emplace_back(seed).source;
  compile(source, {std::array{"-arch=sm_90", "-arch=sm_75", "-arch=sm_90", "-arch=" LOCKSTEP_NEWEST_GPU}.at(
                      GetParam() / count % 4)});
  output_of_nvcc(source, {"-x", "c++", "-DHOST", "-shared", "-cudart=none", "-Xcompiler=-fPIC,-fwrapv"});
  void* library = dlopen(std::filesystem::absolute("kernels.out").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  unsigned known = 0;
  for (const RandomKernel& kernel : kernels) {
    SCOPED_TRACE(kernel.source);
    known += check(kernel, library) ? 1 : 0;
  }
  EXPECT_GE(known, count * 95 / 100);
  dlclose(library);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomKernels, testing::Values(0, 250, 500, 750));

}  // namespace
}  // namespace lockstep::test

// Times the reading of a step of 30 kernels: their code, accesses, hazards, roles and dependencies. It
// launches nothing, and needs no GPU.
#include <cmath>
#include <cstdio>

#include <sys/resource.h>

#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/loaded_code.hpp>
#include <lockstep/ptx/roles.hpp>

namespace {

__device__ int global_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

}  // namespace

// Each has n threads or a few more. The first three take them as a square or a cube with that side.
extern "C" {

__global__ void interior(const double* u, double* v, const int* /*table*/, int /*n*/, int side) {
  const int i = global_index(), x = i % side, y = i / side;
  if (x > 0 && x < side - 1 && y > 0 && y < side - 1) v[i] = u[i - side] + u[i - 1] + u[i + 1] + u[i + side];
}

__global__ void red_black(const double* u, double* v, const int* /*table*/, int /*n*/, int side) {
  const int i = global_index(), x = i % side, y = i / side;
  if (y < side && (x + y) % 2 == 0)
    v[i] = u[i] + v[y * side + min(x + 1, side - 1)] + v[max(y - 1, 0) * side + x];
}

__global__ void periodic(const double* u, double* v, const int* /*table*/, int /*n*/, int side) {
  const int i = global_index(), x = i % side, y = i / side % side, z = i / side / side;
  const auto at = [&](int a, int b, int c) {
    return u[((c + side) % side * side + (b + side) % side) * side + (a + side) % side];
  };
  if (z < side)
    v[i] = at(x - 1, y, z) + at(x + 1, y, z) + at(x, y - 1, z) + at(x, y + 1, z) + at(x, y, z - 1) +
           at(x, y, z + 1);
}

__global__ void fields(const double* u, double* v, const int* /*table*/, int n, int /*side*/) {
  if (const int i = global_index(); i < n)
    reinterpret_cast<float2*>(v)[i].y += u[i] > 0 ? sinf(static_cast<float>(u[i])) : 0;
}

__global__ void upwind(const double* u, double* v, const int* /*table*/, int n, int /*side*/) {
  if (const int i = global_index(); i > 0 && i < n - 1) v[i] = u[u[i] > 0 ? i - 1 : i + 1];
}

__global__ void gather(const double* u, double* v, const int* table, int n, int /*side*/) {
  if (const int i = global_index(); i < n) v[i] = u[table[i]] + u[table[n - 1 - i]];
}
}

namespace {

using namespace lockstep;

constexpr int kernels = 30, threads = 256;

ptx::Steps step_of(const std::vector<const char*>& names, int n) {
  const auto address_of = [](int array) { return (std::uint64_t{1} + array) << 32U; };
  const auto bytes_of = [](auto value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  ptx::Steps steps;
  for (int array = 0; array < kernels; ++array) steps.memory->add({address_of(array), sizeof(double) * n});
  // A shuffle within a few thousand elements, as the nodes of a mesh have.
  steps.memory->add(
      {address_of(kernels), sizeof(int) * n, "", [n](std::uint64_t offset, std::span<std::byte> to) {
         for (std::uint64_t i = 0; i < to.size() / sizeof(int); ++i) {
           const std::uint64_t index = offset / sizeof(int) + i;
           reinterpret_cast<int*>(to.data())[i] = static_cast<int>((index + index * index % 4099) % n);
         }
       }});
  std::vector<ptx::Operation> step;
  for (int k = 0; k < kernels; ++k) {
    const std::string name = names[k % names.size()];
    const auto side = static_cast<int>(name == "periodic" ? std::cbrt(n) + 1e-6 : std::sqrt(n));
    step.push_back({name,
                    ptx::Launch{ptx::kernel_in_process(name, 0),
                                {static_cast<std::uint32_t>(n / threads + 1), 1, 1, threads, 1, 1},
                                {bytes_of(address_of(k)), bytes_of(address_of((k + 1) % kernels)),
                                 bytes_of(address_of(kernels)), bytes_of(n), bytes_of(side)}},
                    std::vector<int>(k > 0 ? 1 : 0, k - 1)});
  }
  steps.add(1, std::move(step));
  return steps;
}

void time_reading(const char* label, const std::vector<const char*>& names, int n) {
  const Stopwatch watch;
  const ptx::Analysis analysis(step_of(names, n), ptx::Analysis::Values::of_tables);
  const std::size_t results = ptx::find_hazards(analysis).found.size() + ptx::array_uses(analysis).size() +
                              analysis.dependencies(1, kernels + 1).size();
  const double seconds = watch.seconds();
  for (const std::size_t operation : analysis.distinct()) {
    if (!analysis.of(operation).are_known() || results == 0)
      throw std::logic_error(analysis.of(operation).why_unknown());
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%s | %s | %d | %.2f | %ld\n", label, with_commas(n).c_str(), cpu_threads(), seconds,
              usage.ru_maxrss / 1000);
}

}  // namespace

int main() try {
  std::puts("30 kernels | Threads of each | Cores | Seconds | Peak MB so far");
  for (const int n : {1'000'000, 16'000'000}) {
    time_reading("Stencils and fields", {"interior", "red_black", "periodic", "fields", "upwind"}, n);
    time_reading("Five of them through a table",
                 {"interior", "red_black", "periodic", "fields", "upwind", "gather"}, n);
    time_reading("All through a table", {"gather"}, n);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "lockstep-reading: %s\n", error.what());
  return 1;
}

#include <random>
#include <vector>

#include <fmt/format.h>

#include <lockstep/tests/ptx/random_kernels.hpp>

namespace lockstep::test {
namespace {

class KernelWriter {
 public:
  KernelWriter(unsigned seed, RandomKernel& kernel)
      : random_(seed), kernel_(kernel), may_use_data_(below(3) == 0) {}

  std::string body() {
    const int dimensions = 1 + below(3);
    auto& [nx, ny, nz, shift] = kernel_.numbers;
    nx = dimensions == 1 ? 200 + below(1200) : 5 + below(dimensions == 2 ? 60 : 16);
    ny = dimensions > 1 ? 3 + below(dimensions == 2 ? 24 : 8) : 1;
    nz = dimensions > 2 ? 2 + below(6) : 1;
    shift = 1 + below(5);
    // A size that the compiler knows turns a division into a product.
    width_ = below(2) == 0 ? "a.nx" : std::to_string(nx);
    const bool is_flat = dimensions == 1 || below(2) == 0, strides = is_flat && below(4) == 0;
    const auto over = [](int points, int threads) {
      return static_cast<std::uint32_t>((points + threads - 1) / threads);
    };
    const std::uint32_t wide = pick<int>({32, 64, 96, 128}), bx = pick<int>({4, 8, 16}),
                        by = pick<int>({1, 2, 4}), bz = dimensions > 2 ? 2 : 1;
    kernel_.sizes =
        is_flat ? std::array<std::uint32_t, 9>{strides ? 2 : over(nx * ny * nz, wide), 1, 1, wide, 1, 1}
                : std::array<std::uint32_t, 9>{over(nx, bx), over(ny, by), over(nz, bz), bx, by, bz};
    const std::string type = pick<std::string>({"int", "int", "unsigned", "long long", "size_t"});
    std::string text =
        is_flat ? fmt::format(
                      "for ({0} g = ({0})blockIdx.x * blockDim.x + threadIdx.x; g < a.nx * a.ny * a.nz; g += "
                      "blockDim.x * gridDim.x) {{\n"
                      "const int i = g, x = g % {1}, y = g / {1} % a.ny, z = g / ({1} * a.ny);\n",
                      type, width_)
                : "{ const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + "
                  "threadIdx.y;\n"
                  "const int z = blockIdx.z * blockDim.z + threadIdx.z, i = (z * a.ny + y) * a.nx + x;\n"
                  "if (x >= a.nx || y >= a.ny || z >= a.nz) return;\n";
    text += "float sum = 0;\n";
    for (int count = 2 + below(4); count > 0; --count) text += statement(0);
    return text + "store(a.out + i, sum);\n" + (is_flat && !strides ? "break; }" : "}");
  }

 private:
  int below(int end) { return static_cast<int>(random_() % end); }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(static_cast<int>(choices.size()))];
  }

  /// Every value goes into the sum, so the compiler can drop no load.
  std::string data() {
    kernel_.depends_on_data = true;
    return fmt::format("(use(sum, load(a.in + {})) > 0.5f)", index(2));
  }

  /// Of a few thousand at most, and perhaps negative.
  std::string index(int depth) {
    const int small = 1 + below(7), mask = pick<int>({1, 3, 7, 31, 12, 5, -4});
    if (depth > 2 || below(4) == 0) return pick(variables_);
    const std::string a = index(depth + 1), b = index(depth + 1);
    if (below(9) == 0) return fmt::format("use(sum, load(a.table + ({} & 1023)))", a);
    if (may_use_data_ && depth == 0 && below(6) == 0)
      return fmt::format("({} ? {} : {})", data(), pick(variables_), pick(variables_));
    return fmt::format(fmt::runtime(pick<std::string>({"({0} + {2})",
                                                       "({0} - {2})",
                                                       "({0} + {1})",
                                                       "({0} - {1})",
                                                       "({0} * {2})",
                                                       "({0} / {2})",
                                                       "({0} % {2})",
                                                       "(({0} + {4} - 1) % {4})",
                                                       "(x == 0 ? {4} - 1 : {0})",
                                                       "smaller({0} + 1, a.nx - 1)",
                                                       "larger({0} - {2}, 0)",
                                                       "(y * {4} + {0} % 64)",
                                                       "({0} & {3})",
                                                       "({0} | {3})",
                                                       "({0} ^ {3})",
                                                       "({0} >> {2})",
                                                       "({0} >> a.shift)",
                                                       "({0} % 32 * (1 << a.shift))",
                                                       "({0} % 50 * ({1} % 7))",
                                                       "int(unsigned({0}) % {2}u)",
                                                       "int(unsigned({0}) / {2}u % 999u)",
                                                       "int(unsigned({0}) * 2654435761u >> 23)",
                                                       "magnitude({0} - 9)",
                                                       "int((unsigned char)({0}))",
                                                       "int(short({0} * 99)) / 64",
                                                       "({0} / (1 + ({1} & 3)))",
                                                       "a.offsets[{0} & 3] % 500",
                                                       "inlined_never({0}, a.shift)",
                                                       "({0} * 1000000007ll >> 31)"})),
                       a, b, small, mask, width_)
               .insert(0, "int(") +
           ")";
  }

  std::string condition() {
    if (may_use_data_ && below(2) == 0) return data();
    const std::string a = pick(variables_), b = pick(variables_);
    return fmt::format(fmt::runtime(pick<std::string>(
                           {"{0} > 0 && {0} < a.nx - 1", "{0} == {2}", "({0} + {1}) % 2 == 0", "{0} < {1}",
                            "unsigned({0} - 1) < {2}u", "{0} != {1} || y == 0", "({0} & 4) != 0"})),
                       a, b, below(9));
  }

  std::string statement(int depth) {
    const int choice = below(depth < 2 ? 12 : 8);
    if (choice < 8) {
      const std::string place = index(0);
      return fmt::format(
          fmt::runtime(std::array{
              "{{ const int at = {}; sum += load(a.in + at); }}\n",
              "{{ const int at = {}; sum += load(a.in + at) * 2; }}\n",
              "{{ const int at = {}; const Four v = load(a.vectors + at); sum += v.x + v.y * v.z + v.w; }}\n",
              "{{ const int at = {}; sum += load(&a.cells[at].mass) + load(&a.cells[at].kind); }}\n",
              "{{ const int at = {}; store(a.out + at, sum); }}\n",
              "{{ const int at = {}; store(a.pairs + at, Two{{sum, 1}}); }}\n",
              "{{ const int at = {}; store(&a.cells_out[at].speed, sum); }}\n",
              "{{ const int at = {}; store(a.out + i, sum = sum + load(a.out + i) + load(a.in + at)); }}\n"}
                           [choice]),
          place);
    }
    if (choice < 10) {
      const std::string test = condition(), first = statement(depth + 1);
      return fmt::format("if ({}) {{ {} }} else {{ {} }}\n", test, first,
                         choice == 8 ? statement(depth + 1) : "");
    }
    const std::string counter = "k" + std::to_string(depth),
                      bound = pick<std::string>(
                          {"3", "a.shift", "(x & 3)", "use(sum, load(a.table + (i & 1023))) % 5"});
    variables_.push_back(counter);
    const std::string inner = statement(depth + 1),
                      leave = below(3) == 0 ? fmt::format("if ({}) {};", condition(),
                                                          pick<std::string>({"break", "continue"}))
                                            : "";
    variables_.pop_back();
    return fmt::format("for (int {0} = 0, end = {1}; {0} < end; ++{0}) {{ {2} {3} }}\n", counter, bound,
                       leave, inner);
  }

  std::mt19937 random_;
  RandomKernel& kernel_;
  bool may_use_data_;
  std::string width_;
  std::vector<std::string> variables_{"i", "i", "x", "y", "z", "int(threadIdx.x)", "int(blockIdx.x)"};
};

}  // namespace

RandomKernel::RandomKernel(unsigned seed) : name("kernel" + std::to_string(seed)) {
  source = fmt::format("KERNEL({}) {{\n{}\n}}\n", name, KernelWriter(seed, *this).body());
}

std::string RandomKernel::heading() {
  return R"(
#include <stddef.h>
struct alignas(16) Four { float x, y, z, w; };
struct alignas(8) Two { float x, y; };
struct Cell { double mass; float speed; short kind; char unused[10]; };
struct Arguments {
  const float* in; const Four* vectors; const Cell* cells; const int* table; float* out; Two* pairs; Cell* cells_out;
  union { struct { int nx, ny, nz, shift; }; int offsets[4]; };
};
#ifdef HOST
struct Three { unsigned x, y, z; };
extern "C" { void (*log_access)(const void*, size_t, bool); }
#define DEVICE static
#define KERNEL(name) extern "C" void name(Arguments a, Three threadIdx, Three blockIdx, Three blockDim, Three gridDim)
template <class T> T load(const T* at) { log_access(at, sizeof(T), false); return {}; }
int load(const int* at) { log_access(at, 4, false); return *at; }
float load(const float* at) { log_access(at, 4, false); return size_t(at) * 2654435761u >> 13 & 1; }
template <class T> void store(T* at, T) { log_access(at, sizeof(T), true); }
#else
#define DEVICE static __device__
#define KERNEL(name) extern "C" __global__ void name(Arguments a)
template <class T> DEVICE T load(const T* at) { return *at; }
template <class T> DEVICE void store(T* at, T value) { *at = value; }
#endif
template <class T> DEVICE T use(float& sum, T value) { sum += value; return value; }
DEVICE int smaller(int a, int b) { return a < b ? a : b; }
DEVICE int larger(int a, int b) { return a < b ? b : a; }
DEVICE int magnitude(int a) { return a < 0 ? -a : a; }
DEVICE __attribute__((noinline)) int inlined_never(int a, int b) { return a > 40 ? a - b : a * 2; }
)";
}

}  // namespace lockstep::test

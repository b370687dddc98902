// Plain CUDA solvers, on which to measure fusion: lockstep bench -- lockstep-solvers NAME SIZE STEPS
#include <charconv>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "solvers.cuh"

namespace {

struct Solver {
  const char* name;
  double (*run)(int size, int steps);
  int min_size;
  int max_size;  // keeps every index within an int
  const char* summary;
};

constexpr Solver all_solvers[] = {
    {"rk4", solvers::rk4, 1, 1 << 28, "SIZE pairs of oscillators, in Thrust"},
    {"maxwell", solvers::maxwell, 4, 32768, "Maxwell's equations on SIZE^2 cells"},
    {"burgers", solvers::burgers, 4, 32768, "Burgers' equations on SIZE^2 points"},
    {"atmosphere", solvers::atmosphere, 16, 16384, "A rising thermal on SIZE x SIZE/2 cells"},
    {"spinodal", solvers::spinodal, 4, 1024, "The Cahn-Hilliard equation on SIZE^3 points"},
    {"hydro", solvers::hydro, 2, 512, "Lagrangian gas dynamics on SIZE^3 hexahedra"},
    {"cg", solvers::cg, 2, 32768, "Conjugate gradients on SIZE^2 points"},
};

constexpr int max_steps = 100'000'000;

const Solver& solver_named(const std::string& name) {
  for (const Solver& solver : all_solvers) {
    if (name == solver.name) return solver;
  }
  throw std::invalid_argument("there is no solver named '" + name + "'");
}

int parse_integer(const std::string& name, const std::string& text, int min, int max) {
  int value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || value < min || value > max) {
    throw std::invalid_argument(name + " must be an integer from " + std::to_string(min) + " to " +
                                std::to_string(max) + ", not '" + text + "'");
  }
  return value;
}

void print_usage() {
  std::fputs("Usage: lockstep-solvers NAME SIZE STEPS\n", stderr);
  for (const Solver& solver : all_solvers) std::fprintf(stderr, "  %-12s%s\n", solver.name, solver.summary);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::invalid_argument("expected 3 arguments, got " + std::to_string(argc - 1));
    const Solver& solver = solver_named(argv[1]);
    const int size = parse_integer("SIZE", argv[2], solver.min_size, solver.max_size);
    const int steps = parse_integer("STEPS", argv[3], 1, max_steps);
    const double checksum = solver.run(size, steps);
    if (!std::isfinite(checksum)) throw std::runtime_error("the solution is no longer finite");
    std::printf("%s, size %d, %d steps: checksum %.17g\n", solver.name, size, steps, checksum);
    return 0;
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "lockstep-solvers: %s\n", error.what());
    print_usage();
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lockstep-solvers: %s\n", error.what());
    return 1;
  }
}

// A warm bubble that rises in a dry, compressible atmosphere: finite volumes with fourth-order fluxes and
// hyperviscosity, split by direction. The state is the departure from a hydrostatic background.
#include <cmath>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

enum Field { density, x_momentum, z_momentum, rho_theta, fields };
enum class Direction { x, z };

constexpr int ghosts = 2;
constexpr double gravity = 9.81, gas_constant = 287, heat_capacity = 1004;
constexpr double adiabatic_index = heat_capacity / (heat_capacity - gas_constant);
constexpr double ground_pressure = 1e5, background_theta = 300;

struct Mesh {
  int nx, nz;
  double spacing;

  __host__ __device__ int cell(int field, int i, int k) const {
    return (field * (nz + 2 * ghosts) + k + ghosts) * (nx + 2 * ghosts) + i + ghosts;
  }
  /// The face on the lower side of cell (i, k), in either direction.
  __device__ int face(int field, int i, int k) const { return (field * (nz + 1) + k) * (nx + 1) + i; }
  __device__ int interior(int field, int i, int k) const { return (field * nz + k) * nx + i; }
};

/// The hydrostatic atmosphere at one height.
struct Level {
  double density, pressure;
};

__host__ __device__ double pressure_of(double density_times_theta) {
  return ground_pressure * pow(gas_constant / ground_pressure * density_times_theta, adiabatic_index);
}

Level level_at(double z) {
  const double exner = 1 - gravity * z / (heat_capacity * background_theta);
  const double rho =
      ground_pressure / (gas_constant * background_theta) * std::pow(exner, 1 / (adiabatic_index - 1));
  return {rho, pressure_of(rho * background_theta)};
}

__global__ void wrap_in_x(Mesh mesh, double* state) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x, field = blockIdx.y;
  if (k >= mesh.nz) return;
  for (int g = 0; g < ghosts; ++g) {
    state[mesh.cell(field, -1 - g, k)] = state[mesh.cell(field, mesh.nx - 1 - g, k)];
    state[mesh.cell(field, mesh.nx + g, k)] = state[mesh.cell(field, g, k)];
  }
}

__global__ void reflect_in_z(Mesh mesh, double* state) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, field = blockIdx.y;
  if (i >= mesh.nx) return;
  const double sign = field == z_momentum ? -1 : 1;
  for (int g = 0; g < ghosts; ++g) {
    state[mesh.cell(field, i, -1 - g)] = sign * state[mesh.cell(field, i, g)];
    state[mesh.cell(field, i, mesh.nz + g)] = sign * state[mesh.cell(field, i, mesh.nz - 1 - g)];
  }
}

template <Direction direction>
__global__ void compute_fluxes(Mesh mesh, double* flux, const double* state, const Level* levels,
                               double damping) {
  constexpr int di = direction == Direction::x ? 1 : 0, dk = 1 - di;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int k = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= mesh.nx + di || k >= mesh.nz + dk) return;

  double value[fields], third_difference[fields];
  for (int field = 0; field < fields; ++field) {
    double q[4];
    for (int s = 0; s < 4; ++s) q[s] = state[mesh.cell(field, i + (s - 2) * di, k + (s - 2) * dk)];
    value[field] = 7.0 / 12 * (q[1] + q[2]) - 1.0 / 12 * (q[0] + q[3]);
    third_difference[field] = q[3] - q[0] + 3 * (q[1] - q[2]);
  }

  constexpr Field normal = direction == Direction::x ? x_momentum : z_momentum;
  const Level background = levels[2 * k + di];
  value[density] += background.density;
  value[rho_theta] += background.density * background_theta;
  const double speed = value[normal] / value[density];
  const double pressure = pressure_of(value[rho_theta]) - background.pressure;
  for (int field = 0; field < fields; ++field) {
    const double transport = speed * value[field] + damping * third_difference[field];
    flux[mesh.face(field, i, k)] = field == normal ? transport + pressure : transport;
  }
}

template <Direction direction>
__global__ void compute_tendencies(Mesh mesh, double* tendency, const double* flux, const double* state) {
  constexpr int di = direction == Direction::x ? 1 : 0, dk = 1 - di;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int k = blockIdx.y * blockDim.y + threadIdx.y, field = blockIdx.z;
  if (i >= mesh.nx || k >= mesh.nz) return;
  double rate = (flux[mesh.face(field, i, k)] - flux[mesh.face(field, i + di, k + dk)]) / mesh.spacing;
  if (direction == Direction::z && field == z_momentum) rate -= gravity * state[mesh.cell(density, i, k)];
  tendency[mesh.interior(field, i, k)] = rate;
}

__global__ void update(Mesh mesh, double* out, const double* start, const double* tendency, double dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int k = blockIdx.y * blockDim.y + threadIdx.y, field = blockIdx.z;
  if (i >= mesh.nx || k >= mesh.nz) return;
  out[mesh.cell(field, i, k)] = start[mesh.cell(field, i, k)] + dt * tendency[mesh.interior(field, i, k)];
}

struct Model {
  Mesh mesh;
  DeviceArray<Level> levels;  // at every half cell, from the ground up
  DeviceArray<double> state, stage, flux, tendency;

  /// One step in one direction, by a three-stage Runge-Kutta method.
  template <Direction direction>
  void sweep(double dt) {
    const double damping = 0.02 * mesh.spacing / dt;
    advance<direction>(stage, state, dt / 3, damping);
    advance<direction>(stage, stage, dt / 2, damping);
    advance<direction>(state, stage, dt, damping);
  }

  /// Sets out = state + dt * (the tendency of in).
  template <Direction direction>
  void advance(double* out, double* in, double dt, double damping) {
    const dim3 block(32, 4);
    const dim3 faces(blocks_for(mesh.nx + 1, block.x), blocks_for(mesh.nz + 1, block.y));
    const dim3 cells(blocks_for(mesh.nx, block.x), blocks_for(mesh.nz, block.y), fields);
    if (direction == Direction::x) {
      wrap_in_x<<<dim3(blocks_for(mesh.nz, 128), fields), 128>>>(mesh, in);
    } else {
      reflect_in_z<<<dim3(blocks_for(mesh.nx, 128), fields), 128>>>(mesh, in);
    }
    compute_fluxes<direction><<<faces, block>>>(mesh, flux, in, levels, damping);
    compute_tendencies<direction><<<cells, block>>>(mesh, tendency, flux, in);
    update<<<cells, block>>>(mesh, out, state, tendency, dt);
  }
};

}  // namespace

double atmosphere(int n, int steps) {
  constexpr double width = 20e3, max_speed = 450, wind = 5;
  const Mesh mesh{n, n / 2, width / n};
  const int values = fields * (mesh.nx + 2 * ghosts) * (mesh.nz + 2 * ghosts);
  const double dt = mesh.spacing / max_speed;

  std::vector<Level> levels;
  for (int half = 0; half <= 2 * mesh.nz; ++half) levels.push_back(level_at(half * mesh.spacing / 2));
  std::vector<double> start(values);
  for (int k = 0; k < mesh.nz; ++k) {
    for (int i = 0; i < mesh.nx; ++i) {
      const double x = (i + 0.5) * mesh.spacing - width / 2, z = (k + 0.5) * mesh.spacing - 3e3;
      const double rho = levels[2 * k + 1].density;
      start[mesh.cell(x_momentum, i, k)] = rho * wind * (1 + 0.1 * std::sin(2 * pi * x / width));
      start[mesh.cell(rho_theta, i, k)] = rho * 2 * std::exp(-(x * x + z * z) / 2e6);
    }
  }

  using Array = DeviceArray<double>;
  Model model{mesh, DeviceArray<Level>(levels), Array(start), Array(values), Array(values), Array(values)};
  for (int step = 0; step < steps; ++step) {
    if (step % 2 == 0) {
      model.sweep<Direction::x>(dt);
      model.sweep<Direction::z>(dt);
    } else {
      model.sweep<Direction::z>(dt);
      model.sweep<Direction::x>(dt);
    }
  }
  return model.state.checksum();
}

}  // namespace solvers

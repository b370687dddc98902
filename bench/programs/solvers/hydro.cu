// Lagrangian gas dynamics in a closed box, on a staggered mesh of hexahedra. The kernels know the mesh only
// by its index tables, and loop over either elements or nodes. Nodes gather their forces, so there are no
// atomics.
#include <cmath>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

constexpr int corners = 8, faces = 6;
constexpr double adiabatic_index = 1.4;

struct Vector {
  double x, y, z;
};

__device__ Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vector operator*(double s, Vector a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vector cross(Vector a, Vector b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The bits of a corner's number are its coordinates in the unit cube. A mode is a product of coordinates, and
// has the same bits: 1, 2 and 4 are linear, and the hourglass modes have several.
__device__ double sign_in(int mode, int corner) {
  const int negative = mode & ~corner;
  return ((negative ^ (negative >> 1) ^ (negative >> 2)) & 1) != 0 ? -1 : 1;
}

/// One mode of a nodal field in an element. For a linear mode of the positions, that is the mean edge.
__device__ Vector amplitude(int mode, const Vector* field, const int* nodes) {
  Vector sum{};
  for (int c = 0; c < corners; ++c) sum = sum + sign_in(mode, c) * field[nodes[c]];
  return 0.25 * sum;
}

__global__ void total_stress(int elements, double* stress, const double* pressure, const double* viscosity) {
  const int e = thread_index();
  if (e < elements) stress[e] = pressure[e] + viscosity[e];
}

__global__ void stress_forces(int elements, Vector* corner_force, const double* stress,
                              const Vector* position, const int* element_nodes) {
  const int e = thread_index();
  if (e >= elements) return;
  const int* nodes = element_nodes + corners * e;
  const Vector a = amplitude(1, position, nodes), b = amplitude(2, position, nodes),
               c = amplitude(4, position, nodes);
  const double scale = 0.25 * stress[e];
  for (int k = 0; k < corners; ++k) {
    const Vector area =
        sign_in(1, k) * cross(b, c) + sign_in(2, k) * cross(c, a) + sign_in(4, k) * cross(a, b);
    corner_force[corners * e + k] = scale * area;
  }
}

/// A gas resists only changes of volume, so its mesh would tangle. Weak, damped springs act on every mode.
__global__ void shape_forces(int elements, Vector* corner_force, const Vector* position,
                             const Vector* velocity, const int* element_nodes, const double* mass,
                             double frequency) {
  const int e = thread_index();
  if (e >= elements) return;
  const int* nodes = element_nodes + corners * e;
  const double stiffness = -0.05 * mass[e] * frequency * frequency, damping = -0.002 * mass[e] * frequency;
  Vector forces[corners] = {};
  for (int mode = 1; mode < corners; ++mode) {
    const Vector force =
        stiffness * amplitude(mode, position, nodes) + damping * amplitude(mode, velocity, nodes);
    for (int k = 0; k < corners; ++k) forces[k] = forces[k] + sign_in(mode, k) * force;
  }
  for (int k = 0; k < corners; ++k) corner_force[corners * e + k] = forces[k];
}

__global__ void gather_forces(int nodes, Vector* force, const Vector* corner_force, const int* first_corner,
                              const int* node_corners) {
  const int n = thread_index();
  if (n >= nodes) return;
  Vector sum = force[n];
  for (int k = first_corner[n]; k < first_corner[n + 1]; ++k) sum = sum + corner_force[node_corners[k]];
  force[n] = sum;
}

__global__ void accelerate(int nodes, Vector* acceleration, const Vector* force, const double* node_mass) {
  const int n = thread_index();
  if (n < nodes) acceleration[n] = 1 / node_mass[n] * force[n];
}

/// `walls` lists `count` nodes on the walls across x, then as many for y and for z.
__global__ void hold_walls(int count, Vector* acceleration, const int* walls) {
  const int i = thread_index();
  if (i >= count) return;
  acceleration[walls[i]].x = 0;
  acceleration[walls[count + i]].y = 0;
  acceleration[walls[2 * count + i]].z = 0;
}

__global__ void integrate(int nodes, Vector* value, const Vector* rate, double dt) {
  const int n = thread_index();
  if (n < nodes) value[n] = value[n] + dt * rate[n];
}

__global__ void measure(int elements, double* new_volume, double* length, const Vector* position,
                        const int* element_nodes) {
  const int e = thread_index();
  if (e >= elements) return;
  const int* nodes = element_nodes + corners * e;
  const Vector a = amplitude(1, position, nodes), b = amplitude(2, position, nodes),
               c = amplitude(4, position, nodes);
  new_volume[e] = dot(a, cross(b, c));
  length[e] = sqrt(fmin(dot(a, a), fmin(dot(b, b), dot(c, c))));
}

__global__ void expansion_rate(int elements, double* rate, const double* new_volume, const double* volume,
                               double dt) {
  const int e = thread_index();
  if (e < elements) rate[e] = 2 * (new_volume[e] - volume[e]) / (dt * (new_volume[e] + volume[e]));
}

/// Artificial viscosity under compression, which is reduced where the neighbours are compressed alike.
__global__ void limit_viscosity(int elements, double* viscosity, const double* rate, const int* neighbours,
                                const double* mass, const double* new_volume, const double* sound_speed,
                                const double* length) {
  const int e = thread_index();
  if (e >= elements) return;
  double around = 0;
  for (int f = 0; f < faces; ++f) around += rate[neighbours[faces * e + f]];
  double q = 0;
  if (rate[e] < 0) {
    const double smoothness = fmin(fmax(around / (faces * rate[e]), 0.0), 0.9);
    const double jump = -rate[e] * length[e];
    q = (1 - smoothness) * mass[e] / new_volume[e] * jump * (0.3 * sound_speed[e] + jump);
  }
  viscosity[e] = q;
}

/// The work of the mean of the old and the new pressure, which an ideal gas lets us solve for.
__global__ void update_energy(int elements, double* energy, const double* pressure, const double* viscosity,
                              const double* new_volume, const double* volume, const double* mass) {
  const int e = thread_index();
  if (e >= elements) return;
  const double change = new_volume[e] - volume[e];
  energy[e] = (energy[e] - (0.5 * pressure[e] + viscosity[e]) * change / mass[e]) /
              (1 + 0.5 * (adiabatic_index - 1) * change / new_volume[e]);
}

__global__ void equation_of_state(int elements, double* pressure, double* sound_speed, const double* energy,
                                  const double* new_volume, const double* mass) {
  const int e = thread_index();
  if (e >= elements) return;
  pressure[e] = (adiabatic_index - 1) * energy[e] * mass[e] / new_volume[e];
  sound_speed[e] = sqrt(adiabatic_index * (adiabatic_index - 1) * energy[e]);
}

__global__ void keep_volume(int elements, double* volume, const double* new_volume) {
  const int e = thread_index();
  if (e < elements) volume[e] = new_volume[e];
}

/// The unit cube in n^3 elements of unit density, with a hot spot off its centre.
struct Mesh {
  std::vector<Vector> position;
  std::vector<int> element_nodes, neighbours, first_corner{0}, node_corners, walls;
  std::vector<double> node_mass, energy;

  explicit Mesh(int n) {
    const int m = n + 1;
    const double h = 1.0 / n;
    std::vector<std::vector<int>> corners_at(m * m * m);
    for (int e = 0; e < n * n * n; ++e) {
      const int i = e % n, j = e / n % n, k = e / (n * n);
      for (int c = 0; c < corners; ++c) {
        element_nodes.push_back(((k + c / 4) * m + j + c / 2 % 2) * m + i + c % 2);
        corners_at[element_nodes.back()].push_back(corners * e + c);
      }
      for (const int stride : {1, n, n * n}) {  // at a wall, an element is its own neighbour
        neighbours.push_back(e / stride % n == 0 ? e : e - stride);
        neighbours.push_back(e / stride % n == n - 1 ? e : e + stride);
      }
      const double x = (i + 0.5) * h - 0.3, y = (j + 0.5) * h - 0.4, z = (k + 0.5) * h - 0.45;
      energy.push_back(2 + 0.4 * std::exp(-10 * (x * x + y * y + z * z)));
    }
    for (int node = 0; node < m * m * m; ++node) {
      const int i = node % m, j = node / m % m, k = node / (m * m);
      position.push_back({i * h, j * h, k * h});
      node_corners.insert(node_corners.end(), corners_at[node].begin(), corners_at[node].end());
      first_corner.push_back(node_corners.size());
      node_mass.push_back(corners_at[node].size() * h * h * h / corners);
    }
    for (const int stride : {1, m, m * m}) {
      for (int node = 0; node < m * m * m; ++node) {
        if (node / stride % m % n == 0) walls.push_back(node);
      }
    }
  }
};

}  // namespace

double hydro(int n, int steps) {
  const Mesh mesh(n);
  const int elements = mesh.energy.size(), nodes = mesh.position.size(), wall_nodes = mesh.walls.size() / 3;
  const double frequency = n, dt = 0.25 / frequency;  // sound crosses the box in about unit time
  const std::vector<double> equal_shares(elements, 1.0 / elements);

  DeviceArray<int> element_nodes(mesh.element_nodes), neighbours(mesh.neighbours), walls(mesh.walls);
  DeviceArray<int> first_corner(mesh.first_corner), node_corners(mesh.node_corners);
  DeviceArray<Vector> position(mesh.position), velocity(nodes), acceleration(nodes), force(nodes);
  DeviceArray<Vector> corner_force(corners * elements);
  DeviceArray<double> node_mass(mesh.node_mass), mass(equal_shares), volume(equal_shares),
      energy(mesh.energy);
  DeviceArray<double> new_volume(elements), length(elements), rate(elements), stress(elements);
  DeviceArray<double> pressure(elements), viscosity(elements), sound_speed(elements);

  constexpr unsigned block = 128;
  const unsigned element_grid = blocks_for(elements, block), node_grid = blocks_for(nodes, block);
  measure<<<element_grid, block>>>(elements, new_volume, length, position, element_nodes);
  equation_of_state<<<element_grid, block>>>(elements, pressure, sound_speed, energy, new_volume, mass);

  for (int step = 0; step < steps; ++step) {
    force.clear();
    total_stress<<<element_grid, block>>>(elements, stress, pressure, viscosity);
    stress_forces<<<element_grid, block>>>(elements, corner_force, stress, position, element_nodes);
    gather_forces<<<node_grid, block>>>(nodes, force, corner_force, first_corner, node_corners);
    shape_forces<<<element_grid, block>>>(elements, corner_force, position, velocity, element_nodes, mass,
                                          frequency);
    gather_forces<<<node_grid, block>>>(nodes, force, corner_force, first_corner, node_corners);

    accelerate<<<node_grid, block>>>(nodes, acceleration, force, node_mass);
    hold_walls<<<blocks_for(wall_nodes, block), block>>>(wall_nodes, acceleration, walls);
    integrate<<<node_grid, block>>>(nodes, velocity, acceleration, dt);
    integrate<<<node_grid, block>>>(nodes, position, velocity, dt);

    measure<<<element_grid, block>>>(elements, new_volume, length, position, element_nodes);
    expansion_rate<<<element_grid, block>>>(elements, rate, new_volume, volume, dt);
    limit_viscosity<<<element_grid, block>>>(elements, viscosity, rate, neighbours, mass, new_volume,
                                             sound_speed, length);
    update_energy<<<element_grid, block>>>(elements, energy, pressure, viscosity, new_volume, volume, mass);
    equation_of_state<<<element_grid, block>>>(elements, pressure, sound_speed, energy, new_volume, mass);
    keep_volume<<<element_grid, block>>>(elements, volume, new_volume);
  }
  return energy.checksum() + pressure.checksum();
}

}  // namespace solvers

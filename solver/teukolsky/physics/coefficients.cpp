#include <map>
#include <numbers>

#include <lockstep/core/math.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/solver/teukolsky/physics/coefficients.hpp>
#include <lockstep/solver/teukolsky/physics/harmonics.hpp>
#include <lockstep/solver/teukolsky/physics/kerr.hpp>

namespace lockstep::teukolsky {
namespace {

constexpr double two_pi = 2 * std::numbers::pi;

std::map<int, Integrand> integrands_by_row(const Problem& problem, const std::vector<QuadratureNode>& nodes) {
  const Equation& equation = problem.spec().equation;
  std::map<int, Integrand> rows;
  for (const Group& group : problem.groups()) {
    if (rows.contains(group.w_row)) continue;
    for (int i = 0; i < group.size; ++i) {
      for (int j = 0; j <= i; ++j) {
        const Mode a = problem.mode(group.first_slot + i);
        const Mode b = problem.mode(group.first_slot + j);
        rows[group.w_row + packed(i, j)] = integrand(equation, nodes, a, b, false);
        if (equation.spin_weight != 0)
          rows[group.x_row + packed(i, j)] = integrand(equation, nodes, a, b, true);
      }
    }
  }
  return rows;
}

/// The geometry at one point.
struct Point {
  double r_star, r, delta;
  double w;      ///< r^2 + a^2
  double sigma;  ///< 12 h^2 / w^2
};

std::array<double, RadialRow::count> radial_values(const Equation& equation, double h, const Point& point) {
  const auto [r_star, r, delta, w, sigma] = point;
  const double s = equation.spin_weight;
  const double mass = equation.mass;
  const double a = equation.a;
  std::array<double, RadialRow::count> values{};
  values[RadialRow::drift] = -h * (2 * a * a * delta / r + 2 * s * (r - mass) * w) / (w * w);
  values[RadialRow::v_angular] = -sigma * delta;
  values[RadialRow::v_rest] = -sigma * delta * 2 * (mass * r * (1 + s) - a * a) / (r * r);
  values[RadialRow::v_m2] = sigma * a * a;
  values[RadialRow::v_m] = sigma * 2 * s * a * (r - mass);
  values[RadialRow::t_rest] = -sigma * 2 * s * (r * delta - mass * (r * r - a * a));
  values[RadialRow::t_m] = -sigma * 4 * mass * a * r;
  values[RadialRow::cubic_outer] = equation.lambda / r;
  values[RadialRow::cubic_inner] = -2 * mass * r * w * sigma;
  return values;
}

double source_profile(const Source& source, const Point& point) {
  if (source.kind == Source::Kind::power_law) {
    return point.r_star >= source.r_star_from ? source.amplitude * portable::pow(point.r, -source.beta) : 0.0;
  }
  const double z = (point.r - source.r_center) / source.width;
  return source.amplitude * portable::exp(-0.5 * z * z) / (two_pi * source.width * source.width);
}

double source_arrival(const Source& source, const Point& point) {
  return source.kind == Source::Kind::power_law ? point.r_star + source.delay : source.t_center;
}

/// Points are filled in batches, so that the quadrature runs on vectors and writes whole cache lines.
constexpr int batch_points = 16;
using Batch = std::array<double, batch_points>;

void fill_matrices(const Equation& equation, const std::vector<QuadratureNode>& nodes,
                   const std::map<int, Integrand>& integrands, const std::array<Point, batch_points>& points,
                   double* rows, std::int64_t pitch) {
  const double a = equation.a;
  std::vector<Batch> inverse_a(nodes.size());
  for (std::size_t j = 0; j < nodes.size(); ++j) {
    const double sine2 = (1 - nodes[j].x) * (1 + nodes[j].x);
    for (int i = 0; i < batch_points; ++i)
      inverse_a[j][i] = 1 / (points[i].w * points[i].w - a * a * points[i].delta * sine2);
  }
  for (const auto& [row, entry] : integrands) {
    Batch sum{};
    for (std::size_t j = 0; j < nodes.size(); ++j) {
      for (int i = 0; i < batch_points; ++i) sum[i] = fma(entry.at_node[j], inverse_a[j][i], sum[i]);
    }
    for (int i = 0; i < batch_points; ++i) {
      rows[row * pitch + i] =
          entry.is_x ? -2 * equation.spin_weight * a * points[i].delta * sum[i] : sum[i] / points[i].sigma;
    }
  }
}

}  // namespace

std::vector<double> radial_rows(const Problem& problem) {
  const Case& spec = problem.spec();
  const Equation& equation = spec.equation;
  const Kerr kerr(equation.mass, equation.a);
  const double h = spec.grid.spacing();
  const std::vector<QuadratureNode> nodes = northern_nodes(equation.l_max + 12);
  const std::map<int, Integrand> integrands = integrands_by_row(problem, nodes);
  const std::int64_t pitch = problem.outline().pitch;
  const int stored = problem.outline().points;
  const auto origin = static_cast<int>(problem.slab().first());
  std::vector<double> rows(problem.table_rows() * pitch);

  const int batches = (stored + batch_points - 1) / batch_points;
  parallel_for(batches, cpu_threads(), [&](std::int64_t batch, int /*thread*/) {
    const int first = static_cast<int>(batch) * batch_points;
    std::array<Point, batch_points> points{};
    for (int i = 0; i < batch_points; ++i) {
      const double r_star =
          spec.grid.r_star(origin + std::min(first + i, stored - 1));  // the padding repeats the end
      const auto [r, delta] = kerr.at(r_star);
      const double w = r * r + equation.a * equation.a;
      points[i] = {r_star, r, delta, w, 12 * h * h / (w * w)};
      double* column = &rows[first + i];
      const auto values = radial_values(equation, h, points[i]);
      for (int row = 0; row < RadialRow::count; ++row) column[row * pitch] = values[row];
      for (std::size_t k = 0; k < spec.sources.size(); ++k) {
        column[Problem::source_row(k) * pitch] = source_profile(spec.sources[k], points[i]);
        column[(Problem::source_row(k) + 1) * pitch] = source_arrival(spec.sources[k], points[i]);
      }
    }
    fill_matrices(equation, nodes, integrands, points, &rows[first], pitch);
  });
  return rows;
}

LatitudeTables latitude_tables(const Problem& problem) {
  const Latitudes& latitudes = problem.outline().latitudes;
  const std::vector<QuadratureNode> nodes = northern_nodes(latitudes.pairs);
  const std::size_t size = problem.slots().size() * latitudes.pitch;
  LatitudeTables tables{std::vector<double>(size), std::vector<double>(size),
                        std::vector<int>(2 * static_cast<std::size_t>(latitudes.orders()), -1)};
  // One 2 undoes the half in `half_square`. The other stands for the south where only the north is computed.
  const double factor = two_pi * 2 * (latitudes.symmetric != 0 ? 2 : 1);
  for (int slot = 0; slot < problem.outline().slot_count; ++slot) {
    for (int j = 0; j < latitudes.pairs; ++j) {
      const double value = harmonic(0, problem.mode(slot), nodes[j].x);
      tables.harmonics[slot * latitudes.pitch + j] = value;
      tables.projections[slot * latitudes.pitch + j] = factor * nodes[j].weight * value;
    }
    const Mode mode = problem.mode(slot);
    tables.groups[2 * latitudes.order_index(mode.m) + mode.parity()] = problem.slots()[slot].group;
  }
  return tables;
}

}  // namespace lockstep::teukolsky

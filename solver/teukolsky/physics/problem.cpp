#include <algorithm>
#include <map>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/solver/odeint/tableau.hpp>
#include <lockstep/solver/teukolsky/physics/coefficients.hpp>
#include <lockstep/solver/teukolsky/physics/initial_data.hpp>
#include <lockstep/solver/teukolsky/physics/modes.hpp>
#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {
namespace {

/// Rows start on a cache line of the GPU, and hold a whole number of any vector.
constexpr std::int64_t row_alignment = 16;

Latitudes outline_latitudes(const Equation& equation, const std::vector<Group>& groups) {
  const auto all = [&](auto holds) { return std::all_of(groups.begin(), groups.end(), holds); };
  Latitudes latitudes{};
  // The integrand has degree 3 l_max, which floor(3 l_max / 2) + 1 nodes integrate exactly.
  // More are exact too, and the fastest step kernels take four pairs and no fewer.
  latitudes.pairs = std::max((3 * equation.l_max / 2 + 2) / 2, 4);
  latitudes.pitch = (latitudes.pairs + 3) / 4 * 4;
  latitudes.sign = all([](const Group& group) { return group.m < 0; }) ? -1 : 1;
  for (const Group& group : groups) latitudes.highest = std::max(latitudes.highest, std::abs(group.m));
  latitudes.lowest =
      all([&](const Group& group) { return latitudes.sign * group.m > 0; }) ? 1 : -latitudes.highest;
  latitudes.symmetric = all([](const Group& group) { return group.parity == 0; }) ? 1 : 0;
  return latitudes;
}

}  // namespace

Problem::Problem(Case spec, const Ranks& ranks) : spec_(std::move(spec)), ranks_(ranks) {
  require_points_for_ranks("grid.points", spec_.grid.points, ranks, reach());
  slab_ = Slab::of(spec_.grid.points, ranks, halo_steps() * reach());
  if (spec_.initial_state) {
    const Hdf5File file = open_initial_state(*spec_.initial_state, spec_.equation, spec_.grid.points);
    if (file.has("/probes") && file.has("/probes/r"))
      throw InputError("initial_state " + file.name() + " is a hyperboloidal run, on another grid and slice");
    from_file_ = read_state(file, spec_.equation, spec_.grid.points, slab_);
  }
  lay_out(excited_modes(spec_, from_file_ ? &from_file_->share : nullptr));
  outline_.pitch = (slab_.points() + row_alignment - 1) / row_alignment * row_alignment;
  outline_.damping = -spec_.equation.ko_epsilon / 16;
  outline_.points = static_cast<int>(slab_.points());
  outline_.slot_count = static_cast<int>(slots_.size());
  outline_.group_count = static_cast<int>(groups_.size());
  outline_.spin = spec_.equation.spin_weight != 0 ? 1 : 0;
  if (spec_.equation.cubic()) outline_.latitudes = outline_latitudes(spec_.equation, groups_);
}

// A stage reaches two points. Without dissipation only Pi takes a stencil, and only of u, so the reach of the
// whole state grows in every second stage.
int Problem::reach() const { return odeint::Tableau::stages * (spec_.equation.ko_epsilon != 0 ? 2 : 1); }

// A halo is computed twice, so it stays within a sixteenth of a share where it can.
int Problem::halo_steps() const {
  return std::clamp(spec_.grid.points / ranks_.count() / (16 * reach()), 1, longest_launch);
}

Plan Problem::refresh_halo(int steps, const std::vector<Array<double>>& arrays) const {
  if (ranks_.count() == 1) return {};
  return {halo_exchange(ranks_, ranks_.neighbours(), slab_, steps * reach(), arrays, outline_.pitch)};
}

void Problem::lay_out(const std::vector<Mode>& excited) {
  const int s = spec_.equation.spin_weight;
  table_rows_ = source_row(spec_.sources.size());
  std::map<std::vector<int>, int> matrix_rows;  // for s = 0, m and -m share their W
  for (const ModeGroup& modes : reachable_groups(spec_.equation, excited)) {
    Group group{};
    group.first_slot = static_cast<int>(slots_.size());
    group.size = static_cast<int>(modes.size());
    group.m = modes[0].m;
    group.parity = modes[0].parity();
    group.first_source = static_cast<int>(sources_.size());
    std::vector<int> matrix_key{s == 0 ? std::abs(group.m) : group.m};
    for (const Mode mode : modes) {
      for (std::size_t k = 0; k < spec_.sources.size(); ++k) {
        const Source& source = spec_.sources[k];
        if (source.mode.index() != mode.index()) continue;
        sources_.push_back(
            {-0.5 / (source.width * source.width), static_cast<int>(slots_.size()), source_row(k)});
      }
      slots_.push_back({static_cast<double>((mode.l - s) * (mode.l + s + 1)),
                        static_cast<int>(groups_.size()), mode.index()});
      matrix_key.push_back(mode.l);
    }
    group.sources = static_cast<int>(sources_.size()) - group.first_source;
    const auto [matrix, is_new] = matrix_rows.try_emplace(matrix_key, table_rows_);
    if (is_new) table_rows_ += packed_size(group.size) * (s == 0 ? 1 : 2);
    group.w_row = matrix->second;
    group.x_row = group.w_row + packed_size(group.size);
    groups_.push_back(group);
  }
}

odeint::Layout Problem::state_layout() const {
  return {4 * std::int64_t{outline_.slot_count}, outline_.points, outline_.pitch};
}

Storage Problem::storage() const {
  Storage storage{{}, state_layout(), slab_, &ranks_};
  for (const Slot& slot : slots_) storage.modes.push_back(slot.mode_index);
  return storage;
}

const Problem::Placed& Problem::placed(Place place) const {
  const std::lock_guard lock(lazy_);
  std::optional<Placed>& kept = placed_.at(static_cast<std::size_t>(place));
  if (kept) return *kept;
  const NvtxRange range("set-up: tables");
  Placed made{outline_, {}};
  const auto put = [&](const auto& values) {
    const Array array(place, values);
    made.ranges.push_back(array.range());
    return array.data();
  };
  made.tables.rows = put(radial_rows(*this));
  made.tables.slots = put(slots_);
  made.tables.groups = put(groups_);
  if (!sources_.empty()) made.tables.sources = put(sources_);
  if (outline_.cubic()) {
    const LatitudeTables latitudes = latitude_tables(*this);
    made.tables.latitudes.harmonics = put(latitudes.harmonics);
    made.tables.latitudes.projections = put(latitudes.projections);
    made.tables.latitudes.groups = put(latitudes.groups);
  }
  return kept.emplace(std::move(made));
}

const std::vector<double>& Problem::initial_state() const {
  const std::lock_guard lock(lazy_);
  if (initial_state_.empty()) {
    const NvtxRange range("set-up: initial data");
    std::vector<double> state =
        from_file_ ? from_fields(from_file_->share) : std::vector<double>(state_layout().size());
    add_initial_data(*this, state);
    initial_state_ = std::move(state);
  }
  return initial_state_;
}

void Problem::write_initial_state(Strategy& strategy, const Range& to) const {
  const std::vector<double>& state = initial_state();
  const auto write = [&] { strategy.write(std::as_bytes(std::span(state)), to); };
  if (to.buffer->place() == Place::host) return write();
  const std::lock_guard lock(lazy_);
  start_.put(strategy, to, write);
}

}  // namespace lockstep::teukolsky

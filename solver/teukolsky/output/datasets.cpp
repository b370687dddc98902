#include <algorithm>

#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/solver/teukolsky/output/datasets.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>

namespace lockstep::teukolsky {
namespace {

using Element = Hdf5File::Element;

constexpr std::array probe_names{"/probes/u", "/probes/pi"};

}  // namespace

void Datasets::create() {
  if (file_ == nullptr) return;
  const auto points = static_cast<std::size_t>(spec_.grid.points);
  const auto modes = static_cast<std::size_t>(spec_.equation.mode_count());
  const std::size_t stretch = std::min(points, stretch_points);
  std::vector<double> r_star(points);
  for (int i = 0; i < spec_.grid.points; ++i) r_star[i] = spec_.grid.r_star(i);
  std::vector<double> probed;
  for (const double position : spec_.output.probes) probed.push_back(r_star[spec_.grid.nearest(position)]);
  for (const auto& [name, values] : {std::pair{"/r_star", &r_star}, {"/probes/r_star", &probed}}) {
    file_->create(name, Element::real, {values->size()});
    file_->write(name, {0}, {values->size()}, *values);
  }
  // A chunk holds one mode, so the modes that stay zero take no room.
  file_->create("/state", Element::complex, {2, modes, points}, {1, 1, stretch});
  file_->create("/snapshots/state", Element::complex, {0, 2, modes, points}, {1, 1, 1, stretch});
  for (const char* name : probe_names)
    file_->create(name, Element::complex, {0, probed.size(), modes}, {1024, 1, 1});
  for (const char* name : {"/probes/t", "/snapshots/t"}) file_->create(name, Element::real, {0}, {1024});
  file_->set_attribute("initial_state_hash", problem_.initial_state_hash());
}

void Datasets::append_probes(const Fields& probed) {
  const std::size_t count = probed.empty() ? 0 : probed[0].row_values / 2;
  if (count == 0 || file_ == nullptr) return;
  const std::size_t first = append_times("/probes/t", probed.at(2).rows[0].values);
  const auto modes = static_cast<std::size_t>(spec_.equation.mode_count());
  for (std::size_t field = 0; field < probe_names.size(); ++field) {
    file_->resize(probe_names.at(field), first + count);
    for (std::size_t row = 0; row < probed[field].rows.size(); ++row) {
      file_->write(probe_names.at(field), {first, row / modes, row % modes}, {count, 1, 1},
                   probed[field].rows[row].values);
    }
  }
}

void Datasets::drop_probes_after(std::int64_t step) {
  if (file_ == nullptr) return;
  const std::size_t kept =
      std::min<std::size_t>(file_->shape("/probes/t").at(0), step / spec_.output.probe_every + 1);
  file_->resize("/probes/t", kept);
  for (const char* name : probe_names) file_->resize(name, kept);
}

void Datasets::append_snapshot(const Fields& state, double time) {
  std::size_t index = 0;
  if (file_ != nullptr) {
    index = append_times("/snapshots/t", {time});
    file_->resize("/snapshots/state", index + 1);
  }
  write_state("/snapshots/state", {index}, state);
}

void Datasets::set_state(const Fields& state, const Pace& pace) {
  write_state("/state", {}, state);
  if (file_ == nullptr) return;
  file_->set_attribute("time", pace.time);
  file_->set_attribute("next_dt", pace.next_dt);
}

void Datasets::write_state(const char* name, const Hdf5File::Extent& leading, const Fields& state) {
  for_each_piece(problem_.ranks(), state, [&](const Piece& piece) {
    Hdf5File::Extent start = leading;
    start.insert(start.end(), {piece.field, piece.row, piece.first / 2});
    Hdf5File::Extent count(start.size(), 1);
    count.back() = piece.values.size() / 2;
    file_->write(name, start, count, piece.values);
  });
}

std::size_t Datasets::append_times(const char* name, const std::vector<double>& times) {
  const std::size_t first = file_->shape(name).at(0);
  file_->resize(name, first + times.size());
  file_->write(name, {first}, {times.size()}, times);
  return first;
}

}  // namespace lockstep::teukolsky

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/solver/teukolsky/output/layout.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>

namespace lockstep::teukolsky {
namespace {

using Element = Hdf5File::Element;

constexpr std::array probe_names{"/probes/u", "/probes/pi"};

class Layout final : public RunLayout {
 public:
  explicit Layout(std::shared_ptr<const Problem> problem)
      : problem_(std::move(problem)), spec_(problem_->spec()) {}

  void create(Hdf5File* file, const Fields& /*state*/) const override {
    if (file == nullptr) return;
    const auto points = static_cast<std::size_t>(spec_.grid.points);
    std::vector<double> r_star(points);
    for (int i = 0; i < spec_.grid.points; ++i) r_star[i] = spec_.grid.r_star(i);
    std::vector<double> probed;
    for (const double position : spec_.output.probes) probed.push_back(r_star[spec_.grid.nearest(position)]);
    for (const auto& [name, values] : {std::pair{"/r_star", &r_star}, {"/probes/r_star", &probed}}) {
      file->create({name, Element::real, {values->size()}});
      file->write(name, {0}, {values->size()}, *values);
    }
    // A chunk holds one mode, so the modes that stay zero take no room.
    file->create({"/state", Element::complex, {2, modes(), points}});
    file->create({"/snapshots/state", Element::complex, {0, 2, modes(), points}, {}, true});
    // An adaptive run to t_end may take any number of steps.
    const std::int64_t steps = spec_.t_end ? std::llround(*spec_.t_end / spec_.dt) + 100 : spec_.steps;
    const std::size_t samples = rows_in_chunk(steps, spec_.output.probe_every,
                                              2 * sizeof(double) * probed.size() * problem_->slots().size());
    for (const char* name : probe_names)
      file->create({name, Element::complex, {0, probed.size(), modes()}, {samples, 1, 1}, true});
    file->create({"/probes/t", Element::real, {0}, {samples}, true});
    file->create(
        {"/snapshots/t", Element::real, {0}, {rows_in_chunk(steps, spec_.output.snapshot_every)}, true});
    file->set_attribute("initial_state_hash", problem_->initial_state_hash());
  }

  void write_state(Hdf5File* file, const Fields& state) const override {
    write_into(file, "/state", {}, state);
  }

  void append_snapshot(Hdf5File* file, const Checkpoint& checkpoint) const override {
    std::size_t index = 0;
    if (file != nullptr) {
      index = file->append("/snapshots/t", std::vector{checkpoint.scalars.at("time")});
      file->resize("/snapshots/state", index + 1);
    }
    write_into(file, "/snapshots/state", {index}, checkpoint.state);
  }

  [[nodiscard]] Fields read_state(const Hdf5File& file, Fields like) const override {
    like.clear();  // so that the host never holds two states
    return teukolsky::read_state(file, spec_, problem_->slab()).share;
  }

  /// `probed` is what `Evolution::take_observations` returns.
  void append_observations(Hdf5File& file, const Fields& probed) const override {
    const std::size_t count = probed.empty() ? 0 : probed[0].row_values / 2;
    if (count == 0) return;
    const std::size_t first = file.append("/probes/t", probed.at(2).rows[0].values);
    for (std::size_t field = 0; field < probe_names.size(); ++field) {
      file.resize(probe_names.at(field), first + count);
      for (std::size_t row = 0; row < probed[field].rows.size(); ++row) {
        file.write(probe_names.at(field), {first, row / modes(), row % modes()}, {count, 1, 1},
                   probed[field].rows[row].values);
      }
    }
  }

  /// A snapshot is inspected before it is stored, so none is later than `last`.
  void drop_after(Hdf5File& file, const Checkpoint& last) const override {
    const std::size_t kept =
        std::min<std::size_t>(file.shape("/probes/t").at(0), last.step / spec_.output.probe_every + 1);
    file.resize("/probes/t", kept);
    for (const char* name : probe_names) file.resize(name, kept);
  }

  /// An `initial_state` is known by what it holds, not by its path.
  [[nodiscard]] std::optional<std::string> resume_refusal(const Hdf5File& stored) const override {
    if (stored.text_attribute("initial_state_hash") != problem_->initial_state_hash())
      return "it started from another initial_state";
    if (const double time = stored.real_attribute("time"); spec_.t_end && time > *spec_.t_end * (1 + 1e-14))
      return fmt::format("time.t_end = {} must be at least the {} that it has reached", *spec_.t_end, time);
    return std::nullopt;
  }

  [[nodiscard]] std::string describe(const NotFinite& value, const Fields& state) const override {
    const Field& field = state[value.field];
    const int point = static_cast<int>(value.index / 2);
    return fmt::format("{} of {} is {} at r* = {:g} (point {})", field.name, field.rows[value.row].label,
                       value.value, spec_.grid.r_star(point), point);
  }

 private:
  [[nodiscard]] std::size_t modes() const { return static_cast<std::size_t>(spec_.equation.mode_count()); }

  /// Into a dataset whose last three axes are those of /state; `leading` indexes the others.
  void write_into(Hdf5File* file, const char* name, const Hdf5File::Extent& leading,
                  const Fields& state) const {
    for_each_piece(problem_->ranks(), state, [&](const Piece& piece) {
      Hdf5File::Extent start = leading;
      start.insert(start.end(), {piece.field, piece.row, piece.first / 2});
      Hdf5File::Extent count(start.size(), 1);
      count.back() = piece.values.size() / 2;
      file->write(name, start, count, piece.values);
    });
  }

  std::shared_ptr<const Problem> problem_;
  const Case& spec_;
};

}  // namespace

std::unique_ptr<RunLayout> make_layout(std::shared_ptr<const Problem> problem) {
  return std::make_unique<Layout>(std::move(problem));
}

}  // namespace lockstep::teukolsky

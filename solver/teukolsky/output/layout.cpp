#include <algorithm>

#include <fmt/format.h>

#include <lockstep/io/stored_run.hpp>
#include <lockstep/solver/teukolsky/output/layout.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>

namespace lockstep::teukolsky {
namespace {

using Element = Hdf5File::Element;

constexpr std::array probe_names{"/probes/u", "/probes/pi"};

class Layout final : public RunLayout {
 public:
  Layout(Sampling sampling, Storage storage, Course course)
      : spec_(std::move(sampling)), storage_(std::move(storage)), course_(std::move(course)) {}

  void create(Hdf5File* file, const Fields& /*state*/) const override {
    if (file == nullptr) return;
    const auto points = static_cast<std::size_t>(spec_.points);
    std::vector<double> positions(points);
    for (int i = 0; i < spec_.points; ++i) positions[i] = spec_.position(i);
    std::vector<double> probed;
    for (std::size_t k = 0; k < spec_.output.probes.size(); ++k) probed.push_back(spec_.probe(k));
    for (const auto& [name, values] :
         {std::pair{"/" + spec_.dataset, &positions}, {"/probes/" + spec_.dataset, &probed}}) {
      file->create({name, Element::real, {values->size()}});
      file->write(name, {0}, {values->size()}, *values);
    }
    // A chunk holds one mode, so the modes that stay zero take no room.
    file->create({"/state", Element::complex, {2, modes(), points}});
    if (spec_.has_trailing) file->create({trailing_dataset, Element::complex, {2, modes(), points}});
    file->create({"/snapshots/state", Element::complex, {0, 2, modes(), points}, {}, true});
    const std::size_t samples = rows_in_chunk(course_.steps, spec_.output.probe_every,
                                              2 * sizeof(double) * probed.size() * storage_.modes.size());
    for (const char* name : probe_names)
      file->create({name, Element::complex, {0, probed.size(), modes()}, {samples, 1, 1}, true});
    file->create({"/probes/t", Element::real, {0}, {samples}, true});
    file->create({"/snapshots/t",
                  Element::real,
                  {0},
                  {rows_in_chunk(course_.steps, spec_.output.snapshot_every)},
                  true});
    file->set_attribute("initial_state_hash", course_.initial_state_hash);
  }

  void write_state(Hdf5File* file, const Fields& state) const override {
    write_into(file, {"/state", trailing_dataset}, {}, state);
  }

  void append_snapshot(Hdf5File* file, const Checkpoint& checkpoint) const override {
    std::size_t index = 0;
    if (file != nullptr) {
      index = file->append("/snapshots/t", std::vector{checkpoint.scalars.at("time")});
      file->resize("/snapshots/state", index + 1);
    }
    write_into(file, {"/snapshots/state"}, {index}, checkpoint.state);
  }

  [[nodiscard]] Fields read_state(const Hdf5File& file, Fields like) const override {
    like.clear();  // so that the host never holds two states
    const auto read = [&](const char* name) {
      return teukolsky::read_state(file, spec_.equation, spec_.points, storage_.slab, name).share;
    };
    Fields state = read("/state");
    if (spec_.has_trailing) append_trailing(state, read(trailing_dataset));
    return state;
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
    if (stored.text_attribute("initial_state_hash") != course_.initial_state_hash)
      return "it started from another initial_state";
    if (const double time = stored.real_attribute("time");
        course_.t_end && time > *course_.t_end * (1 + 1e-14))
      return fmt::format("time.t_end = {} must be at least the {} that it has reached", *course_.t_end, time);
    return std::nullopt;
  }

  [[nodiscard]] std::string describe(const NotFinite& value, const Fields& state) const override {
    const Field& field = state[value.field];
    const int point = static_cast<int>(value.index / 2);
    return fmt::format("{} of {} is {} at {} = {:g} (point {})", field.name, field.rows[value.row].label,
                       value.value, spec_.coordinate, spec_.position(point), point);
  }

 private:
  [[nodiscard]] std::size_t modes() const { return static_cast<std::size_t>(spec_.equation.mode_count()); }

  /// Each pair of fields goes into a dataset of `names`, while those last. Its last three axes are those of
  /// /state, and `leading` indexes the others.
  void write_into(Hdf5File* file, const std::vector<const char*>& names, const Hdf5File::Extent& leading,
                  const Fields& state) const {
    for_each_piece(*storage_.ranks, state, [&](const Piece& piece) {
      if (piece.field / 2 >= names.size()) return;
      Hdf5File::Extent start = leading;
      start.insert(start.end(), {piece.field % 2, piece.row, piece.first / 2});
      Hdf5File::Extent count(start.size(), 1);
      count.back() = piece.values.size() / 2;
      file->write(names[piece.field / 2], start, count, piece.values);
    });
  }

  Sampling spec_;
  Storage storage_;
  Course course_;
};

}  // namespace

std::shared_ptr<RunLayout> make_layout(Sampling sampling, Storage storage, Course course) {
  return std::make_unique<Layout>(std::move(sampling), std::move(storage), std::move(course));
}

}  // namespace lockstep::teukolsky

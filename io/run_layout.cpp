#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/run_layout.hpp>

namespace lockstep {
namespace {

class MatrixLayout final : public RunLayout {
  using Element = Hdf5File::Element;

 public:
  explicit MatrixLayout(Description description)
      : description_(std::move(description)), ranks_(*description_.ranks) {}

  void create(Hdf5File* file, const Fields& state) const override {
    const bool snapshots = description_.schedule.snapshot_every != 0;
    for (const Field& field : state) {
      const std::size_t values = whole_row_values(ranks_, field);
      if (file == nullptr) continue;
      const std::string name = dataset_of(field);
      file->create({name, Element::real, {field.rows.size(), values}});
      if (snapshots)
        file->create({"/snapshots" + name, Element::real, {0, field.rows.size(), values}, {}, true});
    }
    if (file != nullptr && snapshots)
      file->create({"/snapshots/step",
                    Element::real,
                    {0},
                    {rows_in_chunk(description_.steps, description_.schedule.snapshot_every)},
                    true});
  }

  void write_state(Hdf5File* file, const Fields& state) const override {
    for_each_piece(ranks_, state, [&](const Piece& piece) {
      file->write(dataset_of(state[piece.field]), {piece.row, piece.first}, {1, piece.values.size()},
                  piece.values);
    });
  }

  void append_snapshot(Hdf5File* file, const Checkpoint& checkpoint) const override {
    const Fields& state = checkpoint.state;
    std::size_t index = 0;
    if (file != nullptr) {
      index = file->append("/snapshots/step", std::vector{static_cast<double>(checkpoint.step)});
      for (const Field& field : state) file->resize("/snapshots" + dataset_of(field), index + 1);
    }
    for_each_piece(ranks_, state, [&](const Piece& piece) {
      file->write("/snapshots" + dataset_of(state[piece.field]), {index, piece.row, piece.first},
                  {1, 1, piece.values.size()}, piece.values);
    });
  }

  [[nodiscard]] Fields read_state(const Hdf5File& file, Fields like) const override {
    for (Field& field : like) {
      const std::string name = dataset_of(field);
      const std::vector<std::size_t> shares = ranks_.from_all(field.row_values);
      const std::size_t first = std::reduce(shares.begin(), shares.begin() + ranks_.index());
      const Hdf5File::Extent wanted{field.rows.size(), std::reduce(shares.begin(), shares.end())};
      if (!file.has(name) || file.shape(name) != wanted)
        throw InputError(fmt::format(
            "cannot resume {}: it has no {} of shape ({}), so the solver has changed since it was written",
            file.name(), name, fmt::join(wanted, ", ")));
      for (std::size_t row = 0; row < field.rows.size() && field.row_values > 0; ++row)
        field.rows[row].values = file.read(name, {row, first}, {1, field.row_values});
    }
    return like;
  }

  void drop_after(Hdf5File& file, const Checkpoint& last) const override {
    if (description_.schedule.snapshot_every == 0) return;
    const std::size_t kept = std::min<std::size_t>(file.shape("/snapshots/step").at(0),
                                                   last.step / description_.schedule.snapshot_every + 1);
    file.resize("/snapshots/step", kept);
    for (const Field& field : last.state) file.resize("/snapshots" + dataset_of(field), kept);
  }

 private:
  [[nodiscard]] std::string dataset_of(const Field& field) const {
    return description_.dataset_for_each_field ? "/state/" + field.name : "/state";
  }

  Description description_;
  const Ranks& ranks_;
};

}  // namespace

std::size_t rows_in_chunk(std::int64_t steps, std::int64_t every, std::size_t row_bytes) {
  constexpr std::size_t most_bytes = std::size_t{1} << 22U;
  return even_piece(every == 0 ? 1 : steps / every + 1,
                    std::clamp<std::size_t>(most_bytes / std::max<std::size_t>(row_bytes, 1), 16, 1024));
}

std::unique_ptr<RunLayout> run_layout_of(const Workload& workload) {
  const auto* own = workload.as<HasRunLayout>();
  return own != nullptr ? own->run_layout() : std::make_unique<MatrixLayout>(workload.describe());
}

}  // namespace lockstep

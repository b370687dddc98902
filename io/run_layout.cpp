#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/widen.hpp>
#include <lockstep/io/run_layout.hpp>

namespace lockstep {
namespace {

using Element = Hdf5File::Element;

/// How a row of a field is stored.
struct StoredRow {
  StoredRow(const Field& field, std::size_t values) : length(values) {
    constexpr std::array of_scalars{Element::real, Element::f32, Element::f16, Element::bf16, Element::i8,
                                    Element::byte, Element::i16, Element::u16, Element::i32,  Element::u32,
                                    Element::i64,  Element::u64, Element::byte};
    if (field.type.as_doubles) return;
    element = of_scalars.at(static_cast<std::size_t>(field.type.scalar));
    if (!field.type.is_complex || (element != Element::real && element != Element::f32)) return;
    element = element == Element::real ? Element::complex : Element::complex_f32;
    length /= 2;
  }

  Element element = Element::real;
  std::size_t length;
};

/// `start` is the piece's index along the axes before those of the rows and the values.
void write_piece(Hdf5File& file, const std::string& name, Hdf5File::Extent start, const Field& field,
                 const Piece& piece) {
  Hdf5File::Extent count(start.size() + 2, 1);
  start.insert(start.end(), {piece.row, StoredRow(field, piece.first).length});
  count.back() = field.type.as_doubles
                     ? piece.values.size()
                     : StoredRow(field, piece.bytes.size() / bytes_of(field.type.scalar)).length;
  if (field.type.as_doubles) return file.write(name, start, count, piece.values);
  file.write_bytes(name, start, count, piece.bytes);
}

class MatrixLayout final : public RunLayout {
 public:
  explicit MatrixLayout(Description description)
      : description_(std::move(description)), ranks_(*description_.ranks) {}

  void create(Hdf5File* file, const Fields& state) const override {
    const bool snapshots = description_.schedule.snapshot_every != 0;
    for (const Field& field : state) {
      const auto [element, length] = StoredRow(field, whole_row_values(ranks_, field));
      if (file == nullptr) continue;
      const std::string name = dataset_of(field);
      file->create({name, element, {field.rows.size(), length}});
      if (snapshots) file->create({"/snapshots" + name, element, {0, field.rows.size(), length}, {}, true});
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
      write_piece(*file, dataset_of(state[piece.field]), {}, state[piece.field], piece);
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
      write_piece(*file, "/snapshots" + dataset_of(state[piece.field]), {index}, state[piece.field], piece);
    });
  }

  [[nodiscard]] Fields read_state(const Hdf5File& file, Fields like) const override {
    for (Field& field : like) {
      const std::string name = dataset_of(field);
      const std::vector<std::size_t> shares = ranks_.from_all(field.row_values);
      const std::size_t first = std::reduce(shares.begin(), shares.begin() + ranks_.index());
      const StoredRow stored(field, std::reduce(shares.begin(), shares.end()));
      const Hdf5File::Extent wanted{field.rows.size(), stored.length};
      if (!file.has(name) || file.shape(name) != wanted)
        throw InputError(fmt::format(
            "cannot resume {}: it has no {} of shape ({}), so the solver has changed since it was written",
            file.name(), name, fmt::join(wanted, ", ")));
      if (const auto dataset = file.describe(name); dataset && dataset->element != stored.element)
        throw InputError(fmt::format(
            "cannot resume {}: its {} has another type, so the solver has changed since it was written",
            file.name(), name));
      field.snapshot.reset();
      if (!field.type.as_doubles) {
        field.bytes.resize(field.row_values * bytes_of(field.type.scalar));
        file.read_bytes(name, {0, 0}, wanted, field.bytes);
        field.rows[0].values = widen(field.type.scalar, field.bytes);
        continue;
      }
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

std::shared_ptr<RunLayout> run_layout_of(const Workload& workload) {
  const std::shared_ptr<RunLayout> own = workload.run_layout();
  return own ? own : std::make_shared<MatrixLayout>(workload.describe());
}

}  // namespace lockstep

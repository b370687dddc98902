#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/teukolsky/state_file.hpp>

namespace lockstep::teukolsky {

Fields zero_state(const Case& spec) {
  Field u{"u", 2 * static_cast<std::size_t>(spec.grid.points), true};
  for (int index = 0; index < spec.equation.mode_count(); ++index)
    u.rows.push_back({Mode::at(index).label(), {}});
  Field pi = u;
  pi.name = "Pi";
  return {u, pi};
}

void check_state_file(const std::filesystem::path& file, const Case& spec) {
  if (!std::filesystem::exists(file)) throw InputError(file.string() + " does not exist");
  const Hdf5File data(file, Hdf5File::Mode::read);
  const Hdf5File::Extent shape = data.shape("/state");
  const Hdf5File::Extent wanted{2, static_cast<std::size_t>(spec.equation.mode_count()),
                                static_cast<std::size_t>(spec.grid.points)};
  if (shape != wanted) {
    throw InputError(
        fmt::format("its /state has shape ({}), but equation.l_max = {} and grid.points = {} need ({})",
                    fmt::join(shape, ", "), spec.equation.l_max, spec.grid.points, fmt::join(wanted, ", ")));
  }
  if (data.read("/state", {0, 0, 0}, {1, 1, 1}).size() != 2)
    throw InputError("its /state is real; it must be complex");
}

Fields read_state(const std::filesystem::path& file, const Case& spec) {
  check_state_file(file, spec);
  const Hdf5File data(file, Hdf5File::Mode::read);
  const auto absent_modes = static_cast<std::size_t>(spec.equation.spin_weight) * spec.equation.spin_weight;
  Fields state = zero_state(spec);
  for (std::size_t field = 0; field < state.size(); ++field) {
    for (std::size_t mode = 0; mode < state[field].rows.size(); ++mode) {
      std::vector<double> values = data.read("/state", {field, mode, 0}, {1, 1, state[field].row_values / 2});
      if (std::all_of(values.begin(), values.end(), [](double x) { return x == 0 && !std::signbit(x); }))
        continue;
      if (mode >= absent_modes) {
        state[field].rows[mode].values = std::move(values);
      } else if (std::any_of(values.begin(), values.end(), [](double x) { return x != 0; })) {
        throw InputError(fmt::format("{} has data in {}, which does not exist for equation.spin_weight = {}",
                                     file.string(), state[field].rows[mode].label,
                                     spec.equation.spin_weight));
      }
    }
  }
  if (const auto where = first_not_finite(state)) {
    throw InputError(fmt::format("the /state of {} must be finite, but {}", file.string(), *where));
  }
  return state;
}

void write_state(Hdf5File& file, const std::string& name, const Hdf5File::Extent& leading,
                 const Fields& state) {
  for (std::size_t field = 0; field < state.size(); ++field) {
    Hdf5File::Extent count(leading.size() + 2, 1);
    count.push_back(state[field].row_values / 2);
    for (std::size_t mode = 0; mode < state[field].rows.size(); ++mode) {
      Hdf5File::Extent start = leading;
      start.insert(start.end(), {field, mode, 0});
      file.write(name, start, count, state[field].rows[mode].values);
    }
  }
}

}  // namespace lockstep::teukolsky

#include <algorithm>

#include <fmt/core.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/host.hpp>
#include <lockstep/core/text.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/solver/batch_size.hpp>
#include <lockstep/solver/short_workload.hpp>

namespace lockstep {

std::optional<std::string> ShortWorkload::refusal(const Target& target) const {
  if (target.grain == Grain::fine) return std::nullopt;
  return "the workload has no fused grain";
}

void ShortWorkload::check_resumable(const std::filesystem::path& file) const {
  throw InputError(file.string() +
                   " cannot be resumed: this workload keeps no checkpoints; --force replaces it");
}

std::string ShortWorkload::summary(Run& /*run*/) const { return counted(steps(), "step"); }

bool ShortWorkload::is_finished(const std::filesystem::path& file) const {
  return is_finished_run(file, resolved_case());
}

std::string ShortWorkload::run_to_file(Strategy& strategy, const RunRequest& request) const {
  RunFile file(request, resolved_case(), false);
  const auto run = start(strategy);
  std::int64_t done = 0;
  for (BatchSize batch; done < steps() && !run->stopped_after(); batch.adapt()) {
    if (!request.progress(static_cast<double>(done) / static_cast<double>(steps()), done))
      throw Interrupted("stopped; this workload keeps no checkpoints, so nothing was written");
    const std::int64_t now = std::min(batch.steps(), steps() - done);
    run->advance(now);
    strategy.wait();
    done += now;
  }
  const Fields state = run->state();
  const std::string hash = state_hash(state);
  for (const Field& field : state) {
    const std::string name = dataset_of(field);
    file.data().create(name, Hdf5File::Element::real, {field.rows.size(), field.row_values});
    for (std::size_t row = 0; row < field.rows.size(); ++row)
      file.data().write(name, {row, 0}, {1, field.row_values}, field.rows[row].values);
  }
  done = run->stopped_after().value_or(done);
  std::string text;
  try {
    text = summary(*run);
    if (const auto where = first_not_finite(state)) throw CheckError("the state is not finite: " + *where);
  } catch (const CheckError&) {
    file.finish(done, hash, RunFile::Status::failed);
    throw;
  }
  file.finish(done, hash, RunFile::Status::finished);
  return fmt::format("{}, state hash {}", text, hash);
}

void ShortWorkload::require_bytes(const Target& target, double bytes, const std::string& setting) {
  if (target.place == Place::device) require_free(Place::device, bytes, setting);
  require_free(Place::host, target.place == Place::host ? 2 * bytes : bytes, setting);
}

}  // namespace lockstep

#include <algorithm>

#include <fmt/core.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/run/batch_size.hpp>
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
  std::optional<RunFile> file;
  if (ranks().leads()) file.emplace(request, resolved_case(), false);
  const auto run = start(strategy);
  std::int64_t done = 0;
  for (BatchSize batch; done < steps() && !run->stopped_after(); batch.adapt(ranks())) {
    if (ranks().any(!request.progress(static_cast<double>(done) / static_cast<double>(steps()), done)))
      throw Interrupted("stopped; this workload keeps no checkpoints, so nothing was written");
    const std::int64_t now = std::min(batch.steps(), steps() - done);
    run->advance(now);
    strategy.wait();
    done += now;
  }
  const Fields state = run->state();
  const std::string hash = state_hash(ranks(), state);
  for (const Field& field : state) {
    const Hdf5File::Extent shape{field.rows.size(), whole_row_values(ranks(), field)};
    if (file) file->data().create(dataset_of(field), Hdf5File::Element::real, shape);
  }
  for_each_piece(ranks(), state, [&](const Piece& piece) {
    file->data().write(dataset_of(state[piece.field]), {piece.row, piece.first}, {1, piece.values.size()},
                       piece.values);
  });
  const auto finish = [&](RunFile::Status status) {
    if (file) file->finish(run->stopped_after().value_or(done), hash, status);
    ranks().barrier();
  };
  std::string text;
  try {
    text = summary(*run);
    if (const auto bad = find_not_finite(ranks(), state))
      throw CheckError("the state is not finite: " + bad->describe(state));
  } catch (const CheckError&) {
    finish(RunFile::Status::failed);
    throw;
  }
  finish(RunFile::Status::finished);
  return fmt::format("{}, state hash {}", text, hash);
}

void ShortWorkload::require_bytes(const Target& target, double bytes, const std::string& setting) {
  if (target.place == Place::device) require_free(Place::device, bytes, setting);
  require_free(Place::host, target.place == Place::host ? 2 * bytes : bytes, setting);
}

}  // namespace lockstep

#include <cctype>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/run/resume.hpp>
#include <lockstep/run/sweep.hpp>
#include <lockstep/run/sweep_index.hpp>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// "source.0.beta=2.h5". Where that would not be a safe name, a hash of it keeps it apart from the others.
std::string file_name(const AxisPoint& point) {
  std::string name;
  for (const std::string& setting : point.overrides({})) name += (name.empty() ? "" : ",") + setting;
  std::string safe = name.substr(0, 120);
  for (char& c : safe)
    c = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                std::string_view("._=,+-").find(c) != std::string_view::npos
            ? c
            : '_';
  return (safe == name ? name : safe + "-" + sha256_of(name).substr(0, 12)) + ".h5";
}

void keep_as_old(const Sweep& sweep, const fs::path& file, const std::string& reason) {
  sweep.note(fmt::format("{}; it is now {}", reason, set_aside(file).string()));
}

/// A file that the case cannot continue is kept under a new name. So is the failed run of a user's solver,
/// which has probably been mended since, perhaps in a way that its first steps do not show.
void run_point(const Sweep& sweep, const NamedCase& subject, const fs::path& file) {
  if (subject.workload->describe().is_users() && has_failed(file))
    keep_as_old(sweep, file, file.string() + " holds a run that failed");
  try {
    sweep.run_point(subject, file);
  } catch (const CannotResume& reason) {
    keep_as_old(sweep, file, reason.what());
    sweep.run_point(subject, file);
  }
}

}  // namespace

Shard Shard::parse(const std::string& text) {
  Shard shard;
  std::istringstream in(text);
  char slash = 0;
  if (!(in >> shard.index >> slash >> shard.count) || !in.eof() || slash != '/' || shard.index < 1 ||
      shard.index > shard.count)
    throw InputError(fmt::format("--shard {} must be I/N, with I from 1 to N", text));
  return shard;
}

SweepCounts run_sweep(const Registry& registry, Sweep sweep) {
  std::vector<SweepEntry> entries;
  for (const AxisPoint& point : sweep.points)
    entries.push_back({point, file_name(point), sweep.cases.at(entries.size()).fingerprint});
  make_folder(sweep.folder);
  SweepIndex index(sweep.folder, entries);

  SweepCounts counts;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!sweep.shard.has(i)) continue;
    const NamedCase subject = std::move(sweep.cases[i]);  // its tables are freed when it is done
    const fs::path file = sweep.folder / entries[i].file;
    std::optional<std::string> failure;
    try {
      require_no_input(file, subject.workload->describe().input_files);
      if (is_finished(registry, *subject.workload, file)) {
        ++counts.finished_before;
      } else {
        run_point(sweep, subject, file);
        ++counts.ran;
      }
    } catch (const Interrupted&) {
      index.save();
      throw;
    } catch (const Error& error) {
      sweep.report_failure(subject, error.what());
      ++counts.failed;
      const bool of_machine = dynamic_cast<const EnvironmentError*>(&error) != nullptr ||
                              dynamic_cast<const Unreadable*>(&error) != nullptr;
      counts.status = std::max<int>(counts.status, of_machine ? bad_environment : check_failed);
      failure = error.what();
    }
    index.record(i, failure);
  }
  index.save();
  return counts;
}

}  // namespace lockstep

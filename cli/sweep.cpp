#include <cctype>
#include <sstream>

#include <fmt/core.h>

#include <lockstep/cli/commands.hpp>
#include <lockstep/cli/progress.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/run/sweep_index.hpp>

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

struct Shard {
  explicit Shard(const std::string& text) {
    std::istringstream in(text);
    char slash = 0;
    if (!(in >> index >> slash >> count) || !in.eof() || slash != '/' || index < 1 || index > count)
      throw InputError(fmt::format("--shard {} must be I/N, with I from 1 to N", text));
  }
  [[nodiscard]] bool has(std::size_t point) const {
    return static_cast<std::int64_t>(point) % count == index - 1;
  }

  std::int64_t index = 0, count = 0;
};

/// "source.0.beta=2.h5". Where that would not be a safe name, a hash of it keeps it apart from the others.
std::string file_name(const Point& point) {
  std::string name;
  for (const std::string& setting : point.overrides({})) name += (name.empty() ? "" : ",") + setting;
  std::string safe = name.substr(0, 120);
  for (char& c : safe)
    c = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                std::string_view("._=,+-").find(c) != std::string_view::npos
            ? c
            : '_';
  return (safe == name ? name
                       : safe + "-" + Sha256().add(std::as_bytes(std::span(name))).finish().substr(0, 12)) +
         ".h5";
}

/// Goes on from the file if it can. A file of another case is kept under a new name.
void run_point(const Invocation& call, const Registry& registry, const NamedCase& subject,
               const fs::path& file) {
  try {
    if (fs::exists(file)) subject.workload->check_resumable(file);
  } catch (const InputError& reason) {
    fs::path aside;
    for (int number = 1; aside.empty() || fs::exists(aside); ++number)
      aside = fmt::format("{}.old{}", file.string(), number);
    fs::rename(file, aside);
    call.err << fmt::format("{}; it is now {}\n", reason.what(), aside.string());
  }
  run_case(call, registry, subject, file, true);
}

}  // namespace

int sweep_command(const Invocation& call) {
  const Options& options = call.options;
  const Shard shard(options.shard);
  std::vector<NamedCase> cases = call.cases();
  const StopSignals signals;
  const Registry registry = call.registry();
  for (const NamedCase& subject : cases) require_some_strategy(call, registry, subject);
  std::vector<SweepEntry> entries;
  for (const Point& point : points_of(options.axes))
    entries.push_back({point, file_name(point), cases[entries.size()].fingerprint});
  make_folder(options.out);
  update_index(options.out, entries);

  int status = success;
  std::int64_t ran = 0;
  std::int64_t skipped = 0;
  std::int64_t failed = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (!shard.has(i)) continue;
    const NamedCase subject = std::move(cases[i]);  // its tables go when it is done
    const fs::path file = fs::path(options.out) / entries[i].file;
    try {
      const bool finished = subject.workload->is_finished(file);
      if (!finished) run_point(call, registry, subject, file);
      ++(finished ? skipped : ran);
      entries[i].status = "finished";
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& error) {
      call.out << fmt::format("FAILED {}: {}\n", subject.label(), error.what());
      ++failed;
      status = std::max<int>(
          status, dynamic_cast<const EnvironmentError*>(&error) != nullptr ? bad_environment : check_failed);
      entries[i].status = "failed";
      entries[i].error = error.what();
    }
    update_index(options.out, entries);
    if (entries[i].status == "failed") entries[i].status = "pending";  // another process may yet finish it
  }
  call.out << fmt::format("{}: {} run, {} finished before, {} failed\n", index_file(options.out).string(),
                          counted(ran, "point"), skipped, failed);
  return status;
}

}  // namespace lockstep::cli

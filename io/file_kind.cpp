#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/io/file_kind.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5.hpp>
#include <lockstep/io/json_nesting.hpp>
#include <lockstep/io/run_journal.hpp>

namespace lockstep {
namespace {

/// In the order of `FileKind`.
constexpr std::array kind_descriptions{"a run file",
                                       "the journal of a run",
                                       "the index of a sweep",
                                       "a result file of bench or gate",
                                       "a result file of verify",
                                       "a hash file",
                                       "a findings file of profile",
                                       "a traced run of profile",
                                       "a JUnit file of Lockstep's",
                                       "a report",
                                       "a plot of analyze",
                                       "a CSV file of export",
                                       "a CSV file of analyze",
                                       "a CSV file of compare or gate",
                                       "a Markdown file of compare or gate",
                                       "a list of rows",
                                       "a result file of explain",
                                       "a recording"};
static_assert(kind_descriptions.size() == static_cast<std::size_t>(FileKind::recording) + 1);

const char* description_of(FileKind kind) { return kind_descriptions.at(static_cast<std::size_t>(kind)); }

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::optional<FileKind> kind_of_json(const std::filesystem::path& file) {
  const std::string text = read_text(file);
  require_shallow_json(text, file);
  try {
    const nlohmann::json root = nlohmann::json::parse(text);
    if (root.contains("benchmarks") && root.at("context").contains("format_version"))
      return FileKind::results;
    for (const auto& [key, kind] : {std::pair{"points", FileKind::sweep_index},
                                    {"checks", FileKind::checks},
                                    {"cases", FileKind::hashes},
                                    {"findings", FileKind::findings},
                                    {"hazards", FileKind::explanation},
                                    {"run", FileKind::traced_run}}) {
      if (root.contains("format_version") && root.contains(key)) return kind;
    }
    return std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

/// "CASE/STRATEGY", and perhaps more after another slash. Only the strategy tells it from a path.
bool is_row_name(std::string_view line) {
  constexpr std::array families{"cpu",      "stream",   "multi",  "graph", "fused",
                                "blocking", "threaded", "submit", "auto"};
  const std::size_t slash = line.find('/');
  if (slash == 0 || slash == std::string_view::npos) return false;
  const std::string_view family = line.substr(slash + 1, line.find_first_of("-/\r", slash + 1) - slash - 1);
  return std::find(families.begin(), families.end(), family) != families.end();
}

bool is_list_of_rows(const std::string& start, bool is_whole) {
  std::istringstream lines(is_whole ? start : start.substr(0, start.rfind('\n')));
  for (std::string line; std::getline(lines, line);) {
    if (!is_row_name(line)) return false;
  }
  return true;
}

/// `start` is how the file starts.
std::optional<FileKind> kind_of_text(const std::filesystem::path& file, std::string start, bool is_whole) {
  if (start.starts_with("\xef\xbb\xbf")) start.erase(0, 3);
  const std::string_view line = std::string_view(start).substr(0, start.find('\n'));
  if (line.starts_with('{')) return kind_of_json(file);
  if (start.starts_with(journal_heading)) return FileKind::journal;
  if (start.starts_with(recording_heading)) return FileKind::recording;
  if (line.starts_with("<?xml") && holds(start, "<testsuite name=\"lockstep ")) return FileKind::junit;
  if (line.starts_with("<!DOCTYPE") && holds(start, "<title>Lockstep report<")) return FileKind::report;
  if (line.starts_with("<svg ") && holds(line, R"(role="img" font-family="sans-serif" font-size="12")"))
    return FileKind::plot;
  if (line.starts_with("t,r_star,l,m,") || line.starts_with("t,r,l,m,")) return FileKind::waveform_csv;
  if (line.starts_with("Case,Strategy,Old")) return FileKind::comparison_csv;
  if (line.starts_with("**The gate ")) return FileKind::comparison_markdown;
  for (const char* columns : {"Re omega,Im omega,", "Power index,Error,", "Order,Error of the", ",No fit"}) {
    if (holds(line, columns)) return FileKind::analysis_csv;
  }
  if (is_list_of_rows(start, is_whole)) return FileKind::row_names;
  return std::nullopt;
}

/// Nothing if it is not HDF5, or is too damaged to tell.
std::optional<bool> is_run_file(const std::filesystem::path& path) {
  try {
    const Hdf5File file(path, Hdf5File::Mode::read);
    return file.has_attribute("format_version") && file.has_attribute("case") &&
           file.has_attribute("state_hash");
  } catch (const Unreadable&) {
    throw;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool is_named_as_a_run(const std::filesystem::path& file) {
  return file.extension() == ".h5" || file.extension() == ".hdf5";
}

}  // namespace

bool is_recording(const std::filesystem::path& file) {
  std::string start(recording_heading.size(), '\0');
  if (std::error_code ignored; std::filesystem::is_regular_file(file, ignored))
    std::ifstream(file).read(start.data(), std::ssize(start));
  return start == recording_heading;
}

void require_kind(const std::filesystem::path& file, FileKind kind, bool forced) {
  constexpr std::size_t bytes_to_look_at = std::size_t{1} << 16U;
  std::string start(bytes_to_look_at, '\0');
  start.resize(read_some(open_to_read(file), file, start));
  if (start.find_first_not_of(" \t\r\n") == std::string::npos) return;

  // An HDF5 file may start with a block of anything, as MATLAB's do.
  const bool is_hdf5 = start.starts_with("\x89HDF");
  const std::optional<bool> is_run = is_hdf5 || kind == FileKind::run ? is_run_file(file) : std::nullopt;
  std::optional<FileKind> found;
  if (is_run.value_or(false)) found = FileKind::run;
  if (!is_run) found = kind_of_text(file, start, start.size() < bytes_to_look_at);
  const bool may_be_damaged_run = !found && !is_run && kind == FileKind::run && is_named_as_a_run(file);
  if (found == kind || (forced && may_be_damaged_run)) return;
  throw InputError(fmt::format(
      "{} is {}not {}, so it is not replaced; write to another file, or remove it first", file.string(),
      found ? fmt::format("{}, ", description_of(*found)) : "", description_of(kind)));
}

}  // namespace lockstep

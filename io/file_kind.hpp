// The kinds of file that Lockstep writes. An output replaces only a file of its own kind.
#pragma once

#include <filesystem>

namespace lockstep {

enum class FileKind {
  run,
  journal,
  sweep_index,
  results,
  checks,
  hashes,
  findings,
  traced_run,
  junit,
  report,
  plot,
  waveform_csv,
  analysis_csv,
  comparison_csv,
  comparison_markdown,
  row_names,
  explanation,
  recording,
};

inline constexpr std::string_view recording_heading = "Lockstep recording\n";

/// False for a pipe, which it leaves unread.
bool is_recording(const std::filesystem::path& file);

/// Throws `InputError` unless `file`, which exists, is empty or is of this kind. If the user has `forced` it,
/// a file that is too damaged to tell is known by its extension.
void require_kind(const std::filesystem::path& file, FileKind kind, bool forced);

}  // namespace lockstep

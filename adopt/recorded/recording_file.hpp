// The file of `lockstep record`. docs/reference.md has its format.
#pragma once

#include <lockstep/capture/record/recorded_run.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::record {

inline constexpr int recording_file_format = 1;

/// Writes `run`, and those parts of `data` that its blobs name.
void write_recording(RecordedRun run, std::string_view data, const Descriptor& to,
                     const std::filesystem::path& name);

/// The index of a file, given its text. Throws `InputError` for anything else.
RecordedRun run_of_index(std::string_view index, std::uint64_t data_bytes);

class RecordingFile {
 public:
  /// Throws `InputError` unless the file is whole, and every byte is as it was written.
  explicit RecordingFile(const std::filesystem::path& path);

  [[nodiscard]] const RecordedRun& run() const { return run_; }
  [[nodiscard]] std::string_view bytes_of(const Blob& blob) const {
    return data_.substr(blob.offset, blob.bytes);
  }

 private:
  MappedFile file_;
  std::string_view data_;
  RecordedRun run_;
};

}  // namespace lockstep::record

// The one way in which a file is written: through its links, under a lock, and by replacing it in one step.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include <lockstep/io/file_kind.hpp>
#include <lockstep/io/file_lock.hpp>

namespace lockstep {

inline constexpr const char* scratch_suffix = ".partial";
/// For the checkpoint that a run is writing.
inline constexpr const char* state_scratch_suffix = ".partial-state";

/// What to do about a file that is already there.
enum class IfExists {
  refuse,
  resume,   ///< the caller reads it first, and judges it
  replace,  ///< if it is of the same kind
  force,    ///< also if it is too damaged to tell, and has the kind's extension
};

struct OutputFile {
  std::filesystem::path path;  ///< if it is empty, nothing is wanted, and both functions do nothing
  FileKind kind;
  IfExists if_exists = IfExists::replace;
  std::vector<std::filesystem::path> inputs{};  ///< files that it must never replace

  /// Throws what writing would throw now, so that a command can refuse before it does any work.
  void check() const;
  void write(std::string_view text) const;
};

/// Whether `follow_links` has led to a pipe, a device or an open descriptor, which a rename would replace.
bool is_stream(const std::filesystem::path& file);

/// Throws `InputError` if `output` is one of `inputs`, under whatever name.
void require_no_input(const std::filesystem::path& output, const std::vector<std::filesystem::path>& inputs);

/// The right to replace a file, which other processes lack for as long as this lives.
class Claim {
 public:
  /// Looks for an existing file only once it has the lock, since another process may just have written one.
  /// It waits for the lock for up to `patience` seconds.
  Claim(const OutputFile& output, double patience);

  /// The file itself, and not a link to it.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool existed() const { return existed_; }
  /// Only its owner may read such a file, whatever the umask and the file that it replaces.
  [[nodiscard]] bool is_private() const { return is_private_; }
  /// Throws `EnvironmentError` if another process has taken the file over.
  void confirm() const { lock_.confirm(); }

 private:
  std::filesystem::path path_;
  FileLock lock_;
  bool existed_, is_private_;
};

/// A new scratch file beside a claimed file. It is removed unless it is committed.
class StagedFile {
 public:
  explicit StagedFile(const Claim& claim, const std::string& suffix = scratch_suffix);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }

  /// Throws `EnvironmentError` if another process has taken the file over, or has removed this one.
  void confirm() const;
  /// Starts to flush what is there, without waiting, so that `commit` has little left.
  void start_flush() const;
  /// Flushes it to the disk, and renames it to the claimed file's name with `suffix` added.
  void commit(const std::string& suffix = "");

 private:
  [[nodiscard]] bool is_in_place() const;

  const Claim& claim_;
  std::filesystem::path path_;
  Descriptor descriptor_;
};

/// Text that is written in pieces. A file appears only at `commit`. A pipe, a device or /dev/stdout gets each
/// piece at once.
class TextOutput {
 public:
  explicit TextOutput(const OutputFile& output, double patience = 10);

  void append(std::string_view text) const;
  void commit();

 private:
  std::filesystem::path name_;
  std::optional<Claim> claim_;
  std::optional<StagedFile> staged_;
  Descriptor stream_;
};

}  // namespace lockstep

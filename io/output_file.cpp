#include <cerrno>
#include <cstdio>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// The file that `output` leads to, which must be one that can be replaced.
fs::path replaceable_file(const OutputFile& output) {
  fs::path file = follow_links(output.path);
  std::error_code ignored;
  if (file.filename().empty() || fs::is_directory(file, ignored)) cannot_write(output.path, EISDIR);
  if (is_stream(file)) cannot_write(output.path, ESPIPE);
  return file;
}

/// Returns whether the file exists, and throws if it must stay.
bool judge_existing(const OutputFile& output) {
  const fs::path& file = output.path;
  for (const char* suffix : {scratch_suffix, state_scratch_suffix})
    require_no_input(follow_links(file).string() + suffix, output.inputs);
  if (access(file.c_str(), F_OK) != 0) {
    if (errno != ENOENT) cannot_write(file, errno);
    return false;
  }
  require_no_input(file, output.inputs);
  if (output.if_exists == IfExists::refuse) {
    throw InputError(fmt::format("{} exists; {}--force replaces it", file.string(),
                                 output.kind == FileKind::run ? "--resume continues from it, and " : ""));
  }
  if (access(file.c_str(), W_OK) != 0) cannot_write(file, errno);
  if (output.if_exists != IfExists::resume)
    require_kind(file, output.kind, output.if_exists == IfExists::force);
  return true;
}

/// Every release locks FILE.lock for a run or a sweep. For other outputs, a script may use that name itself.
const char* lock_suffix(FileKind kind) {
  return kind == FileKind::run || kind == FileKind::sweep_index ? ".lock" : ".partial-lock";
}

Descriptor create_new(const fs::path& file, const fs::path& name, mode_t mode = 0666) {
  Descriptor made(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (made.get() < 0) cannot_write(name, errno);
  return made;
}

/// So that a rename survives a loss of power. Not every file system can.
void flush_folder_of(const fs::path& file) {
  const Descriptor folder(open((file.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.get() >= 0 && fsync(folder.get()) != 0 && errno != EINVAL && errno != ENOTSUP)
    cannot_write(file, errno);
}

}  // namespace

bool is_stream(const fs::path& file) {
  std::error_code ignored;
  return descriptor_named(file) || fs::is_other(fs::status(file, ignored));
}

void require_no_input(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    std::error_code absent;
    if (fs::is_regular_file(output, absent) && fs::equivalent(output, input, absent))
      throw InputError(output.string() + " is also an input; write to another file");
  }
}

void OutputFile::check() const {
  if (path.empty() || (kind != FileKind::run && is_stream(follow_links(path)))) return;
  const fs::path trial =
      fmt::format("{}.{:08x}.trial", replaceable_file(*this).string(), std::random_device()());
  judge_existing(*this);
  create_new(trial, path);
  unlink(trial.c_str());
}

void OutputFile::write(std::string_view text) const {
  if (path.empty()) return;
  TextOutput out(*this);
  out.append(text);
  out.commit();
}

Claim::Claim(const OutputFile& output, double patience)
    : path_(replaceable_file(output)),
      lock_(path_, lock_suffix(output.kind), patience),
      existed_(judge_existing(output)),
      is_private_(output.kind == FileKind::recording) {}

// A scratch file that is already there is never reused: its writer may still have it open.
StagedFile::StagedFile(const Claim& claim, const std::string& suffix)
    : claim_(claim), path_(claim.path().string() + suffix) {
  claim.confirm();
  unlink(path_.c_str());
  descriptor_ = create_new(path_, claim.path(), claim.is_private() ? 0600 : 0666);
  if (!claim.is_private()) copy_permissions(claim.path(), descriptor_);
}

StagedFile::~StagedFile() {
  if (is_in_place()) unlink(path_.c_str());
}

bool StagedFile::is_in_place() const {
  struct stat own {};
  struct stat named {};
  return fstat(descriptor_.get(), &own) == 0 && stat(path_.c_str(), &named) == 0 &&
         own.st_ino == named.st_ino;
}

void StagedFile::confirm() const {
  claim_.confirm();
  if (!is_in_place())
    throw EnvironmentError(fmt::format("cannot write {}: another process has removed {}",
                                       claim_.path().string(), path_.string()));
}

void StagedFile::start_flush() const { sync_file_range(descriptor_.get(), 0, 0, SYNC_FILE_RANGE_WRITE); }

void StagedFile::commit(const std::string& suffix) {
  const fs::path destination = claim_.path().string() + suffix;
  if (!claim_.is_private()) copy_permissions(claim_.path(), descriptor_);
  if (fsync(descriptor_.get()) != 0) cannot_write(destination, errno);
  confirm();
  if (std::rename(path_.c_str(), destination.c_str()) != 0) cannot_write(destination, errno);
  flush_folder_of(destination);
}

TextOutput::TextOutput(const OutputFile& output, double patience) : name_(output.path) {
  const fs::path file = follow_links(output.path);
  if (!is_stream(file)) {
    staged_.emplace(claim_.emplace(output, patience));
    return;
  }
  // Opening /dev/stdout anew would write over what has been printed, if that is a file.
  std::fflush(nullptr);
  const std::optional<int> number = descriptor_named(file);
  stream_ =
      Descriptor(number ? fcntl(*number, F_DUPFD_CLOEXEC, 0) : open(file.c_str(), O_WRONLY | O_CLOEXEC));
  if (stream_.get() < 0) cannot_write(name_, errno);
}

void TextOutput::append(std::string_view text) const {
  write_all(staged_ ? staged_->descriptor() : stream_, name_, text);
}

void TextOutput::commit() {
  if (staged_) staged_->commit();
}

}  // namespace lockstep

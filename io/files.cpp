#include <cerrno>
#include <fstream>
#include <sstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot_write(const fs::path& file, const std::error_code& error) {
  throw EnvironmentError(fmt::format("cannot write {}: {}", file.string(), error.message()));
}

/// /dev/stdout, a pipe or the like: it is written in place, since a rename would replace it.
bool is_stream(const fs::path& file) {
  std::error_code ignored;
  return fs::is_other(fs::status(file, ignored)) || file.parent_path() == "/dev";
}

void write_in_place(const fs::path& file, const fs::path& named, std::string_view text) {
  std::ofstream out(file, std::ios::binary);
  out << text;
  out.close();
  if (!out) cannot_write(named, last_error());
}

}  // namespace

std::string read_text(const fs::path& file) {
  std::error_code error;
  if (fs::is_directory(file, error))
    throw InputError(fmt::format("cannot read {}: it is a folder", file.string()));
  const std::ifstream in(file, std::ios::binary);
  if (!in) throw InputError(fmt::format("cannot read {}: {}", file.string(), last_error().message()));
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

void require_writable(const fs::path& file) {
  std::error_code error;
  if (file.filename().empty() || fs::is_directory(file, error)) {
    cannot_write(file, std::make_error_code(std::errc::is_a_directory));
  }
  if (fs::exists(file, error) && access(file.c_str(), W_OK) != 0) cannot_write(file, last_error());
  if (is_stream(file)) return;
  const StagedFile trial(file, fmt::format(".{}.trial", getpid()));
  write_in_place(trial.path(), file, "");
}

StagedFile::StagedFile(fs::path destination, const std::string& suffix)
    : destination_(std::move(destination)) {
  std::error_code error;
  if (fs::is_symlink(destination_, error))
    destination_ = fs::weakly_canonical(destination_);  // keep the link
  if (is_stream(destination_)) cannot_write(destination_, std::make_error_code(std::errc::invalid_seek));
  path_ = destination_.string() + suffix;
}

StagedFile::~StagedFile() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

void StagedFile::copy_from(const fs::path& source) const {
  std::error_code error;
  fs::copy_file(source, path_, fs::copy_options::overwrite_existing, error);
  if (error) cannot_write(destination_, error);
}

void StagedFile::commit() const {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  std::error_code error = descriptor >= 0 && fsync(descriptor) == 0 ? std::error_code() : last_error();
  if (descriptor >= 0) close(descriptor);
  if (!error) fs::rename(path_, destination_, error);
  if (error) cannot_write(destination_, error);
}

void StagedFile::start_flush() const {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;  // `commit` reports what matters
  sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
  close(descriptor);
}

FileLock::FileLock(const fs::path& file, IfHeld if_held) : path_(file.string() + ".lock") {
  for (;;) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) cannot_write(file, last_error());
    const int error =
        flock(descriptor_, if_held == IfHeld::wait ? LOCK_EX : LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    // A file system without locks is no reason to stop. The previous holder of the lock may have removed the
    // file that we locked.
    struct stat status {};
    if (error != EWOULDBLOCK && error != EINTR && (fstat(descriptor_, &status) != 0 || status.st_nlink > 0))
      return;
    close(descriptor_);
    if (error == EWOULDBLOCK)
      throw EnvironmentError(fmt::format("cannot write {}: another process is writing it", file.string()));
  }
}

FileLock::~FileLock() {
  unlink(path_.c_str());
  close(descriptor_);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "lockstep-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) cannot_write(pattern, last_error());
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) cannot_write(folder, error);
}

void write_text(const fs::path& file, std::string_view text) {
  if (is_stream(file)) return write_in_place(file, file, text);
  const StagedFile staged(file);
  write_in_place(staged.path(), file, text);
  staged.commit();
}

}  // namespace lockstep

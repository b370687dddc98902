#include <cerrno>
#include <charconv>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {

void cannot_read(const std::filesystem::path& file, int error) {
  throw Unreadable(fmt::format("cannot read {}: {}", file.string(),
                               error == EISDIR ? "it is a folder" : std::generic_category().message(error)));
}

void cannot_write(const std::filesystem::path& file, int error) {
  throw EnvironmentError(
      fmt::format("cannot write {}: {}", file.string(), std::generic_category().message(error)));
}

Descriptor open_to_read(const std::filesystem::path& file) {
  Descriptor in(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (in.get() < 0) cannot_read(file, errno);
  return in;
}

std::size_t read_some(const Descriptor& from, const std::filesystem::path& name, std::span<char> bytes) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = read(from.get(), bytes.data() + done, bytes.size() - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) cannot_read(name, errno);
    if (count > 0) done += count;
  }
  return done;
}

void write_all(const Descriptor& to, const std::filesystem::path& name, std::span<const char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(to.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) cannot_write(name, errno);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void copy_permissions(const std::filesystem::path& from, const Descriptor& to) {
  if (struct stat status{}; stat(from.c_str(), &status) == 0)
    fchmod(to.get(), status.st_mode | S_IRUSR | S_IWUSR);
}

std::string read_text(const std::filesystem::path& file, std::size_t most_bytes) {
  const auto require_within_limit = [&](std::size_t bytes) {
    if (bytes > most_bytes)
      throw InputError(fmt::format("{} is larger than {}, the limit for a file of its kind", file.string(),
                                   in_bytes(static_cast<double>(most_bytes))));
  };
  const Descriptor in = open_to_read(file);
  std::string text;
  if (struct stat status{}; fstat(in.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    require_within_limit(status.st_size);
    text.reserve(status.st_size);
  }
  std::vector<char> piece(std::size_t{1} << 16U);
  while (const std::size_t count = read_some(in, file, piece)) {
    require_within_limit(text.size() + count);
    text.append(piece.data(), count);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw InputError(file.string() + " is UTF-16; it must be saved as UTF-8 text");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

std::optional<int> descriptor_named(const std::filesystem::path& file) {
  const std::string name = file.filename();
  int number = 0;
  std::error_code absent;
  if (std::from_chars(name.data(), name.data() + name.size(), number).ptr != name.data() + name.size() ||
      !std::filesystem::equivalent(file.parent_path(), "/proc/self/fd", absent))
    return std::nullopt;
  return number;
}

std::filesystem::path follow_links(std::filesystem::path file) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links; ++links) {
    std::error_code no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(file, no_link);
    if (no_link || descriptor_named(file)) return file;
    std::filesystem::path next = file.parent_path() / target;
    // The descriptors of another process are links to such names as "pipe:[17]".
    if (std::filesystem::exists(file, no_link) && !std::filesystem::exists(next, no_link)) return file;
    file = std::move(next);
  }
  cannot_read(file, ELOOP);
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "lockstep-XXXXXX";
  if (error) cannot_write("a temporary file in TMPDIR", error.value());
  if (mkdtemp(pattern.data()) == nullptr) cannot_write(pattern, errno);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

NamelessFile::NamelessFile() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "lockstep-XXXXXX";
  if (error) cannot_write("a temporary file in TMPDIR", error.value());
  descriptor_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (descriptor_.get() < 0) cannot_write(name, errno);
  unlink(name.c_str());
}

NamelessFile::NamelessFile(std::string_view contents) : descriptor_(memfd_create("lockstep", MFD_CLOEXEC)) {
  if (descriptor_.get() < 0) cannot_write("a file in memory", errno);
  write_all(descriptor_, "a file in memory", contents);
}

std::string NamelessFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_.get()); }

MappedFile::MappedFile(const std::filesystem::path& file) {
  const Descriptor opened = open_to_read(file);
  struct stat status {};
  if (fstat(opened.get(), &status) != 0) cannot_read(file, errno);
  if ((size_ = status.st_size) == 0) return;
  void* data = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, opened.get(), 0);
  if (data == MAP_FAILED) cannot_read(file, errno);  // NOLINT(performance-no-int-to-ptr): it is -1
  data_.reset(static_cast<char*>(data), [size = size_](char* mapped) { munmap(mapped, size); });
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) cannot_write(folder, error.value());
}

}  // namespace lockstep

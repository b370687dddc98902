// Reading text, and small steps that the code for files shares. output_file.hpp has the way to write one.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/io/limits.hpp>

namespace lockstep {

/// A file cannot be read now, which says nothing about what it holds.
class Unreadable : public InputError {
 public:
  using InputError::InputError;
};

/// `error` is an `errno`. These throw `Unreadable` and `EnvironmentError`.
[[noreturn]] void cannot_read(const std::filesystem::path& file, int error);
[[noreturn]] void cannot_write(const std::filesystem::path& file, int error);

Descriptor open_to_read(const std::filesystem::path& file);
/// Fills `bytes` from the current position, and returns how many there were: fewer only at the end.
std::size_t read_some(const Descriptor& from, const std::filesystem::path& name, std::span<char> bytes);
void write_all(const Descriptor& to, const std::filesystem::path& name, std::span<const char> bytes);
/// Does nothing if there is no such file. The owner can always read and write.
void copy_permissions(const std::filesystem::path& from, const Descriptor& to);

/// The whole of a UTF-8 file or pipe, without any byte order mark. Throws `InputError` if it cannot be read,
/// is UTF-16, or is larger than `most_bytes`.
std::string read_text(const std::filesystem::path& file, std::size_t most_bytes = limits::text_file_bytes);

/// Where `file` leads, if it is a symbolic link, even to a file that does not exist yet. It stops at a link
/// that stands for an open descriptor, as /dev/stdout does.
std::filesystem::path follow_links(std::filesystem::path file);
/// N, for /proc/self/fd/N under any of its names.
std::optional<int> descriptor_named(const std::filesystem::path& file);

/// A new folder among the system's temporary files, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A file without a name, which only this user can open, and which goes when the process does.
class NamelessFile {
 public:
  /// Among the system's temporary files.
  NamelessFile();
  /// In memory, where it may be mapped as code.
  explicit NamelessFile(std::string_view contents);

  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  /// By which other processes can open it too.
  [[nodiscard]] std::string path() const;

 private:
  Descriptor descriptor_;
};

/// The contents of a file, mapped into memory. It throws as `open_to_read` does.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& file);
  [[nodiscard]] std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::size_t size_ = 0;
  std::shared_ptr<char> data_;
};

/// Throws `EnvironmentError` if it cannot.
void make_folder(const std::filesystem::path& folder);

}  // namespace lockstep

#include <cstring>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/capture/injected/shared_file.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/descriptor.hpp>

namespace lockstep::record {
namespace {

[[noreturn]] void fail_with(int error) {
  throw EnvironmentError(
      fmt::format("its temporary file failed: {}; TMPDIR names the folder", std::strerror(error)));
}

}  // namespace

// One write, so that those of other processes come before it or after it.
Blob SharedFile::append(std::string_view bytes) const {
  const Descriptor file(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (file.get() < 0) fail_with(errno);
  const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
  if (std::cmp_not_equal(written, bytes.size())) fail_with(written < 0 ? errno : ENOSPC);
  return {lseek(file.get(), 0, SEEK_CUR) - bytes.size(), bytes.size()};
}

bool SharedFile::holds(const Blob& blob, std::string_view bytes) {
  if (blob.bytes != bytes.size()) return false;
  buffer_.resize(blob.bytes);
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t got =
      TEMP_FAILURE_RETRY(pread(file.get(), buffer_.data(), blob.bytes, static_cast<off_t>(blob.offset)));
  if (got < 0) fail_with(errno);
  return std::cmp_equal(got, blob.bytes) && buffer_ == bytes;
}

}  // namespace lockstep::record

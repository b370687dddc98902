#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <lockstep/tests/files/system_faults.hpp>

namespace lockstep::test {
namespace {

constexpr const char* faults_variable = "LOCKSTEP_TEST_FAULTS";

bool is_on_the_disk(int descriptor) {
  struct stat file {};
  struct stat folder {};
  return descriptor > STDERR_FILENO && fstat(descriptor, &file) == 0 && stat(".", &folder) == 0 &&
         file.st_dev == folder.st_dev;
}

/// Counts a call, and says whether it is to fail. A kill comes after half of the `bytes`.
template <class Call>
long with_faults(int descriptor, std::size_t bytes, Call call) {
  SystemFaults& faults = SystemFaults::current();
  if (descriptor != -1 && !is_on_the_disk(descriptor)) return call(bytes);
  ++faults.calls;
  const bool fails = faults.failure == SystemFaults::Failure::from_then_on
                         ? faults.calls >= faults.failing_call
                         : faults.calls == faults.failing_call;
  if (!fails) {
    faults.bytes += static_cast<std::int64_t>(bytes);
    return call(bytes);
  }
  if (faults.failure == SystemFaults::Failure::kills) {
    if (bytes > 0) call(bytes / 2);
    raise(SIGKILL);
  }
  errno = ENOSPC;
  return -1;
}

}  // namespace

void SystemFaults::apply() const {
  current() = *this;
  setenv(faults_variable,
         fmt::format("{} {} {}", failing_call, static_cast<int>(failure), lock_error).c_str(), 1);
}

SystemFaults& SystemFaults::current() {
  static SystemFaults faults = [] {
    SystemFaults inherited;
    if (char* text = std::getenv(faults_variable)) {
      inherited.failing_call = std::strtol(text, &text, 10);
      inherited.failure = static_cast<Failure>(std::strtol(text, &text, 10));
      inherited.lock_error = static_cast<int>(std::strtol(text, &text, 10));
    }
    return inherited;
  }();
  return faults;
}

// Each has a name of its own in C++, so that it cannot clash with the system's headers.
ssize_t faulty_write(int descriptor, const void* data, std::size_t bytes) asm("write");
ssize_t faulty_pwrite(int descriptor, const void* data, std::size_t bytes, off_t offset) asm("pwrite");
ssize_t faulty_pwrite64(int descriptor, const void* data, std::size_t bytes, off_t offset) asm("pwrite64");
int faulty_ftruncate(int descriptor, off_t size) asm("ftruncate");
int faulty_fsync(int descriptor) asm("fsync");
int faulty_rename(const char* from, const char* to) asm("rename");
int faulty_flock(int descriptor, int operation) asm("flock");

ssize_t faulty_write(int descriptor, const void* data, std::size_t bytes) {
  return with_faults(descriptor, bytes,
                     [&](std::size_t size) { return syscall(SYS_write, descriptor, data, size); });
}

ssize_t faulty_pwrite(int descriptor, const void* data, std::size_t bytes, off_t offset) {
  return with_faults(descriptor, bytes,
                     [&](std::size_t size) { return syscall(SYS_pwrite64, descriptor, data, size, offset); });
}

ssize_t faulty_pwrite64(int descriptor, const void* data, std::size_t bytes, off_t offset) {
  return faulty_pwrite(descriptor, data, bytes, offset);
}

int faulty_ftruncate(int descriptor, off_t size) {
  return with_faults(descriptor, 0,
                     [&](std::size_t /*size*/) { return syscall(SYS_ftruncate, descriptor, size); });
}

// Nothing here loses power, so no test needs to wait for the disk.
int faulty_fsync(int descriptor) {
  return with_faults(descriptor, 0, [](std::size_t /*size*/) { return 0; });
}

int faulty_rename(const char* from, const char* to) {
  return with_faults(-1, 0, [&](std::size_t /*size*/) { return renameat(AT_FDCWD, from, AT_FDCWD, to); });
}

int faulty_flock(int descriptor, int operation) {
  SystemFaults& faults = SystemFaults::current();
  if (faults.lock_error == 0 || faults.lock_errors-- <= 0) return syscall(SYS_flock, descriptor, operation);
  if (faults.lock_error == SystemFaults::unshared_locks) return 0;
  errno = faults.lock_error;
  return -1;
}

}  // namespace lockstep::test

#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/io/file_lock.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

/// A lock file says "lockstep process 17 on HOST", and then a random number on a line of its own.
constexpr std::string_view token_start = "lockstep process ";
constexpr std::chrono::seconds heartbeat_interval{5};
constexpr std::chrono::seconds abandoned_after{60};

std::string on_this_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return fmt::format(" on {}\n", name.data());
}

bool has_ended_here(const std::string& token) {
  return token.starts_with(token_start) && token.find(on_this_host()) != std::string::npos &&
         kill(std::atoi(token.c_str() + token_start.size()), 0) != 0 && errno == ESRCH;
}

void keep_touching(const std::stop_token& stop, int descriptor) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, heartbeat_interval, [&] { return stop.stop_requested(); }))
    futimens(descriptor, nullptr);
}

}  // namespace

FileLock::FileLock(std::filesystem::path file, const char* suffix, double patience)
    : file_(std::move(file)), path_(file_.string() + suffix) {
  constexpr double seconds_for_races = 5;
  std::random_device random;
  token_ = fmt::format("{}{}{}{}\n", token_start, getpid(), on_this_host(), random());
  const Stopwatch watch;
  for (;;) {
    const double left = patience - watch.seconds();
    const Attempt attempt = try_to_take(left > 0);
    if (attempt == Attempt::taken) return;
    descriptor_ = Descriptor();
    if (left + (attempt == Attempt::replaced ? seconds_for_races : 0) <= 0) refuse();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
  }
}

FileLock::~FileLock() {
  if (holder() == token_) unlink(path_.c_str());
}

// A holder removes the file when it is done, so what was opened may be gone by the time that it is locked.
// NFS reports that as ESTALE, from any call.
FileLock::Attempt FileLock::try_to_take(bool is_patient) {
  descriptor_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  const bool existed = descriptor_.get() < 0 && errno == EEXIST;
  if (existed) descriptor_ = Descriptor(open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  const bool of_another_user = existed && descriptor_.get() < 0 && errno == EACCES;
  if (of_another_user) descriptor_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  if (descriptor_.get() < 0) {
    if (errno == ESTALE || (existed && errno == ENOENT)) return Attempt::replaced;
    cannot_write(existed ? path_ : file_, errno);
  }
  const std::string found = holder();
  if (!token_start.starts_with(found.substr(0, token_start.size())))
    throw EnvironmentError(fmt::format("cannot write {}: its lock would replace {}, which is another file",
                                       file_.string(), path_.string()));
  if (existed && is_patient && may_be_in_use(found)) return Attempt::held;

  const int error =
      flock(descriptor_.get(), (of_another_user ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ? 0 : errno;
  if (error == EWOULDBLOCK) return Attempt::held;
  if (error == ESTALE || error == EINTR) return Attempt::replaced;
  const bool has_locks = error == 0;
  if (!has_locks && existed) return may_be_in_use(found) ? Attempt::held : remove(found);
  if (of_another_user) return remove(found);

  if (ftruncate(descriptor_.get(), 0) != 0 ||
      write(descriptor_.get(), token_.data(), token_.size()) != std::ssize(token_) ||
      (!has_locks && fsync(descriptor_.get()) != 0)) {
    if (errno == ESTALE) return Attempt::replaced;
    const int failure = errno;
    unlink(path_.c_str());
    cannot_write(file_, failure);
  }
  if (holder() != token_) return Attempt::replaced;
  if (!has_locks) heartbeat_ = std::jthread(keep_touching, descriptor_.get());
  return Attempt::taken;
}

bool FileLock::may_be_in_use(const std::string& signature) const {
  std::error_code gone;
  const auto touched = std::filesystem::last_write_time(path_, gone);
  if (gone) return true;  // so another process is at work
  // An empty file was never touched: its holder was killed before it could sign it.
  const auto limit = signature.empty() ? heartbeat_interval : abandoned_after;
  return !has_ended_here(signature) && std::filesystem::file_time_type::clock::now() - touched < limit;
}

FileLock::Attempt FileLock::remove(const std::string& signature) const {
  if (holder() == signature && unlink(path_.c_str()) != 0 && errno != ENOENT && errno != ESTALE)
    cannot_write(path_, errno);
  return Attempt::replaced;
}

std::string FileLock::holder() const {
  const Descriptor in(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 512> text{};
  const ssize_t size = read(in.get(), text.data(), text.size());
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

void FileLock::confirm() const {
  if (const std::string found = holder(); !found.empty() && found != token_) refuse();
}

void FileLock::refuse() const {
  const std::string found = holder();
  throw EnvironmentError(fmt::format(
      "cannot write {}: another process is writing it{}; if that one has ended, remove {}", file_.string(),
      found.empty() ? "" : " (" + found.substr(0, found.find('\n')) + ")", path_.string()));
}

}  // namespace lockstep

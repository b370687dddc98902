#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/affinity.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {
namespace {

int checked_call(int result, const char* what) {
  if (result < 0)
    throw EnvironmentError(fmt::format("cannot start a process: {} failed: {}", what, std::strerror(errno)));
  return result;
}

/// A copy of `number` above those that the child is given, so that putting one of them in place closes no
/// other.
Descriptor out_of_the_way(int number) {
  return Descriptor(
      checked_call(fcntl(number, F_DUPFD_CLOEXEC, ChildProcess::passed_descriptor + 1), "fcntl"));
}

/// A null pointer ends them.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command, const std::string& folder,
                           const Descriptor& pass)
    : output_(out_of_the_way(
          Descriptor(checked_call(memfd_create("output", MFD_CLOEXEC), "memfd_create")).get())) {
  const std::string program = command.at(0);
  command[0] = std::filesystem::current_path() / program;
  cpu_set_t cores{};
  for (const int core : allowed_cores()) CPU_SET(core, &cores);
  const Descriptor passed = pass.get() >= 0 ? out_of_the_way(pass.get()) : Descriptor();
  const auto prepare = [&] {
    setpgid(0, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output_.get(), STDOUT_FILENO);
    dup2(output_.get(), STDERR_FILENO);
    if (passed.get() >= 0) dup2(passed.get(), passed_descriptor);
    sched_setaffinity(0, sizeof cores, &cores);
    return chdir(folder.c_str()) == 0;
  };
  start(std::move(command), {}, prepare, program);
}

std::unique_ptr<ChildProcess> ChildProcess::in_foreground(std::vector<std::string> command,
                                                          const std::vector<std::string>& variables) {
  std::unique_ptr<ChildProcess> child(new ChildProcess);
  const std::string name = command.at(0);
  child->start(
      std::move(command), variables, [] { return std::signal(SIGXFSZ, SIG_DFL) != SIG_ERR; }, name);
  return child;
}

// posix_spawn cannot ask for a signal when the parent dies.
void ChildProcess::start(std::vector<std::string> command, const std::vector<std::string>& variables,
                         const std::function<bool()>& prepare, const std::string& name) {
  // A process that inherits SIG_IGN is never told how its children end.
  if (struct sigaction now{}; sigaction(SIGCHLD, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
    std::signal(SIGCHLD, SIG_DFL);
  std::vector<std::string> environment = variables;
  for (char** own = environ; *own != nullptr; ++own) {
    const std::string_view start(*own, std::strcspn(*own, "=") + 1);
    if (std::ranges::none_of(variables, [&](const std::string& one) { return one.starts_with(start); }))
      environment.emplace_back(*own);
  }
  const std::vector<char*> argv = pointers_to(command), envp = pointers_to(environment);
  std::array<int, 2> ends{};
  checked_call(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  const Descriptor failure_in(ends[0]);
  Descriptor failure_out = out_of_the_way(Descriptor(ends[1]).get());

  const pid_t parent = getpid();
  id_ = checked_call(fork(), "fork");
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    if (prepare()) execvpe(argv[0], argv.data(), envp.data());
    const int error = errno;
    _exit(write(failure_out.get(), &error, sizeof error) > 0 ? 127 : 126);
  }
  failure_out = Descriptor();
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(failure_in.get(), &error, sizeof error)) <= 0) return;
  waitpid(std::exchange(id_, -1), nullptr, 0);
  throw InputError(fmt::format("cannot start {}: {}", name, std::strerror(error)));
}

// The child is reaped only here, so its number cannot have gone to another process group.
ChildProcess::~ChildProcess() {
  if (id_ < 0) return;
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

void ChildProcess::send(int signal) const { kill(id_, signal); }

std::string ChildProcess::End::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", status);
  return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
}

std::optional<ChildProcess::End> ChildProcess::wait(double seconds) const {
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    siginfo_t info{};
    waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid != 0) return info.si_code == CLD_EXITED ? End{info.si_status, 0} : End{0, info.si_status};
    if (watch.seconds() >= seconds) return std::nullopt;
  }
}

std::string ChildProcess::output(off_t most_bytes) const {
  struct stat status {};
  fstat(output_.get(), &status);
  std::string text(std::min(status.st_size, most_bytes), '\0');
  const ssize_t got = pread(output_.get(), text.data(), text.size(), status.st_size - std::ssize(text));
  text.resize(std::max<ssize_t>(got, 0));
  if (status.st_size > most_bytes) text.erase(0, text.find('\n') + 1);
  return text;
}

}  // namespace lockstep

#pragma once

#include <chrono>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {

/// This program as `lockstep`, in a process of its own. What it prints goes to child.log.
class Child {
 public:
  /// `launcher` stands before the program on the command line.
  explicit Child(Words words, rlim_t largest_file = RLIM_INFINITY, const Words& launcher = {}) {
    words.insert(words.begin(), {std::filesystem::read_symlink("/proc/self/exe"), "--as-lockstep"});
    words.insert(words.begin(), launcher.begin(), launcher.end());
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    id_ = fork();
    if (id_ != 0) return;
    const rlimit limit{largest_file, largest_file};
    setrlimit(RLIMIT_FSIZE, &limit);
    const int log = open("child.log", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execvp(argv[0], argv.data());
    _exit(127);
  }
  ~Child() {
    if (!ended_) end(SIGKILL);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// Returns its exit status, or minus the signal that killed it.
  int end(int signal = 0) {
    if (!ended_) {
      kill(id_, signal);
      wait4(id_, &status_, 0, &usage_);
    }
    ended_ = true;
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -WTERMSIG(status_);
  }

  /// Stops it until it gets SIGCONT.
  void pause() {
    kill(id_, SIGSTOP);
    waitpid(id_, &status_, WUNTRACED);
  }

  /// False if it ends first.
  template <class Holds>
  bool wait_until(Holds holds) {
    while (!holds()) {
      ended_ = wait4(id_, &status_, WNOHANG, &usage_) == id_;
      if (ended_) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
  }

  /// Of the largest process among it and those that it started.
  [[nodiscard]] long peak_kilobytes() const { return usage_.ru_maxrss; }

 private:
  pid_t id_;
  bool ended_ = false;
  int status_ = 0;
  rusage usage_{};
};

}  // namespace lockstep::test

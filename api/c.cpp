// The functions of the C interface. No exception leaves them.
#include <algorithm>
#include <atomic>
#include <iostream>

#include <lockstep/api/c_session.hpp>
#include <lockstep/cli/cli.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {
namespace {

std::atomic<CSession*> running = nullptr;

/// Hands each piece of text to the program's `print`, or else to a standard stream.
class Printer final : public std::streambuf {
 public:
  Printer(const lockstep_program* program, bool is_error) : program_(program), is_error_(is_error) {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize length) override {
    if (program_->print == nullptr)
      return (is_error_ ? std::cerr : std::cout).write(text, length).flush() ? length : 0;
    program_->print(program_->user, is_error_ ? 1 : 0, text, length);
    return length;
  }

  int_type overflow(int_type code) override {
    const char one = traits_type::to_char_type(code);
    return code == traits_type::eof() || xsputn(&one, 1) == 1 ? traits_type::not_eof(code)
                                                              : traits_type::eof();
  }

  const lockstep_program* program_;
  bool is_error_;
};

/// The caller's thread keeps its current GPU.
class DeviceKeeper {
 public:
  DeviceKeeper() = default;
  ~DeviceKeeper() {
    if (current_device_index() != device_) try_select_device(device_);
  }
  DeviceKeeper(const DeviceKeeper&) = delete;
  DeviceKeeper& operator=(const DeviceKeeper&) = delete;

 private:
  int device_ = current_device_index();
};

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

int run_command(std::span<const char* const> words, const lockstep_program& given, bool per_thread,
                std::ostream& err) {
  CSession session(given, per_thread);
  if (CSession* none = nullptr; !running.compare_exchange_strong(none, &session))
    throw InputError("a command is already running, and only one can at a time");
  const std::unique_ptr<CSession, void (*)(CSession*)> until_done(
      &session, [](CSession* /*own*/) { running = nullptr; });

  cli::Program program{.commit = given.commit != nullptr ? given.commit : "unknown", .name = words[0]};
  if (given.name != nullptr || given.step != nullptr)
    program.definitions = {definition_of(session.adopted())};
  for (const char* const* word = given.relaunch; word != nullptr && *word != nullptr; ++word)
    program.relaunch.emplace_back(*word);

  Printer printer(&given, false);
  std::ostream out(&printer);
  const DeviceKeeper keeper;
  const int status = cli::run({words.begin() + 1, words.end()}, out, err, program);
  session.recover();
  if (!session.reported()) return status;
  if (status == success) err << "lockstep: " + failure_of(session.reported()).message + "\n";
  return session.is_stopped() ? LOCKSTEP_STOPPED : std::max<int>(status, check_failed);
}

int main_of(int argc, const char* const* argv, const lockstep_program* program, bool per_thread) {
  lockstep_program whole{};
  Printer printer(&whole, true);
  std::ostream err(&printer);
  try {
    whole = whole_program(program);
    if (argc < 1 || argv == nullptr || std::count(argv, argv + argc, nullptr) > 0)
      throw InputError("lockstep_main needs the program's name and then its arguments, as main gets them");
    return run_command({argv, argv + argc}, whole, per_thread, err);
  } catch (const std::exception&) {
    const Failure failure = failure_of(std::current_exception());
    err << "lockstep: " + failure.message + "\n";
    return failure.status;
  } catch (...) {
    err << "lockstep: a callback threw something that is not a std::exception\n";
    return bad_environment;
  }
}

}  // namespace
}  // namespace lockstep

using lockstep::running;

int lockstep_main(int argc, const char* const* argv, const lockstep_program* program) {
  return lockstep::main_of(argc, argv, program, false);
}

int lockstep_main_per_thread(int argc, const char* const* argv, const lockstep_program* program) {
  return lockstep::main_of(argc, argv, program, true);
}

void lockstep_stop(const char* reason) {
  if (lockstep::CSession* session = running) session->stop(lockstep::text_of(reason));
}

void lockstep_fail(const char* verdict, const char* detail) {
  if (lockstep::CSession* session = running)
    session->fail(lockstep::text_of(verdict), lockstep::text_of(detail));
}

void* lockstep_take_capture(void* stream) {
  lockstep::CSession* session = running;
  return session != nullptr ? session->take_capture(static_cast<CUstream_st*>(stream)) : nullptr;
}

const char* lockstep_why_no_gpu(int device) {
  thread_local std::optional<std::string> reason;
  try {
    const lockstep::DeviceKeeper keeper;
    reason = lockstep::try_select_device(device);
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return reason ? reason->c_str() : nullptr;
}

#include <array>
#include <cstring>
#include <filesystem>

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <lockstep/bench/gate/side.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

std::pair<Descriptor, Descriptor> connected_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw EnvironmentError(fmt::format("cannot make a socket: {}", std::strerror(errno)));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<std::string> worker_command(const GateRequest& request, Role role) {
  if (std::vector<std::string> command = request.replayer; !command.empty()) {
    command.emplace_back(gate_worker_command_name);
    return command;
  }
  const std::string& program = request.programs.at(role);
  if (!program.ends_with(".py") || access(program.c_str(), X_OK) == 0 || errno == ENOENT)
    return {program, gate_worker_command_name};
  return {"/usr/bin/env", request.interpreter.empty() ? "python3" : request.interpreter,
          std::filesystem::absolute(program), gate_worker_command_name};
}

}  // namespace

std::string name_of(const GateRequest& request, Role role) {
  return fmt::format("{} ({})", role == base_role ? "base" : "head", request.programs.at(role));
}

Side::Side(const GateRequest& request, Role role) : Side(request, role, connected_sockets()) {}

Side::Side(const GateRequest& request, Role role, std::pair<Descriptor, Descriptor> sockets)
    : request_(request),
      role_(role),
      process_(worker_command(request, role), request.folders.at(role), sockets.second),
      socket_(std::move(sockets.first)) {}

void Side::blame(const std::string& what) const {
  if (role_ == head_role) throw CheckError(name_of(request_, role_) + " " + what);
  throw EnvironmentError(name_of(request_, role_) + " " + what);
}

void Side::fail(const std::string& what) const {
  const std::string output = trimmed(process_.output(2000));
  blame(fmt::format("{} while it {}{}", what, activity_, output.empty() ? "" : ". It printed:\n" + output));
}

// A process that the program started may keep the socket open after the program has died.
std::optional<ChildProcess::End> Side::await() {
  constexpr double seconds_between_looks = 0.1;
  for (const Stopwatch watch; watch.seconds() < request_.timeout;) {
    request_.throw_if_interrupted();
    const MessageSocket::Wait found = socket_.wait(seconds_between_looks);
    if (found == MessageSocket::Wait::message) return std::nullopt;
    if (auto end = process_.wait(found == MessageSocket::Wait::closed ? seconds_between_looks : 0))
      return end;
  }
  fail(fmt::format("hung: it gave no answer within --timeout {:g} s", request_.timeout));
}

Message Side::take() {
  try {
    return socket_.take();
  } catch (const Message::exception&) {
    fail("wrote something that is not a message to descriptor 3");
  }
}

void Side::await_greeting() {
  if (const auto end = await()) fail(end->describe());
  const Message greeting = take();
  if (greeting.at("oldest_protocol") <= gate_protocol && gate_protocol <= greeting.at("protocol")) return;
  throw EnvironmentError(
      fmt::format("{} does not speak protocol {}; run the gate of the newer of the two programs",
                  name_of(request_, role_), gate_protocol));
}

void Side::send(Message request, std::string activity) {
  request["progress"] = true;
  activity_ = std::move(activity);
  static_cast<void>(socket_.send(request));  // if the program has gone, `receive` says how
}

Message Side::receive() {
  constexpr double seconds_between_notes = 10;
  Message reply;
  for (Stopwatch since_note; reply.is_null() || reply.contains("progress");) {
    if (const auto end = await()) fail(end->describe());
    reply = take();
    if (!reply.contains("progress") || since_note.seconds() < seconds_between_notes) continue;
    request_.note(fmt::format("{}, {}", name_of(request_, role_), reply.at("progress").get<std::string>()));
    since_note = {};
  }
  if (!reply.contains("error")) return reply;
  const std::string error = reply.at("error");
  // Before any work, an error is one of the input or of the machine, whichever program meets it.
  if (activity_ == loading_activity) {
    const std::string message = fmt::format("{}: {}", name_of(request_, role_), error);
    if (reply.at("status") == 2) throw InputError(message);
    throw EnvironmentError(message);
  }
  blame(fmt::format("failed while it {}: {}", activity_, error));
}

}  // namespace lockstep

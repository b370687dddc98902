// One of the two programs that the gate compares, as a live process.
#pragma once

#include <lockstep/bench/gate/gate.hpp>
#include <lockstep/bench/gate/protocol.hpp>

namespace lockstep {

/// "base (build/heat)"
std::string name_of(const GateRequest& request, Role role);

inline constexpr const char* loading_activity = "was loading the cases";

/// Sending and receiving are separate, so that both programs can work at once.
class Side {
 public:
  Side(const GateRequest& request, Role role);

  /// Throws `EnvironmentError` if the program does not know this protocol.
  void await_greeting();
  /// `activity` completes "while it ..." in the message of a failure.
  void send(Message request, std::string activity);
  /// The reply. Throws if the program reports an error, ends, or for too long neither answers nor makes
  /// progress.
  Message receive();

 private:
  Side(const GateRequest& request, Role role, std::pair<Descriptor, Descriptor> sockets);
  /// How it ended, or nothing if a message has come.
  std::optional<ChildProcess::End> await();
  Message take();
  /// Throws `CheckError` for head, which fails the gate, and `EnvironmentError` for base, which leaves it
  /// undecided.
  [[noreturn]] void blame(const std::string& what) const;
  /// Likewise, with what the program printed last.
  [[noreturn]] void fail(const std::string& what) const;

  const GateRequest& request_;
  Role role_;
  ChildProcess process_;
  MessageSocket socket_;
  std::string activity_ = "was starting";
};

}  // namespace lockstep

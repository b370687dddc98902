// What `gate` and the programs that it compares say to each other: one line of JSON for each message, on a
// socket. Base is usually an older release, so a message may gain optional keys, but none may change.
// docs/design.md lists them.
#pragma once

#include <nlohmann/json.hpp>

#include <lockstep/bench/gate/job.hpp>
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/support/process.hpp>

namespace lockstep {

inline constexpr int gate_protocol = 1;

using Message = nlohmann::json;

class MessageSocket {
 public:
  explicit MessageSocket(Descriptor socket) : socket_(std::move(socket)) {}

  /// False if the other side has gone.
  [[nodiscard]] bool send(const Message& message) const;

  enum class Wait { message, closed, timed_out };
  /// Waits up to `seconds`, or without limit if that is negative.
  Wait wait(double seconds);
  /// The message that `wait` found.
  Message take();

 private:
  Descriptor socket_;
  std::string received_;
};

Message to_message(const GateJob& job);
GateJob job_of(const Message& message);

Message to_message(const Sample& sample);
Sample sample_of(const Message& message);

/// The facts, the checks, and the rows without their times.
Message to_message(const Results& verified);
Results verified_of(const Message& message);

}  // namespace lockstep

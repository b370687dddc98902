#include <array>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <lockstep/bench/gate/protocol.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {
namespace {

/// JSON holds only UTF-8, and a path is any bytes.
Message as_bytes(const std::vector<std::string>& texts) {
  Message all = Message::array();
  for (const std::string& text : texts) all.push_back(std::vector<unsigned char>(text.begin(), text.end()));
  return all;
}

std::vector<std::string> texts_of(const Message& message) {
  std::vector<std::string> texts;
  for (const auto& bytes : message.get<std::vector<std::vector<unsigned char>>>())
    texts.emplace_back(bytes.begin(), bytes.end());
  return texts;
}

}  // namespace

bool MessageSocket::send(const Message& message) const {
  const std::string line = message.dump(-1, ' ', false, Message::error_handler_t::replace) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent <= 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

MessageSocket::Wait MessageSocket::wait(double seconds) {
  for (const Stopwatch watch; received_.find('\n') == std::string::npos;) {
    const double left = seconds - watch.seconds();
    if (seconds >= 0 && left <= 0) return Wait::timed_out;
    pollfd request{socket_.get(), POLLIN, 0};
    if (poll(&request, 1, seconds < 0 ? -1 : static_cast<int>(1000 * left) + 1) <= 0) continue;
    std::array<char, 4096> bytes{};
    const ssize_t got = TEMP_FAILURE_RETRY(read(socket_.get(), bytes.data(), bytes.size()));
    if (got <= 0) return Wait::closed;
    received_.append(bytes.data(), got);
  }
  return Wait::message;
}

Message MessageSocket::take() {
  const std::size_t end = received_.find('\n');
  const std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return Message::parse(line);
}

Message to_message(const GateJob& job) {
  return {{"cases", as_bytes(job.cases)},
          {"set", as_bytes(job.overrides)},
          {"axes", as_bytes(job.axes)},
          {"strategies", job.strategies},
          {"graph_build", job.graph_build},
          {"handles", job.handles},
          {"device", job.device},
          {"require_gpu", job.require_gpu},
          {"hashes", as_bytes({job.hash_file})}};
}

GateJob job_of(const Message& message) {
  return {texts_of(message.at("cases")),
          texts_of(message.at("set")),
          texts_of(message.at("axes")),
          message.at("strategies").get<std::vector<std::string>>(),
          message.at("graph_build"),
          message.at("handles"),
          message.at("device"),
          message.at("require_gpu"),
          texts_of(message.at("hashes")).at(0)};
}

Message to_message(const Sample& sample) {
  Message message{{"steps", sample.steps},
                  {"seconds", sample.seconds},
                  {"host_seconds", sample.submit_seconds},
                  {"device_seconds", sample.device_seconds},
                  {"call_seconds", sample.call_seconds}};
  for (const auto& [name, field] : counter_fields) message["counters"][name] = sample.counters.*field;
  return message;
}

Sample sample_of(const Message& message) {
  Sample sample{message.at("steps"), message.at("seconds"), message.at("host_seconds"),
                message.at("device_seconds")};
  sample.call_seconds = message.at("call_seconds");
  for (const auto& [name, field] : counter_fields)
    sample.counters.*field = message.at("counters").value(name, std::int64_t{0});
  return sample;
}

Message to_message(const Results& verified) {
  Message rows = Message::array();
  for (const Row& row : verified.rows) {
    Message& one = rows.emplace_back();
    for_each_fact(row, true, [&](const char* key, const auto& value) { one[key] = value; });
  }
  return {{"facts", verified.facts},
          {"figures", verified.figures},
          {"checks", to_json(verified.checks)},
          {"rows", rows}};
}

Results verified_of(const Message& message) {
  Results verified;
  message.at("facts").get_to(verified.facts);
  message.at("figures").get_to(verified.figures);
  verified.checks = parse_checks(message.at("checks"));
  for (const Message& row : message.at("rows")) {
    for_each_fact(verified.rows.emplace_back(), true,
                  [&](const char* key, auto& value) { row.at(key).get_to(value); });
  }
  return verified;
}

}  // namespace lockstep

// The two programs as a source of paired measurements.
#pragma once

#include <random>

#include <lockstep/bench/gate/sequential.hpp>
#include <lockstep/bench/gate/side.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

/// A row that both programs have.
struct PairedRow {
  std::string name, strategy;
  bool cold = false;
  std::array<std::size_t, 2> cases{};  ///< the case's index in each program

  std::int64_t steps = 0;  ///< of a turn, which base chooses
  /// If a turn is the whole case, the steps after each of which a program gives a sign of life.
  std::int64_t batch = 0;
  bool compares_states = true;  ///< after the first turn
  bool on_gpu = false;
  double turn_seconds = 0;
  std::array<std::vector<Sample>, 2> samples{};  ///< every turn of each program
  std::array<std::string, 2> timed_hashes{};     ///< of the states after a turn
  std::string not_finite{};                      ///< where head's is not, unless base's is not either
};

/// Head's state after a turn.
struct TimedState {
  std::int64_t steps = 0;
  bool agrees = false;  ///< with the strategy that has checked it
  std::string not_finite;
};

class LivePair final : public BlockSource {
 public:
  explicit LivePair(const GateRequest& request) : request_(request) {}

  /// Starts both programs, in random order, and has them load the job.
  void start();
  /// The replies of both to the request to verify.
  std::array<Message, 2> verify();

  std::vector<PairedRow> rows;

  /// The first call keeps the processes that have verified.
  void next_pair() override;
  std::optional<double> measure_block(std::size_t index) override;
  [[nodiscard]] double seconds() const override { return watch_.seconds(); }

  /// One turn of head alone. With 0 steps, it chooses how many. `checker` may be empty.
  TimedState turn_of_head(std::size_t own_case, const std::string& strategy, bool cold, std::int64_t steps,
                          const std::string& checker);
  /// Takes both programs through a row's steps in windows, each from base's state, and says where head first
  /// leaves base's tolerance.
  std::optional<std::string> difference_in_windows(PairedRow& row, std::int64_t window_steps);
  /// The seconds of each operation in one step of a row, by name, for each program.
  std::array<std::map<std::string, double>, 2> time_operations(const PairedRow& row);

 private:
  [[nodiscard]] std::array<Role, 2> random_order();
  std::array<Message, 2> ask_both(const std::function<Message(Role)>& request, const std::string& activity);
  void open(PairedRow& row);
  void read_timed_states(PairedRow& row);
  [[nodiscard]] bool is_throttling(const PairedRow& row) const;

  const GateRequest& request_;
  Stopwatch watch_;
  std::mt19937_64 random_{std::random_device{}()};
  std::array<std::unique_ptr<Side>, 2> sides_;
  std::string pci_address_;
  bool used_ = false;
};

}  // namespace lockstep

// Random plans with one fault, and a model that says what the fault does. The model shares no code with the
// audits or with the edges of `Segment`.
#pragma once

#include <random>
#include <set>

#include <gtest/gtest.h>

#include <lockstep/core/plan.hpp>
#include <lockstep/tests/support/small_kernels.hpp>

namespace lockstep::test {

class RandomPlan {
 public:
  enum class Fault { none, read, write, edge };
  /// It writes one array, and reads up to two others. -1 stands for none.
  struct Operation {
    int out, a, b;
    double keep, constant;
  };
  static constexpr int steps = 4;

  /// Of 5 to 40 operations. One seed gives the same operations with every fault.
  RandomPlan(unsigned seed, Fault fault);

  /// The first `state_arrays` are the state, and the others are written before they are read.
  int arrays = 0, state_arrays = 0;
  std::vector<Operation> operations;
  /// What each declares, and what it waits for as a result.
  std::vector<std::vector<int>> reads, writes;
  Edges edges;

  [[nodiscard]] static std::vector<double> first_values(int array, std::int64_t size);
  [[nodiscard]] Mix functor(int op, const std::vector<double*>& data, std::int64_t size) const;

  /// Whether some serial order changes the state, or two unordered operations write one array of it.
  [[nodiscard]] bool is_harmful() const;
  /// Whether `report` names the fault. Operation i is called 'NAME #i+1', and array k of the state 'xk'.
  [[nodiscard]] testing::AssertionResult is_named_in(const std::string& report,
                                                     const std::string& name) const;

 private:
  using Order = std::vector<int>;

  int below(std::size_t limit) const { return static_cast<int>(random_() % limit); }
  void find_edges();
  void plant();
  /// Those that truly conflict, and that no edges order.
  [[nodiscard]] std::vector<std::pair<int, int>> races() const;
  [[nodiscard]] std::vector<std::set<int>> ancestors() const;
  /// A legal one that has `first` as early as can be.
  [[nodiscard]] Order random_order(int first) const;
  [[nodiscard]] std::vector<std::vector<double>> state_after(const Order& order) const;

  mutable std::mt19937 random_;
  Fault fault_;
  int culprit_ = -1;
};

}  // namespace lockstep::test

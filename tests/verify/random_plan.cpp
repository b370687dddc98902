#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include <lockstep/tests/verify/random_plan.hpp>

namespace lockstep::test {
namespace {

bool have_one_in_common(const std::vector<int>& a, const std::vector<int>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

}  // namespace

RandomPlan::RandomPlan(unsigned seed, Fault fault) : random_(seed), fault_(fault) {
  arrays = state_arrays = 3 + below(8);
  for (int count = 5 + below(36); std::ssize(operations) < count;) {
    const int readable = arrays;
    const bool is_new = !operations.empty() && below(5) == 0;
    const int out = is_new ? arrays++ : below(arrays);
    const auto term = [&] {
      const int array = below(readable + 2) - 2;
      return array == out ? -1 : std::max(array, -1);
    };
    // With a `keep` of 1 and no term, operations commute. With 0, one hides what came before.
    const double keep = is_new ? 0 : std::array{0.0, 0.5, 0.5, 1.0}.at(below(4));
    const Operation& op = operations.emplace_back(
        Operation{out, term(), term(), keep, 1.0 + static_cast<double>(operations.size())});
    writes.push_back({op.out});
    std::set<int> terms{op.a, op.b};
    terms.erase(-1);
    reads.emplace_back(terms.begin(), terms.end());
  }
  find_edges();
  plant();
}

void RandomPlan::find_edges() {
  edges.clear();
  for (int op = 0; op < std::ssize(operations); ++op) {
    edges.emplace_back();
    for (int earlier = op; earlier-- > 0;) {
      const bool conflict = have_one_in_common(writes[op], writes[earlier]) ||
                            have_one_in_common(writes[op], reads[earlier]) ||
                            have_one_in_common(reads[op], writes[earlier]);
      if (conflict && !ancestors()[op].contains(earlier)) edges[op].insert(edges[op].begin(), earlier);
    }
  }
}

void RandomPlan::plant() {
  Edges& lists = fault_ == Fault::read ? reads : fault_ == Fault::write ? writes : edges;
  if (fault_ == Fault::none || std::ranges::all_of(lists, &Order::empty)) return;
  do culprit_ = below(lists.size());
  while (lists[culprit_].empty());
  lists[culprit_].erase(lists[culprit_].begin() + below(lists[culprit_].size()));
  if (fault_ != Fault::edge) find_edges();
}

std::vector<double> RandomPlan::first_values(int array, std::int64_t size) {
  std::vector<double> values(size);
  std::iota(values.begin(), values.end(), 0.125 + array);
  return values;
}

Mix RandomPlan::functor(int op, const std::vector<double*>& data, std::int64_t size) const {
  const Operation& one = operations[op];
  const auto term = [&](int array) { return array < 0 ? nullptr : data[array]; };
  return {data[one.out], term(one.a), term(one.b), one.keep, one.constant, size};
}

std::vector<std::set<int>> RandomPlan::ancestors() const {
  std::vector<std::set<int>> all(edges.size());
  for (std::size_t op = 0; op < edges.size(); ++op) {
    for (const int earlier : edges[op]) {
      all[op].insert(earlier);
      all[op].insert(all[earlier].begin(), all[earlier].end());
    }
  }
  return all;
}

std::vector<std::pair<int, int>> RandomPlan::races() const {
  const auto before = ancestors();
  std::vector<std::pair<int, int>> pairs;
  for (int second = 0; second < std::ssize(operations); ++second) {
    for (int first = 0; first < second; ++first) {
      const Operation& p = operations[first];
      const Operation& q = operations[second];
      if (!before[second].contains(first) &&
          (p.out == q.out || p.out == q.a || p.out == q.b || q.out == p.a || q.out == p.b))
        pairs.emplace_back(first, second);
    }
  }
  return pairs;
}

RandomPlan::Order RandomPlan::random_order(int first) const {
  std::set<int> urgent = ancestors()[first];
  urgent.insert(first);
  Order order;
  std::vector<bool> done(operations.size());
  while (order.size() < operations.size()) {
    const int op = below(operations.size());
    if (done[op] || (!done[first] && !urgent.contains(op)) ||
        !std::ranges::all_of(edges[op], [&](int earlier) { return done[earlier]; }))
      continue;
    done[op] = true;
    order.push_back(op);
  }
  return order;
}

std::vector<std::vector<double>> RandomPlan::state_after(const Order& order) const {
  constexpr std::int64_t size = 3;
  std::vector<std::vector<double>> values(arrays);
  std::vector<double*> data(arrays);
  for (int array = 0; array < arrays; ++array)
    data[array] = (values[array] = first_values(array, size)).data();
  for (int step = 0; step < steps; ++step) {
    for (const int op : order) {
      for (std::int64_t i = 0; i < size; ++i) functor(op, data, size)(i);
    }
  }
  values.resize(state_arrays);
  return values;
}

bool RandomPlan::is_harmful() const {
  Order plain(operations.size());
  std::iota(plain.begin(), plain.end(), 0);
  const auto right = state_after(plain);
  for (const auto& [first, second] : races()) {
    if (operations[first].out == operations[second].out && operations[first].out < state_arrays) return true;
    for (int attempt = 0; attempt < 4; ++attempt) {
      if (state_after(random_order(second)) != right) return true;
    }
  }
  return false;
}

testing::AssertionResult RandomPlan::is_named_in(const std::string& report, const std::string& name) const {
  const auto has = [&](const std::string& text) { return report.find(text) != std::string::npos; };
  const auto has_op = [&](int op) { return has(fmt::format("'{} #{}'", name, op + 1)); };
  const auto has_array = [&](int array) {
    return has(array < state_arrays ? fmt::format("'x{}'", array) : " at 0x");
  };
  const auto is_named = [&](const std::pair<int, int>& race) {
    return has_op(race.first) && has_op(race.second) &&
           (has_array(operations[race.first].out) || has_array(operations[race.second].out));
  };
  if (fault_ == Fault::write ? has_op(culprit_) && has_array(operations[culprit_].out)
                             : std::ranges::any_of(races(), is_named))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the fault of operation " << culprit_ + 1 << " is not named in\n"
                                     << report;
}

}  // namespace lockstep::test

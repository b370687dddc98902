#include <unordered_set>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dominator_tree.hpp>

#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>

namespace lockstep::ptx {
namespace {

bool is_collective(const Instruction& one) {
  static const std::set<std::string> opcodes{"bar",   "barrier", "ldmatrix", "match", "mma", "movmatrix",
                                             "redux", "shfl",    "stmatrix", "vote",  "wmma"};
  return opcodes.contains(one.opcode());
}

}  // namespace

Links successors_in(const Body& body) {
  const auto labels = body.labels();
  Links next(body.instructions.size() + 1);
  for (std::size_t i = 0; i < body.instructions.size(); ++i) {
    const Instruction& one = body.instructions[i];
    if (one.opcode() == "bra") next[i].push_back(labels.at(one.operands[0].name));
    if (one.opcode() != "bra" || !one.guard.name.empty()) next[i].push_back(i + 1);
  }
  return next;
}

Links reversed(const Links& links) {
  Links back(links.size());
  for (std::size_t i = 0; i < links.size(); ++i) {
    for (const std::size_t other : links[i]) back[other].push_back(i);
  }
  return back;
}

std::vector<bool> reached_from(std::size_t first, const Links& links, std::size_t stop) {
  std::vector<bool> is_reached(links.size());
  for (std::vector open{first}; !open.empty();) {
    const std::size_t at = open.back();
    open.pop_back();
    if (at == stop || is_reached[at]) continue;
    open.insert(open.end(), links[at].begin(), links[at].end());
    is_reached[at] = true;
  }
  return is_reached;
}

void add_marks(std::vector<bool>& to, const std::vector<bool>& more) {
  std::transform(more.begin(), more.end(), to.begin(), to.begin(), std::logical_or<>());
}

std::vector<std::size_t> joins_of(const Links& next) {
  boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS> backwards(next.size());
  for (std::size_t i = 0; i < next.size(); ++i) {
    for (const std::size_t later : next[i]) add_edge(later, i, backwards);
  }
  std::vector<std::size_t> joins(next.size(), SIZE_MAX);
  boost::lengauer_tarjan_dominator_tree(
      backwards, next.size() - 1,
      make_iterator_property_map(joins.begin(), get(boost::vertex_index, backwards)));
  return joins;
}

// It follows a branch first, and so keeps the order of the text where it can.
std::vector<std::size_t> reverse_postorder(const Links& next) {
  std::vector<std::size_t> order;
  std::vector<bool> is_seen(next.size());
  for (std::vector<std::pair<std::size_t, std::size_t>> path{{0, 0}}; !path.empty();) {
    auto& [at, way] = path.back();
    is_seen[at] = true;
    if (way == next[at].size()) {
      order.push_back(at);
      path.pop_back();
    } else if (const std::size_t later = next[at][way++]; !is_seen[later]) {
      path.emplace_back(later, 0);
    }
  }
  return {order.rbegin(), order.rend()};
}

void remove_unreachable_code(Body& body) {
  const std::vector<bool> is_reached = reached_from(0, successors_in(body));
  Instructions kept;
  for (std::size_t i = 0; i < body.instructions.size(); ++i) {
    if (is_reached[i]) kept.push_back(std::move(body.instructions[i]));
  }
  body.instructions = std::move(kept);
}

// A register differs among the threads of a block if it comes from their index or from memory, or is written
// where only some of them are.
bool may_meet_apart(const Body& body) {
  const Instructions& all = body.instructions;
  if (std::ranges::none_of(all, is_collective)) return false;
  const Links next = successors_in(body);
  const std::vector<std::size_t> joins = joins_of(next);
  std::unordered_set<std::string> differing;
  const auto differs = [&](const Operand& operand) {
    bool found = false;
    operand.for_each_name([&](const std::string& name) {
      found = found || differing.contains(name) || name.starts_with("%tid") || name.starts_with("%lane");
    });
    return found;
  };
  std::vector<bool> is_apart(next.size()), is_followed(next.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Instruction& one = all[i];
      const bool is_partial = is_apart[i] || differs(one.guard);
      if (is_partial && is_collective(one)) return true;
      if (next[i].size() == 2 && differs(one.guard) && !is_followed[i]) {
        has_grown = is_followed[i] = true;
        for (const std::size_t way : next[i]) add_marks(is_apart, reached_from(way, next, joins[i]));
      }
      if (one.opcode() != Body::label && has_result(one) &&
          (is_partial || !is_pure(one) || std::ranges::any_of(one.operands, differs)))
        one.operands[0].for_each_name(
            [&](const std::string& name) { has_grown = differing.insert(name).second || has_grown; });
    }
  }
  return false;
}

bool loops_until_floats_are_equal(const Body& body) {
  const Links next = successors_in(body);
  std::unordered_map<std::string, int> definitions = body.definitions();
  for (std::size_t i = 0; i < body.instructions.size(); ++i) {
    const auto found = definitions.find(body.instructions[i].guard.name);
    if (next[i].size() != 2 || found == definitions.end() || found->second < 0) continue;
    const Instruction& test = body.instructions[found->second];
    if (test.opcode() == "setp" && test.words.back().starts_with('f') &&
        (test.words[1].starts_with("eq") || test.words[1].starts_with("ne")) &&
        reached_from(next[i][0], next)[i] != reached_from(next[i][1], next)[i])
      return true;
  }
  return false;
}

bool only_gives_addresses(const Body& body, std::set<std::string> pointers) {
  // For each opcode that passes a pointer on, the sets of operands in which it may take one.
  static const std::map<std::string, std::set<std::vector<std::size_t>>> passing{
      {"mov", {{1}}}, {"cvta", {{1}}}, {"add", {{1}, {2}}},
      {"sub", {{1}}}, {"mad", {{3}}},  {"selp", {{1}, {2}, {1, 2}}}};
  for (std::size_t known = 0; std::exchange(known, pointers.size()) != pointers.size();) {
    for (const Instruction& one : body.instructions) {
      std::vector<std::size_t> places;
      for (std::size_t i = has_result(one) ? 1 : 0; i < one.operands.size(); ++i) {
        if (one.operands[i].kind == Operand::Kind::address) continue;
        one.operands[i].for_each_name([&](const std::string& name) {
          if (pointers.contains(name)) places.push_back(i);
        });
      }
      if (places.empty()) continue;
      const auto rule = passing.find(one.opcode());
      if (rule == passing.end() || !rule->second.contains(places) ||
          one.operands[0].kind != Operand::Kind::name)
        return false;
      pointers.insert(one.operands[0].name);
    }
  }
  return true;
}

}  // namespace lockstep::ptx

#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/flow.hpp>

namespace lockstep::ptx {

// A way is not taken if it must lead to an instruction that no thread runs, or misses one that all do.
void remove_untaken_branches(Body& body, const std::set<int>& always, const std::set<int>& never) {
  Instructions& all = body.instructions;
  const Links next = successors_in(body);
  const Links previous = reversed(next);
  std::set<std::pair<std::size_t, std::size_t>> untaken;
  std::vector<bool> is_doomed(next.size());
  bool is_new_block = true;
  for (std::size_t site = all.size(); site-- > 0;) {
    is_doomed[site] = (never.contains(all[site].index) && all[site].guard.name.empty()) ||
                      std::ranges::all_of(next[site], [&](std::size_t later) { return is_doomed[later]; });
    is_new_block = is_new_block || all[site].opcode() == Body::label || all[site].opcode() == "bra";
    if (!always.contains(all[site].index) || !std::exchange(is_new_block, false)) continue;
    const std::vector<bool> follows = reached_from(site, next), leads_there = reached_from(site, previous);
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (const std::size_t later : next[i]) {
        if (next[i].size() == 2 && !follows[i] && !leads_there[later]) untaken.emplace(i, later);
      }
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto is_untaken = [&](std::size_t later) {
      return is_doomed[later] || untaken.contains({i, later});
    };
    if (next[i].size() != 2 || is_untaken(next[i][0]) == is_untaken(next[i][1])) continue;
    if (is_untaken(next[i][1])) {
      all[i].guard = {};
    } else {
      all[i] = {{Body::label}, {{.name = fmt::format("$ls_untaken{}", i)}}};
    }
  }
  remove_unreachable_code(body);
  std::erase_if(all, [&](const Instruction& one) { return never.contains(one.index); });
}

}  // namespace lockstep::ptx

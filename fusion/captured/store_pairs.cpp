#include <lockstep/fusion/captured/places.hpp>
#include <lockstep/fusion/captured/store_pairs.hpp>

namespace lockstep::captured {
namespace {

const ptx::SiteSpans* site_of(const Cycle::Node& node, const ptx::Instruction& one) {
  const auto found = std::ranges::find(node.sites, one.index,
                                       [](const ptx::SiteSpans& site) { return site.site->instruction; });
  return one.index >= 0 && found != node.sites.end() && element_bytes_of(node, *found) ? &*found : nullptr;
}

bool starts_a_pair(const ptx::Spans& spans) {
  return std::ranges::all_of(spans.list, [&](const ptx::Span& span) {
    return (span.address | span.stride) % (2 * spans.bytes) == 0;
  });
}

/// The later store of its basic block that takes the next element, if this one can wait until then.
ptx::Instruction* partner_of(const Cycle& cycle, const Cycle::Node& node, const ptx::Spans& own,
                             std::span<ptx::Instruction> from_it) {
  const ptx::Instruction& first = from_it[0];
  const ptx::Operand& address = first.operands[0];
  for (ptx::Instruction& one : from_it.subspan(1)) {
    if (one.words == first.words && one.operands[0].name == address.name &&
        one.guard.name == first.guard.name && one.guard.is_negated == first.guard.is_negated &&
        std::cmp_equal(one.operands[0].number - address.number, own.bytes))
      return &one;
    if (!ptx::is_pure(one) && !one.has("nc")) {
      const ptx::SiteSpans* site = site_of(node, one);
      if (site == nullptr || cycle.meeting(own, *site->spans) != ptx::Meeting::never) return nullptr;
    }
    bool overwrites = false;
    if (one.opcode() != "st") {
      one.operands[0].for_each_name([&](const std::string& name) {
        overwrites =
            overwrites || name == address.name || name == first.guard.name || name == first.operands[1].name;
      });
    }
    if (overwrites) return nullptr;
  }
  return nullptr;
}

}  // namespace

// A store waits only if nothing on its way meets it, and dead code takes its place.
void pair_stores(const Cycle& cycle, std::size_t operation, ptx::Body& body) {
  const Cycle::Node& node = cycle[operation];
  ptx::Instructions& all = body.instructions;
  std::map<ptx::Instruction*, ptx::Instruction> firsts;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const ptx::SiteSpans* site =
        all[i].opcode() == "st" && all[i].words.size() == 3 ? site_of(node, all[i]) : nullptr;
    if (site == nullptr || !starts_a_pair(*site->spans)) continue;
    ptx::Instruction* partner = partner_of(cycle, node, *site->spans, std::span(all).subspan(i));
    if (partner == nullptr || firsts.contains(partner)) continue;
    firsts[partner] = std::exchange(
        all[i],
        {{"mov", "pred"}, {{.name = body.add_register("pred")}, {.kind = ptx::Operand::Kind::number}}});
  }
  for (auto& [second, first] : firsts) {
    second->words.insert(second->words.begin() + 2, "v2");
    second->operands = {first.operands[0],
                        {.kind = ptx::Operand::Kind::list,
                         .items = {first.operands[1], second->operands[1]},
                         .literal = "{"}};
  }
}

}  // namespace lockstep::captured

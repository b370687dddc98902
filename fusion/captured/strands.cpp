#include <lockstep/fusion/captured/strands.hpp>

namespace lockstep::captured {
namespace {

std::set<int> loads_without(ptx::Body body, const std::set<int>& stores) {
  std::erase_if(body.instructions, [&](const ptx::Instruction& one) { return stores.contains(one.index); });
  body.remove_dead_code();
  std::set<int> loads;
  for (const ptx::Instruction& one : body.instructions) {
    if (one.opcode() == "ld") loads.insert(one.index);
  }
  return loads;
}

/// Whether a store of one may touch what the other does.
bool meet(const Cycle& cycle, const Cycle::Node& node, const Strand& a, const Strand& b) {
  return std::ranges::any_of(node.sites, [&](const ptx::SiteSpans& store) {
    return a.stores.contains(store.site->instruction) &&
           std::ranges::any_of(node.sites, [&](const ptx::SiteSpans& other) {
             return (b.stores.contains(other.site->instruction) ||
                     b.loads.contains(other.site->instruction)) &&
                    cycle.meeting(*store.spans, *other.spans) != ptx::Meeting::never;
           });
  });
}

}  // namespace

bool takes_several_runs(const Cycle::Node& node) {
  return node.extent()[1] == 1 && std::ranges::any_of(node.sites, [&](const ptx::SiteSpans& site) {
           const std::vector<ptx::Span>& spans = site.spans->list;
           const auto run = static_cast<std::int64_t>(spans[0].count) * spans[0].stride;
           return site.site->mode == ptx::Mode::write && spans.size() > 1 &&
                  spans[0].count == node.block()[0] && run > 0 && spans[1].thread == spans[0].end() &&
                  (spans[1].address - spans[0].address) % run == 0;
         });
}

std::vector<Strand> strands_of(const Cycle& cycle, std::size_t operation) {
  const Cycle::Node& node = cycle[operation];
  Strand whole;
  for (const ptx::SiteSpans& site : node.sites)
    (site.site->mode == ptx::Mode::read ? whole.loads : whole.stores).insert(site.site->instruction);
  if (!takes_several_runs(node)) return {whole};
  std::vector<Strand> strands;
  for (const int store : whole.stores) {
    Strand own{.stores = {store}, .other_stores = whole.stores};
    own.other_stores.erase(store);
    own.loads = loads_without(node.code->body, own.other_stores);
    for (auto other = strands.begin(); other != strands.end();) {
      if (!meet(cycle, node, own, *other) && !meet(cycle, node, *other, own)) {
        ++other;
        continue;
      }
      for (const int joined : other->stores) own.other_stores.erase(joined);
      own.stores.merge(other->stores);
      own.loads.merge(other->loads);
      strands.erase(other);
      other = strands.begin();
    }
    strands.push_back(std::move(own));
  }
  return strands;
}

}  // namespace lockstep::captured

#include <boost/pending/disjoint_sets.hpp>

#include <lockstep/fusion/captured/places.hpp>
#include <lockstep/ptx/code/tokens.hpp>

namespace lockstep::captured {

using ptx::Meeting;
using ptx::Mode;

std::optional<int> element_bytes_of(const Cycle::Node& node, const ptx::SiteSpans& site) {
  const ptx::Instruction* one = node.instruction_of(*site.site);
  if (one == nullptr || site.site->mode == Mode::atomic || site.spans->repeats || !one->has("global") ||
      one->has("volatile"))
    return std::nullopt;
  const int bytes = ptx::bytes_of_type(one->words.back());
  return std::cmp_equal(bytes * ptx::elements_of(*one), site.spans->bytes) && (bytes == 4 || bytes == 8)
             ? std::optional(bytes)
             : std::nullopt;
}

Places::Places(const Cycle& cycle, const Members& chain, const ptx::ByteSet& live) : cycle_(cycle) {
  std::vector<const ptx::Spans*> distinct;
  std::vector<std::vector<Use>> uses;
  for (const std::size_t operation : chain) {
    for (const ptx::SiteSpans& site : cycle[operation].sites) {
      const std::size_t number = std::ranges::find(distinct, site.spans.get()) - distinct.begin();
      if (number == distinct.size()) distinct.push_back(site.spans.get());
      uses.resize(distinct.size());
      uses[number].push_back({operation, &site});
    }
  }
  const auto is_written = [](const std::vector<Use>& some) {
    return std::ranges::any_of(some, [](const Use& use) { return use.site->site->mode != Mode::read; });
  };
  boost::disjoint_sets_with_storage<> sets(distinct.size());
  for (std::size_t a = 0; a < distinct.size(); ++a) {
    for (std::size_t b = 0; is_written(uses[a]) && b < distinct.size(); ++b) {
      if (cycle.meeting(*distinct[a], *distinct[b]) != Meeting::never) sets.union_set(a, b);
    }
  }
  std::map<std::size_t, std::vector<Use>> together;
  for (std::size_t i = 0; i < distinct.size(); ++i)
    std::ranges::copy(uses[i], std::back_inserter(together[sets.find_set(i)]));
  for (const auto& [first, some] : together) {
    const std::optional<Place> place = is_written(some) ? place_of(some, chain) : std::nullopt;
    if (!place) continue;
    add(some, live);
    places_.push_back(*place);
  }
}

std::optional<Places::Place> Places::place_of(const std::vector<Use>& uses, const Members& chain) const {
  const std::optional<int> bytes = element_bytes_of(cycle_[uses[0].operation], *uses[0].site);
  std::set<const ptx::Spans*> distinct;
  for (const auto& [operation, site] : uses) {
    const Cycle::Node& node = cycle_[operation];
    if (!bytes || element_bytes_of(node, *site) != bytes || site->spans->bytes != uses[0].site->spans->bytes)
      return std::nullopt;
    for (const ptx::Operand& value :
         node.instruction_of(*site->site)->operands.at(site->site->mode == Mode::read ? 0 : 1).elements()) {
      if (!value.name.empty() && ptx::bytes_of_type(node.code->body.type_of(value.name)) != *bytes)
        return std::nullopt;
    }
    distinct.insert(site->spans.get());
  }
  for (const ptx::Spans* a : distinct) {
    for (const ptx::Spans* b : distinct) {
      if (a <= b && (cycle_.meeting(*a, *b) > Meeting::in_one_place || !ptx::have_the_same_addresses(*a, *b)))
        return std::nullopt;
    }
    for (const std::size_t operation : chain) {
      for (const ptx::ByteSet& bounds : cycle_.analysis().of(operation).unknown_bounds.values) {
        if (bounds.has_any(a->begin, a->end)) return std::nullopt;
      }
    }
  }
  return Place{static_cast<int>(uses[0].site->spans->bytes) / *bytes, *bytes};
}

// A store that every pass is sure to make is needed only in the last.
void Places::add(const std::vector<Use>& uses, const ptx::ByteSet& live) {
  for (const auto& [operation, site] : uses) {
    Access& access = accesses_[{operation, site->site->instruction}] = {places_.size()};
    if (site->site->mode == Mode::read) continue;
    const ptx::Spans& spans = *site->spans;
    ptx::Intervals left = spans.threads;
    for (const Use& later : uses) {
      if (later.operation > operation && later.site->site->mode == Mode::write && !left.empty())
        left = left - later.site->spans->certain_threads;
    }
    if (left.empty()) continue;
    const bool is_live = live.has_any(spans.begin, spans.end);
    has_dead_stores_ = has_dead_stores_ || !is_live;
    access.store = spans.threads == spans.certain_threads ? (is_live ? "@%ls_ends" : "@%ls_ends_all")
                   : is_live                              ? ""
                                                          : "@%ls_keeps_all";
  }
}

std::string Places::declarations() const {
  std::string text;
  for (std::size_t i = 0; i < places_.size(); ++i)
    text += fmt::format(".reg .pred %ls_has{0}; .reg .b{1} %ls_place{0}_<{2}>; mov.pred %ls_has{0}, 0;\n", i,
                        8 * places_[i].bytes, places_[i].elements);
  return text;
}

void Places::rewrite(std::size_t operation, ptx::Body& body) const {
  body.replace([&](const ptx::Instruction& one) -> std::optional<ptx::Instructions> {
    const auto found = accesses_.find({operation, one.index});
    if (found == accesses_.end()) return std::nullopt;
    const auto& [place, store] = found->second;
    const bool loads = one.opcode() == "ld";
    const int bits = 8 * places_[place].bytes;
    std::string moves, own;
    int element = 0;
    for (const ptx::Operand& value : one.operands[loads ? 0 : 1].elements()) {
      const std::string name = fmt::format("%ls_place{}_{}", place, element++), text = ptx::text_of(value);
      own += (own.empty() ? "" : ", ") + name;
      moves += fmt::format("mov.{} {}, {};", value.name.empty() ? one.words.back() : fmt::format("b{}", bits),
                           loads ? text : name, loads ? name : text);
    }
    const std::string type = element > 1 ? fmt::format("v{}.b{}", element, bits) : fmt::format("b{}", bits);
    if (element > 1) own = fmt::format("{{{}}}", own);
    const std::string address = ptx::text_of(one.operands[loads ? 1 : 0]);
    ptx::Instructions steps =
        loads ? ptx::code("@!%ls_has{0} ld.global.{1} {2}, {3}; mov.pred %ls_has{0}, 1; {4}", place, type,
                          own, address, moves)
              : ptx::code("{} mov.pred %ls_has{}, 1; {}", moves, place,
                          store ? fmt::format("{} st.global.{} {}, {};", *store, type, address, own) : "");
    for (ptx::Instruction& step : steps) step.index = step.opcode() == one.opcode() ? one.index : -1;
    return steps;
  });
}

}  // namespace lockstep::captured

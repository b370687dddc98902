#include <numeric>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/staging_probe.hpp>
#include <lockstep/ptx/rewrite/unstaged.hpp>

namespace lockstep::ptx {
namespace {

using Probe = StagingProbe;

NotSupported too_tangled() {
  return NotSupported(
      "what its threads find in shared memory is too hard to follow; a plain stencil would do");
}

/// What the threads find at one element of a load.
struct Finds {
  std::vector<Span> elements{};
  std::set<std::uint64_t> constants{};
  bool has_threads_without_element = false;

  void add(Finds more) {
    elements.insert(elements.end(), more.elements.begin(), more.elements.end());
    constants.merge(more.constants);
    has_threads_without_element = has_threads_without_element || more.has_threads_without_element;
  }
};

/// Plays the accesses of some layers of blocks, one access after another, with sources in place of values.
class SharedMemory {
 public:
  SharedMemory(const Probe& probe, Launch layers, std::uint64_t words)
      : probe_(probe),
        launch_(std::move(layers)),
        words_(words),
        contents_(words * launch_.sizes[0] * launch_.sizes[1] * launch_.sizes[2]) {}

  /// By access. It adds `first_thread` to the threads, and `shift` to the sources.
  std::vector<Finds> play(Memory& memory, std::uint64_t first_thread, std::uint64_t shift) {
    const std::optional<std::vector<SiteSpans>> sites = spans_of(launch_, memory);
    if (!sites) throw too_tangled();
    std::multimap<std::pair<int, std::ptrdiff_t>, std::pair<std::size_t, const Spans*>> in_order;
    for (const SiteSpans& site : *sites) {
      const std::optional<std::size_t> access = Probe::access_at(*site.site);
      if (!access) continue;
      const Probe::Access& one = probe_.accesses.at(*access);
      in_order.emplace(std::pair(one.barriers, -std::ranges::count(one.leads_to, true)),
                       std::pair(*access, site.spans.get()));
    }
    std::vector<Finds> all(probe_.accesses.size());
    for (const auto& [rank, site] : in_order) {
      const auto [access, spans] = site;
      if (spans->repeats && !probe_.accesses[access].is_a_store)
        throw NotSupported("its data decide where it reads shared memory");
      for (const Span& span : spans->list) {
        for (std::uint64_t thread = span.thread; thread < span.end(); ++thread) {
          const auto [x, y, z] = position_of(thread);
          block_ = &contents_[launch_.block_at(x, y, z) * words_];
          if (probe_.accesses[access].is_a_store) {
            if (!span.is_certain) throw NotSupported("its data decide what it puts into shared memory");
            store(access, span.address_of(thread));
          } else if (const auto source = load(access, span.address_of(thread), all[access])) {
            append(all[access].elements, {first_thread + thread, 1, *source + shift, 0, span.is_certain});
          }
        }
      }
    }
    return all;
  }

 private:
  struct Word {
    std::uint64_t source = 0;
    std::int32_t writer = -1;
    bool has_changed = false;
  };

  [[nodiscard]] Word* at(std::uint64_t place) const {
    const std::uint64_t offset = place - Probe::first_place;
    return offset % 4 == 0 && offset / 4 < words_ ? &block_[offset / 4] : nullptr;
  }

  // A word may be replaced only by a store that is sure to come later. A copy is made some time after its
  // load, so its original must never have been replaced.
  void store(std::size_t access, std::uint64_t address) {
    for (int byte = 0; byte < probe_.accesses[access].bytes; byte += 4) {
      Word* word = at(Probe::place_in(address) + byte);
      std::uint64_t source = Probe::source_in(address) + byte;
      if (source >= Probe::first_copy && source < Probe::first_element) {
        const Word* original = at(source - Probe::first_copy);
        if (original == nullptr || original->has_changed) throw too_tangled();
        if (original->writer < 0 && word != nullptr && word->writer < 0) continue;
        if (original->writer < 0) throw too_tangled();
        source = original->source;
      }
      if (word == nullptr) throw too_tangled();
      const bool changes = word->writer >= 0 && word->source != source;
      if (changes &&
          (probe_.accesses[access].leads_to[word->writer] || !probe_.accesses[word->writer].leads_to[access]))
        throw too_tangled();
      *word = {source, static_cast<std::int32_t>(access), word->has_changed || changes};
    }
  }

  /// Nothing unless it finds an element. What has never been written may be anything.
  std::optional<std::uint64_t> load(std::size_t access, std::uint64_t place, Finds& finds) const {
    const int bytes = probe_.accesses[access].bytes;
    const Word *low = at(place), *high = at(place + bytes - 4);
    if (low == nullptr || high == nullptr || (low->writer < 0) != (high->writer < 0) ||
        (low->writer >= 0 && low->source + bytes - 4 != high->source))
      throw too_tangled();
    if (low->source >= Probe::first_element) return low->source;
    finds.has_threads_without_element = true;
    if (low->writer < 0) return std::nullopt;
    if (low->source % 8 != 0 || bytes_of_type(probe_.constants.at(low->source / 8).type) != bytes)
      throw too_tangled();
    finds.constants.insert(low->source / 8);
    return std::nullopt;
  }

  const Probe& probe_;
  Launch launch_;
  std::uint64_t words_;
  std::vector<Word> contents_;
  Word* block_ = nullptr;
};

std::vector<Finds> play_all(const Probe& probe, const Launch& launch, std::uint64_t shared_bytes,
                            std::uint64_t lowest_address, int threads) {
  constexpr std::uint64_t at_once = 1 << 17, most_in_a_layer = 1 << 24;  // threads and words
  const auto& sizes = launch.sizes;
  const std::uint32_t layers = sizes.at(probe.axis);
  const std::uint64_t words = (shared_bytes + 3) / 4;
  const std::uint64_t in_a_layer = std::uint64_t{sizes[0]} * sizes[1] * sizes[2] / layers *
                                   (words + std::uint64_t{sizes[3]} * sizes[4] * sizes[5]);
  if (in_a_layer > most_in_a_layer) throw too_tangled();
  const auto each = static_cast<std::uint32_t>(std::max<std::uint64_t>(at_once / in_a_layer, 1));
  std::vector<std::vector<Finds>> some((layers + each - 1) / each);
  Memory nothing;
  parallel_for(std::ssize(some), threads, [&](std::int64_t i, int /*thread*/) {
    const std::uint32_t first = static_cast<std::uint32_t>(i) * each;
    some[i] =
        SharedMemory(probe, probe.layers(first, std::min(each, layers - first)), words)
            .play(nothing, std::uint64_t{first} * sizes.at(3 + probe.axis) << position_shifts.at(probe.axis),
                  lowest_address - Probe::first_element);
  });
  std::vector<Finds> all(probe.accesses.size());
  for (std::vector<Finds>& found : some) {
    for (std::size_t access = 0; access < all.size(); ++access) all[access].add(std::move(found[access]));
  }
  return all;
}

}  // namespace

Unstaged::Unstaged(Editable kernel, const Launch& launch, const std::vector<SiteSpans>& sites, Memory& memory,
                   int threads)
    : code(std::move(kernel)),
      first_staged(std::ranges::max(code.body.instructions, {}, &Instruction::index).index + 1) {
  Body& body = code.body;
  if (std::ranges::any_of(body.names(), [](const std::string& name) { return name.starts_with("%lane"); }))
    throw NotSupported("its threads work together within a warp; a plain stencil would do");
  std::uint64_t lowest = UINT64_MAX, highest = 0;
  for (const SiteSpans& site : sites)
    std::tie(lowest, highest) =
        std::pair(std::min(lowest, site.spans->begin), std::max(highest, site.spans->end));
  lowest -= lowest % 4;
  const Probe probe(code, launch, lowest);
  if (highest - lowest > Probe::sources - Probe::first_element) throw too_tangled();
  std::vector<Finds> finds =
      play_all(probe, launch, code.shared_bytes + launch.shared_bytes, lowest, threads);

  const auto read_for = [&](const Instruction& load, const std::string& to, Finds found) {
    if (found.constants.size() > 1) throw too_tangled();
    const Probe::Constant otherwise =
        found.constants.empty()
            ? Probe::Constant{fmt::format("b{}", 8 * bytes_of_type(load.words.back())), "0"}
            : probe.constants[*found.constants.begin()];
    const std::string bits = fmt::format("b{}", 8 * bytes_of_type(otherwise.type));
    Instructions steps = ptx::code("mov.{0} {1}, {2}; mov.{3} {4}, {1};", otherwise.type,
                                   body.add_register(bits), otherwise.value, bits, to);
    if (found.elements.empty()) return steps;
    const auto spans = std::make_shared<const Spans>(std::move(found.elements), bytes_of_type(bits));
    const Allocation* within = memory.at(spans->begin);
    if (within == nullptr || spans->end > within->end()) throw too_tangled();
    if (!found.has_threads_without_element) steps.clear();
    append(steps, ptx::code("ld.global.{} {}, [0];", load.words.back(), to));
    const int index = steps.back().index = first_staged + static_cast<int>(staged.size());
    if (found.has_threads_without_element) steps.back().guard.name = guard_of(index);
    const auto source = std::ranges::find_if(sites, [&](const SiteSpans& site) {
      return site.spans->begin < spans->end && spans->begin < site.spans->end;
    });
    all.push_back({&staged.emplace_back(Site{.line = load.line, .instruction = index}),
                   source != sites.end() ? source->origin : 0, spans});
    return steps;
  };
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (!works_together(one)) return std::nullopt;
    Instructions steps;
    for (std::size_t i = 0; one.opcode() == "ld" && i < finds.size(); ++i) {
      if (probe.accesses[i].instruction != one.index) continue;
      const std::string to = one.operands[0].elements().at(probe.accesses[i].element).name;
      if (to != "_") append(steps, read_for(one, to, std::move(finds[i])));
    }
    return steps;
  });
  body.remove_dead_code();
  code.cooperates = code.may_skip_a_barrier = false;
  all.insert(all.end(), sites.begin(), sites.end());
  std::erase_if(all, [&](const SiteSpans& site) {
    return site.site->instruction >= 0 &&
           std::ranges::count(body.instructions, site.site->instruction, &Instruction::index) == 0;
  });
}

}  // namespace lockstep::ptx

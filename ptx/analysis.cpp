// A kernel's PTX is lowered to a few integer statements, with its calls inlined, and sliced to those that
// decide an address. An instruction that is not on a list of harmless ones makes the kernel unknown. The
// slice runs for a whole box of threads at once, in which each register is a linear formula of up to eight
// variables. A comparison or a division that is not uniform cuts the box or factors a variable, so the cost
// follows the number of boundaries, not of threads. Where no formula will do, as for a table, threads are
// listed 2,048 at a time. A branch on data takes both sides, and a loop on data is widened until nothing
// changes. Budgets count work, not time, so results repeat.
//
// Memory counts as a table until a write is found that may reach it, and the kernels that read it are then
// run again. `ByteSet` holds the results, as a bitmap whose repeating runs are stored once. The format of a
// fatbin is not documented, so the tests read ones that nvcc has just made. Its compression needs the
// system's libzstd or liblz4, which are loaded on first use.
#include <boost/dynamic_bitset.hpp>

#include <lockstep/core/edges.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/ptx/analysis.hpp>

namespace lockstep::ptx {
namespace {

class SiteFinder final : public Observer {
 public:
  SiteFinder(Mode mode, std::uint64_t address) : mode_(mode), address_(address) {}

  void see(const Box& box, std::span<const BoxAccess> accesses) override {
    for (const BoxAccess& access : accesses) {
      const auto [lowest, highest] = access.address.range(box.counts);
      if (wants(*access.site, access.is_certain) && address_ >= lowest && address_ < highest + access.bytes &&
          ByteSet(lattice_of(access.address, access.bytes, box.counts)).has_any(address_, address_ + 1))
        std::tie(found, is_certain_) = std::pair(access.site, access.is_certain);
    }
  }

  void see(const ListedAccess& access) override {
    for (std::size_t lane = 0; lane < access.threads && wants(*access.site, access.is_certain); ++lane) {
      if (address_ - access.address.in_lane(lane) < access.bytes)
        std::tie(found, is_certain_) = std::pair(access.site, access.is_certain);
    }
  }

  const Site* found = nullptr;

 private:
  [[nodiscard]] bool wants(const Site& site, bool is_certain) const {
    return site.mode == mode_ && (found == nullptr || (is_certain && !is_certain_));
  }

  Mode mode_;
  std::uint64_t address_;
  bool is_certain_ = false;
};

}  // namespace

std::string Operation::key() const {
  if (launch() != nullptr) return 'k' + launch()->key();
  const auto* transfer = std::get_if<Transfer>(&what);
  std::string key;
  for (const Lattice& end :
       transfer != nullptr ? std::vector{transfer->from, transfer->to} : std::vector<Lattice>()) {
    key += ';' + std::to_string(end.first) + ' ' + std::to_string(end.bytes);
    for (const auto& [stride, count] : end.axes)
      key += ' ' + std::to_string(stride) + ' ' + std::to_string(count);
  }
  return key;
}

std::string Operation::through(const Allocation& allocation) const {
  for (std::size_t i = 0; launch() != nullptr && i < launch()->arguments.size(); ++i) {
    for (const std::uintptr_t word : words_of(std::as_bytes(std::span(launch()->arguments[i])))) {
      if (word - allocation.start < allocation.bytes) return " through its argument " + std::to_string(i + 1);
    }
  }
  return "";
}

void Steps::add(std::int64_t number, std::vector<Operation> step) {
  Operation boundary{"the end of a step"};
  for (std::size_t i = steps.empty() ? 0 : steps.back().first; i < operations.size(); ++i)
    boundary.after.push_back(static_cast<int>(i));
  if (!steps.empty()) boundary.after.insert(boundary.after.begin(), static_cast<int>(steps.back().first) - 1);
  operations.push_back(std::move(boundary));
  const std::size_t first = operations.size();
  for (Operation& operation : step) {
    if (operation.after.empty()) operation.after.push_back(-1);
    for (int& earlier : operation.after) earlier += static_cast<int>(first);
    operations.push_back(std::move(operation));
  }
  steps.push_back({number, first, operations.size()});
}

const Steps::Step& Steps::step_of(std::size_t operation) const {
  return *std::ranges::upper_bound(steps, operation, {}, &Step::end);
}

Analysis::Analysis(Steps steps, Values values, int threads) : steps_(std::move(steps)) {
  std::unordered_map<std::string, std::size_t> by_key;
  for (Operation& operation : steps_.operations) {
    if (auto* launch = std::get_if<Launch>(&operation.what)) memory().add_variables(*launch);
    const auto [entry, is_new] = by_key.try_emplace(operation.key(), firsts_.size());
    if (is_new) firsts_.push_back(numbers_.size());
    numbers_.push_back(entry->second);
  }
  accesses_.resize(firsts_.size());
  parallel_for(std::ssize(firsts_), threads, [&](std::int64_t number, int /*thread*/) {
    Accesses& accesses = accesses_[number] = derive(number, {}, nullptr);
    const bool waits_for_tables = values == Values::of_tables && accesses.outcome.lacked_tables;
    if (accesses.outcome.lacked_effort && !waits_for_tables) accesses = derive(number, {true}, &accesses);
  });
  if (values == Values::of_tables) use_tables(threads);
  for (const Accesses& accesses : accesses_) changed_.push_back(accesses.may_change());
}

Accesses Analysis::derive(std::size_t number, const Effort& effort, const Accesses* fallback) const {
  const Operation& operation = operations()[firsts_[number]];
  if (const auto* transfer = std::get_if<Transfer>(&operation.what))
    return Accesses::of_transfer(transfer->from, transfer->to);
  if (operation.launch() == nullptr) return {};
  std::optional<Accesses> accesses = Accesses::of(*operation.launch(), memory(), effort);
  if (accesses) return std::move(*accesses);
  Accesses coarser = *fallback;
  coarser.gave_up_on_tables = effort.tables != nullptr;
  return coarser;
}

// It takes for a table whatever is not yet known to be written. If no write then reaches a table, the tables
// hold in the first step, and so in the next. Otherwise it tries again with fewer.
void Analysis::use_tables(int threads) {
  const std::vector<Accesses> without = accesses_;
  Tables tables;
  std::vector<std::size_t> stale;
  for (std::size_t number = 0; number < accesses_.size(); ++number) {
    const Accesses& one = accesses_[number];
    tables.written |= one.known[Mode::write].possible | one.known[Mode::atomic].possible;
    tables.has_unknown_writer = tables.has_unknown_writer || one.why_unread;
    if (one.outcome.lacked_tables) stale.push_back(number);
  }
  while (!stale.empty()) {
    const Effort effort{true, std::make_shared<const Tables>(tables)};
    parallel_for(std::ssize(stale), threads, [&](std::int64_t i, int /*thread*/) {
      accesses_[stale[i]] = derive(stale[i], effort, &without[stale[i]]);
    });
    const bool had_unknown_writer = tables.has_unknown_writer;
    for (const Accesses& one : accesses_) {
      const ByteSet changed = one.may_change();
      const bool is_anywhere = one.is_unbounded && changed.has_any(0, 1);
      tables.has_unknown_writer = tables.has_unknown_writer || is_anywhere;
      tables.written |=
          is_anywhere ? one.known[Mode::write].possible | one.known[Mode::atomic].possible : changed;
    }
    stale.clear();
    for (std::size_t number = 0; number < accesses_.size(); ++number) {
      const ByteSet& used = accesses_[number].tables;
      if (used.meets(tables.written) || (!used.empty() && tables.has_unknown_writer != had_unknown_writer))
        stale.push_back(number);
    }
  }
}

void Analysis::show(std::size_t operation, Observer& observer) const {
  if (operations()[operation].launch() != nullptr && !of(operation).why_unread)
    interpret(*operations()[operation].launch(), memory(), of(operation).effort, observer);
}

const Site* Analysis::site_at(std::size_t operation, Mode mode, std::uint64_t address) const {
  SiteFinder finder(mode, address);
  if (of(operation).known[mode].possible.has_any(address, address + 1)) show(operation, finder);
  for (const UnknownAccess& access : of(operation).unknown) {
    if (finder.found == nullptr && access.site->mode == mode &&
        (access.origin == 0 || memory().at(access.origin) == memory().at(address)))
      finder.found = access.site;
  }
  return finder.found;
}

bool Analysis::is_a_barrier(std::size_t operation) const {
  const Launch* launch = operations()[operation].launch();
  if (launch == nullptr) return false;
  return of(operation).is_unbounded || of(operation).has_inner_pointers ||
         launch->kernel->program.has_side_effects ||
         std::ranges::any_of(launch->variables,
                             [](std::uint64_t address) { return address >= first_made_up_variable; });
}

bool Analysis::conflict(std::size_t a, std::size_t b) const {
  const ByteSet &of_a = changed_[numbers_[a]], &of_b = changed_[numbers_[b]];
  return is_a_barrier(a) || is_a_barrier(b) || of_a.meets(of_b) || of_a.meets(of(b).bounds[Mode::read]) ||
         of_b.meets(of(a).bounds[Mode::read]);
}

Edges Analysis::dependencies(std::size_t first, std::size_t end, std::size_t lanes) const {
  const std::size_t count = end - first;
  std::vector<boost::dynamic_bitset<>> ahead(count, boost::dynamic_bitset<>(count));
  for (std::size_t later = 0; later < count; ++later) {
    for (const int earlier : operations()[first + later].after) {
      if (std::cmp_greater_equal(earlier, first))
        (ahead[later] |= ahead[earlier - first]).set(earlier - first);
    }
  }
  return find_edges(count, [&](std::size_t a, std::size_t b) {
    return ahead[b][a] && (b - a == lanes || conflict(first + a, first + b));
  });
}

}  // namespace lockstep::ptx

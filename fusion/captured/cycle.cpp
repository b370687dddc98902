#include <numeric>

#include <boost/container_hash/hash.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

using ptx::Meeting;
using ptx::Mode;

std::array<std::uint32_t, 3> Cycle::Node::extent() const {
  const auto& sizes = launch->sizes;
  return {sizes[0] * sizes[3], sizes[1] * sizes[4], sizes[2] * sizes[5]};
}

const ptx::Instruction* Cycle::Node::instruction_of(const ptx::Site& site) const {
  const auto found = std::ranges::find(code->body.instructions, site.instruction, &ptx::Instruction::index);
  return site.instruction >= 0 && found != code->body.instructions.end() ? &*found : nullptr;
}

bool Cycle::Node::is_staged(const ptx::SiteSpans& site) const {
  return unstaged && site.site->instruction >= unstaged->first_staged;
}

Cycle::Cycle(std::vector<ptx::Operation> operations, std::shared_ptr<ptx::Memory> memory, const Gpu& target,
             int threads)
    : gpu(target),
      host_threads(threads),
      analysis_(std::make_shared<const ptx::Analysis>(ptx::Steps{std::move(memory), std::move(operations)},
                                                      ptx::Analysis::Values::of_arguments, threads)),
      nodes_(analysis_->operations().size()),
      links_(nodes_.size()) {
  for (const std::size_t operation : analysis_->distinct()) written_ |= analysis_->changed_by(operation);
  read_kernels();
  find_spans();
  parallel_for(std::ssize(nodes_), threads, [&](std::int64_t later, int /*thread*/) {
    for (std::int64_t earlier = 0; earlier <= later; ++earlier)
      links_[later].push_back(find_link(earlier, later));
  });
  find_live_bytes();
}

Cycle::Cycle(const Cycle& like, std::vector<Node> nodes)
    : gpu(like.gpu),
      host_threads(like.host_threads),
      analysis_(like.analysis_),
      nodes_(std::move(nodes)),
      written_(like.written_),
      links_(like.links_),
      live_(like.live_) {}

const Cycle& Cycle::unstaged() const {
  const auto cooperates = [](const Node& node) { return node.code && node.code->cooperates; };
  if (std::ranges::none_of(nodes_, cooperates)) return *this;
  std::call_once(is_unstaged_, [&] {
    std::vector<Node> nodes = nodes_;
    for (std::size_t operation = 0; operation < size(); ++operation) {
      Node& node = nodes[operation];
      if (!cooperates(node)) continue;
      try {
        node.unstaged = std::make_shared<const ptx::Unstaged>(*node.code, *node.launch, node.sites,
                                                              analysis_->memory(), host_threads);
        node.code = {node.unstaged, &node.unstaged->code};
        node.sites = node.unstaged->all;
      } catch (const NotSupported& reason) {
        node.why_not_unstaged = reason.what();
      }
    }
    unstaged_.reset(new Cycle(*this, std::move(nodes)));
  });
  return *unstaged_;
}

// An index table that only a boundary may write holds still in a trial.
bool Cycle::takes_addresses_from_results(std::size_t operation) const {
  const ptx::Accesses& own = analysis_->of(operation);
  bool uses_data = false;
  for (const ptx::UnknownAccess& access : own.unknown) {
    if (access.cause == ptx::Cause::argument) continue;
    if (access.cause != ptx::Cause::data && access.cause != ptx::Cause::branches) return true;
    uses_data = true;
  }
  if (!uses_data) return false;
  const auto sites = ptx::spans_of(*analysis_, operation);
  if (!sites) return true;
  ptx::ByteSet tables;
  for (const auto& [site, origin, spans] : *sites) {
    if (site->steers) tables |= {spans->begin, spans->end};
  }
  for (const ptx::UnknownAccess& access : own.unknown) {
    if (access.site->steers) tables |= analysis_->memory().at(access.origin)->all();
  }
  return std::ranges::any_of(analysis_->distinct(), [&](std::size_t other) {
    const auto& likely = analysis_->of(other).likely;
    return !analysis_->is_a_barrier(other) &&
           (likely[Mode::write].meets(tables) || likely[Mode::atomic].meets(tables));
  });
}

void Cycle::read_kernels() {
  parallel_for(std::ssize(nodes_), host_threads, [&](std::int64_t operation, int /*thread*/) {
    Node& node = nodes_[operation];
    const ptx::Accesses& accesses = analysis_->of(operation);
    node.launch = analysis_->operations()[operation].launch();
    const auto make_a_boundary = [&](std::string reason) {
      node.is_a_boundary = true;
      node.why_not_fused = std::move(reason);
    };
    if (node.launch == nullptr) {
      const auto* transfer = std::get_if<ptx::Transfer>(&analysis_->operations()[operation].what);
      node.is_a_boundary = transfer == nullptr || transfer->is_to_host;
      node.why_not_fused = node.is_a_boundary
                               ? "the host takes part; keep the data on the GPU, or exchange it less often"
                               : "only copies and fills of whole words in one dimension are fused";
    } else if (analysis_->is_a_barrier(operation)) {
      make_a_boundary(accesses.are_known() ? "it prints, or uses a variable that cannot be found"
                                           : ptx::with_remedy(accesses.why_unknown()));
    } else if (takes_addresses_from_results(operation)) {
      make_a_boundary(accesses.why_unknown());
    } else if (node.launch->kernel->program.has_ordered_atomics ||
               node.launch->kernel->program.synchronizes) {
      make_a_boundary(
          "it has a fence, or atomics whose order matters; a reduction in two kernels has neither");
    } else if (node.launch->groups_blocks) {
      make_a_boundary("it is a cooperative launch, or has clusters");
    } else {
      try {
        const auto code = fusion::editable(node.launch->kernel, gpu.architecture);
        if (code->may_not_end) throw NotSupported("it loops until two floats are equal");
        node.code = code;
      } catch (const NotSupported& reason) {
        make_a_boundary(reason.what());
      }
    }
  });
}

// Sites with equal spans share them, so that each pair is compared once.
void Cycle::find_spans() {
  const std::vector<std::size_t>& distinct = analysis_->distinct();
  std::vector<std::optional<std::vector<ptx::SiteSpans>>> found(distinct.size());
  std::unordered_multimap<std::size_t, std::shared_ptr<const ptx::Spans>> known;
  parallel_for(std::ssize(distinct), host_threads, [&](std::int64_t number, int /*thread*/) {
    if (nodes_[distinct[number]].launch == nullptr || nodes_[distinct[number]].is_a_boundary) return;
    if (!(found[number] = ptx::spans_of(*analysis_, distinct[number]))) return;
    const std::scoped_lock lock(mutex_);
    for (ptx::SiteSpans& site : *found[number]) {
      const std::size_t hash =
          boost::hash_value(std::array{site.spans->begin, site.spans->end, site.spans->bytes});
      const auto [first, end] = known.equal_range(hash);
      const auto same = std::find_if(first, end, [&](const auto& other) {
        return other.second->list == site.spans->list && other.second->bytes == site.spans->bytes;
      });
      site.spans = same != end ? same->second : known.emplace(hash, site.spans)->second;
    }
  });
  std::map<const ptx::Accesses*, std::size_t> numbers;
  for (std::size_t number = 0; number < distinct.size(); ++number)
    numbers[&analysis_->of(distinct[number])] = number;
  for (std::size_t operation = 0; operation < size(); ++operation) {
    Node& node = nodes_[operation];
    const auto& sites = found[numbers[&analysis_->of(operation)]];
    if (sites) node.sites = *sites;
    if (sites || !node.code) continue;
    node.code = nullptr;
    node.why_not_fused = "its accesses are too irregular";
  }
}

Meeting Cycle::meeting(const ptx::Spans& a, const ptx::Spans& b) const {
  if (a.begin >= b.end || b.begin >= a.end) return Meeting::never;
  const std::pair key(std::min(&a, &b), std::max(&a, &b));
  std::unique_lock lock(mutex_);
  if (const auto known = meetings_.find(key); known != meetings_.end()) return known->second;
  lock.unlock();
  const Meeting found = ptx::meeting_of(a, b);
  lock.lock();
  return meetings_[key] = found;
}

Cycle::Link Cycle::find_link(std::size_t a, std::size_t b) const {
  const Node &first = nodes_[a], &second = nodes_[b];
  const auto orders_all = [](const Node& node) {
    return node.is_a_boundary && (node.launch == nullptr || node.launch->kernel->program.synchronizes);
  };
  if (orders_all(first) || orders_all(second)) return Link::grid;
  if (!analysis_->conflict(a, b)) return Link::none;
  if (!first.code || !second.code) return Link::grid;
  const auto is_one_block = [](const Node& node) { return node.extent() == node.block(); };
  const Link across = is_one_block(first) && is_one_block(second) ? Link::block : Link::grid;
  for (const auto& [one, other] : {std::pair(a, b), std::pair(b, a)}) {
    const auto& unknown = analysis_->of(one).unknown_bounds;
    const ptx::ByteSet changed = unknown[Mode::write] | unknown[Mode::atomic];
    if (changed.meets(analysis_->of(other).bounds[Mode::read]) ||
        (changed | unknown[Mode::read]).meets(analysis_->changed_by(other)))
      return across;
  }
  for (const ptx::SiteSpans& one : first.sites) {
    for (const ptx::SiteSpans& other : second.sites) {
      if ((one.site->mode != Mode::read || other.site->mode != Mode::read) &&
          meeting(*one.spans, *other.spans) == Meeting::across_threads)
        return across;
    }
  }
  return Link::thread;
}

ptx::ByteSet Cycle::live_before(std::size_t operation, const ptx::ByteSet& after) const {
  const ptx::Accesses& own = analysis_->of(operation);
  if (nodes_[operation].is_a_boundary) {
    const bool is_bounded = nodes_[operation].launch != nullptr && !analysis_->is_a_barrier(operation) &&
                            !nodes_[operation].launch->kernel->program.synchronizes;
    return is_bounded ? after | own.bounds[Mode::read] | own.bounds[Mode::atomic] : written_;
  }
  ptx::ByteSet overwritten = own.known[Mode::write].certain;
  for (const ptx::Allocation* one : analysis_->memory().holding(overwritten)) {
    if (one->is_shared_with_host) overwritten = overwritten - one->all();
  }
  return (after - overwritten) | own.inputs.possible | own.unknown_bounds[Mode::read] |
         own.unknown_bounds[Mode::atomic];
}

// Whatever a whole period is not sure to overwrite may be needed when the run ends.
void Cycle::find_live_bytes() {
  ptx::ByteSet live = written_;
  live_.resize(size());
  for (int round = 0; round < 2; ++round) {
    for (std::size_t operation = size(); operation-- > 0;)
      live = live_before(operation, live_[operation] = live);
  }
}

Route Cycle::route_of(std::size_t operation, std::uint64_t thread) const {
  const Node& node = nodes_[operation];
  Route route{.threads = {0, UINT64_MAX}};
  std::set<int> may_run;
  for (const ptx::UnknownAccess& access : analysis_->of(operation).unknown)
    may_run.insert(access.site->instruction);
  const auto is_known = [&](const ptx::Site& site) {
    const ptx::Instruction* instruction = node.instruction_of(site);
    return instruction != nullptr && instruction->has("global") && !may_run.contains(site.instruction);
  };
  // A load without spans may read a table of the compiler's.
  for (const ptx::Site& site : node.launch->kernel->program.sites) {
    if (site.mode == Mode::write && is_known(site) &&
        std::ranges::count(node.sites, &site, &ptx::SiteSpans::site) == 0)
      route.never.insert(site.instruction);
  }
  for (const auto& [site, origin, spans] : node.sites) {
    if (!is_known(*site)) continue;
    if (spans->certain_threads.has_any(thread, thread + 1)) {
      route.always.insert(site->instruction);
      route.threads = route.threads & spans->certain_threads;
    } else if (!spans->threads.has_any(thread, thread + 1)) {
      route.never.insert(site->instruction);
      route.threads = route.threads - spans->threads;
    }
  }
  return route;
}

void Cycle::for_each_range(std::size_t operation,
                           const std::function<void(const ptx::Site&, const ptx::Allocation&,
                                                    ptx::Intervals::Interval)>& visit) const {
  ptx::Memory& memory = analysis_->memory();
  for (const auto& [site, origin, spans] : nodes_[operation].sites) {
    for (const ptx::Allocation* one : memory.holding({spans->begin, spans->end}))
      visit(*site, *one, {std::max(spans->begin, one->start), std::min(spans->end, one->end())});
  }
  for (const ptx::UnknownAccess& access : analysis_->of(operation).unknown) {
    const ptx::Allocation& one = *memory.at(access.origin);
    visit(*access.site, one, {one.start, one.end()});
  }
}

std::vector<Members> Cycle::stretches() const {
  std::vector<Members> all;
  for (std::size_t operation = 0; operation < size(); ++operation) {
    if (all.empty() || nodes_[operation].is_a_boundary || nodes_[operation - 1].is_a_boundary)
      all.emplace_back();
    all.back().push_back(operation);
  }
  return all;
}

}  // namespace lockstep::captured

#include <algorithm>
#include <numeric>

#include <boost/pending/disjoint_sets.hpp>

#include <lockstep/fusion/boundaries.hpp>
#include <lockstep/fusion/parts.hpp>

namespace lockstep::fusion {
namespace {

// Beyond these, tiles are mostly halo, or a kernel is slow to compile and keeps little in registers.
constexpr int widest_halo = 64, widest_halo_on_a_grid = 6;
constexpr std::size_t most_steps = 1024, most_channels = 400;

using Rows = std::map<const Buffer*, WrittenRows>;

/// Numbers the channels of a whole stage, in the order of their first use.
class Linker {
 public:
  explicit Linker(const std::vector<Operation>& operations) {
    for (const Operation& operation : operations) {
      for (const Task& task : operation.tasks) {
        for (const Access& access : task.accesses) {
          if (access.writes()) rows_[access.array.get()].emplace(access.first, task.points);
        }
      }
    }
  }

  Step step_of(std::size_t operation, const Task& task) {
    Step step{operation, task.shift};
    for (const Access& access : task.accesses) {
      const auto rows = rows_.find(access.array.get());
      if (rows == rows_.end()) continue;
      step.is_scalar = step.is_scalar || (access.writes() && task.points == 1);
      if (access.use != Access::Use::reads_any) {
        step.links.push_back(link_of(access, task.points, rows->second));
        continue;
      }
      for (Access one = access; one.first < access.end; ++one.first)
        step.links.push_back(link_of(one, 1, rows->second));
    }
    return step;
  }

  std::vector<Channel> channels;

 private:
  Link link_of(const Access& access, std::int64_t points, const WrittenRows& rows) {
    Link link{access};
    const auto met = rows_met(rows, access, points);
    if (met.empty()) return link;
    const auto [known, is_new] = numbers_.try_emplace({access.array.get(), met[0].first}, channels.size());
    if (is_new)
      channels.push_back({access.array, met[0].first, points == 1, access.use != Access::Use::overwrites});
    link.channel = known->second;
    link.x = access.width != 0 ? access.dx : static_cast<int>(access.first - met[0].first);
    link.y = access.dy;
    return link;
  }

  Rows rows_;
  std::map<std::pair<const Buffer*, std::int64_t>, int> numbers_;
};

/// Puts each step of a part into the earliest phase that it can have.
class PartBuilder {
 public:
  void add(Step step, std::int64_t points, const std::vector<Channel>& of_stage) {
    part.points = std::max(part.points, points);
    std::size_t phase = 0;
    for (Link& link : step.links) {
      if (link.channel == Link::in_memory) continue;
      const auto [own, is_new] = numbers_.try_emplace(link.channel, part.channels.size());
      if (is_new) {
        part.channels.push_back(of_stage[link.channel]);
        latest_.emplace_back();
      }
      const Latest& latest = latest_[link.channel = own->second];
      phase = std::max({phase, latest.write + (link.is_stencil() ? 1 : 0), link.writes() ? latest.read : 0});
    }
    part.phases.resize(std::max(part.phases.size(), phase + 1));
    for (const Link& link : step.links) {
      if (link.channel == Link::in_memory) continue;
      std::size_t& latest = link.writes() ? latest_[link.channel].write : latest_[link.channel].read;
      latest = std::max(latest, phase);
      if (link.is_stencil()) part.width = link.width;
      part.phases[phase].reach = std::max({part.phases[phase].reach, std::abs(link.x), std::abs(link.y)});
    }
    part.phases[phase].steps.push_back(std::move(step));
  }

  [[nodiscard]] const char* excess() const {
    if (part.halo() > (part.width != 0 ? widest_halo_on_a_grid : widest_halo))
      return "the halo of a tile would be too wide";
    if (part.steps() > most_steps || part.channels.size() > most_channels)
      return "the kernel would be too large";
    return nullptr;
  }

  Part part;

 private:
  struct Latest {
    std::size_t write = 0, read = 0;
  };

  std::map<int, int> numbers_;
  std::vector<Latest> latest_;  ///< by channel
};

}  // namespace

int Part::halo() const {
  if (width == 0 && points <= one_tile) return 0;
  return std::accumulate(phases.begin(), phases.end(), 0,
                         [](int sum, const Phase& one) { return sum + one.reach; });
}

std::size_t Part::steps() const {
  std::size_t count = 0;
  for (const Phase& phase : phases) count += phase.steps.size();
  return count;
}

Partition partition(const std::vector<Operation>& operations) {
  Linker linker(operations);
  std::vector<std::pair<Step, std::int64_t>> steps;  // with their points
  for (std::size_t i = 0; i < operations.size(); ++i) {
    for (const Task& task : operations[i].tasks) steps.emplace_back(linker.step_of(i, task), task.points);
  }
  // The steps, and then the channels.
  boost::disjoint_sets_with_storage<> sets(steps.size() + linker.channels.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Link& link : steps[i].first.links) {
      if (link.channel != Link::in_memory) sets.union_set(i, steps.size() + link.channel);
    }
  }

  std::map<std::size_t, std::size_t> numbers;
  std::vector<PartBuilder> builders;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t number = numbers.try_emplace(sets.find_set(i), builders.size()).first->second;
    builders.resize(numbers.size());
    const std::size_t operation = steps[i].first.operation;
    builders[number].add(std::move(steps[i].first), steps[i].second, linker.channels);
    if (const char* excess = builders[number].excess()) return {{}, std::pair(operation, excess)};
  }
  Partition result;
  for (PartBuilder& builder : builders) result.parts.push_back(std::move(builder.part));
  return result;
}

}  // namespace lockstep::fusion

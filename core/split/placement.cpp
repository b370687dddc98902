#include <algorithm>

#include <sched.h>

#include <lockstep/core/host.hpp>
#include <lockstep/core/split/placement.hpp>

namespace lockstep {

std::vector<Binding> bindings_of(const Ranks& ranks) {
  Binding own;
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (std::size_t core = 0; core < own.cores.size(); ++core)
      own.cores[core] = CPU_ISSET(core, &allowed) != 0;
  }
  const std::vector<std::string> hosts = ranks.texts_from_all(host_name());
  std::vector<Binding> all;
  for (const auto& cores : ranks.from_all(own.cores)) all.push_back({hosts[all.size()], cores});
  return all;
}

Placement place_among(const std::vector<Binding>& bindings, int rank) {
  const Binding& own = bindings.at(rank);
  const auto same_host = [&](const Binding& other) { return other.host == own.host; };
  const auto competes = [&](const Binding& other) {
    return same_host(other) && (other.cores & own.cores).any();
  };
  const std::size_t sharers =
      std::max<std::size_t>(std::count_if(bindings.begin(), bindings.end(), competes), 1);
  return {static_cast<int>(std::count_if(bindings.begin(), bindings.begin() + rank, same_host)),
          static_cast<int>(std::count_if(bindings.begin(), bindings.end(), same_host)),
          std::max(static_cast<int>(own.cores.count() / sharers), 1)};
}

}  // namespace lockstep

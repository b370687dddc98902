#include <algorithm>
#include <cstdlib>

#include <sched.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/ranks/placement.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep {
namespace {

// Compares PCI addresses, since a scheduler may show each rank a different GPU as its device 0.
int count_ranks_on_gpu(const Ranks& ranks, const std::string& host, int device) {
  const std::vector<Device> visible = visible_devices();
  const std::string gpu_id = host + " " + (device < std::ssize(visible) ? visible[device].pci_address : "");
  const std::vector<std::string> gpu_ids = ranks.texts_from_all(gpu_id);
  return static_cast<int>(std::count(gpu_ids.begin(), gpu_ids.end(), gpu_id));
}

}  // namespace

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

int ranks_on_gpu(const Ranks& ranks, int device) { return count_ranks_on_gpu(ranks, host_name(), device); }

bool nccl_sees_a_shared_gpu(const Ranks& ranks, int device) {
  const char* host = std::getenv("NCCL_HOSTID");  // NCCL prefers it to the host name
  return ranks.any(count_ranks_on_gpu(ranks, host != nullptr ? host : host_name(), device) > 1);
}

}  // namespace lockstep

#include <lockstep/core/support/host.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep {

OutputSchedule read_top_level(const CaseTable& root, std::vector<std::string> own_keys) {
  own_keys.insert(own_keys.begin(), "workload");
  own_keys.emplace_back("output");
  root.allow(own_keys);
  return read_schedule(root.table("output"));
}

void require_bytes(const Target& target, double bytes, const std::string& setting) {
  if (target.place == Place::device) require_free(Place::device, bytes, setting);
  require_free(Place::host, target.place == Place::host ? 2 * bytes : bytes, setting);
}

}  // namespace lockstep

// Takes the place of nccl.cpp in a build without NCCL.
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>

namespace lockstep {

std::optional<std::string> why_no_nccl() { return "this build has no NCCL"; }

std::shared_ptr<const DeviceLink> connect_nccl(const Ranks& /*ranks*/, const Neighbours& /*with*/) {
  throw EnvironmentError(*why_no_nccl());
}

}  // namespace lockstep

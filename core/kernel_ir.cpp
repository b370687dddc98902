#include <map>
#include <mutex>

#include <lockstep/core/kernel_ir.hpp>

namespace lockstep {
namespace {

struct KnownIr {
  std::mutex mutex;
  std::map<const void*, KernelIr> by_entry;
};

KnownIr& known_ir() {
  static KnownIr known;
  return known;
}

}  // namespace

bool note_ir(const void* device_entry, const char* body_type, const unsigned char* archive) {
  // By the Itanium ABI, a member's name goes before the 'E' that ends the name of its class.
  const std::string type = body_type;
  const bool is_private =
      type.find("_GLOBAL__N_") != std::string::npos || type.find("EachPointIZ") != std::string::npos;
  const std::string symbol = is_private ? "" : "_Z" + type.substr(0, type.size() - 1) + "4callEPKyx";
  const std::scoped_lock lock(known_ir().mutex);
  known_ir().by_entry.try_emplace(device_entry, KernelIr{symbol, archive});
  return true;
}

const KernelIr* ir_of(const void* device_entry) {
  const std::scoped_lock lock(known_ir().mutex);
  const auto found = known_ir().by_entry.find(device_entry);
  return found != known_ir().by_entry.end() ? &found->second : nullptr;
}

}  // namespace lockstep

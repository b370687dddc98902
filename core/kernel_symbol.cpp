#include <map>
#include <mutex>

#include <lockstep/core/kernel_symbol.hpp>

namespace lockstep {
namespace {

struct KnownSymbols {
  std::mutex mutex;
  std::map<const void*, std::string> by_entry;
  std::map<const void*, const void*> point_entries;
};

KnownSymbols& known_symbols() {
  static KnownSymbols known;
  return known;
}

}  // namespace

bool note_symbol(const void* device_entry, const char* type) {
  const std::string name = type;
  const std::scoped_lock lock(known_symbols().mutex);
  known_symbols().by_entry[device_entry] = "_ZN8lockstep10run_kernel" + name.substr(name.find('I')) + "vT_";
  return true;
}

std::string symbol_of_entry(const void* device_entry) {
  const std::scoped_lock lock(known_symbols().mutex);
  const auto found = known_symbols().by_entry.find(device_entry);
  return found != known_symbols().by_entry.end() ? found->second : "";
}

bool note_point_entry(const void* device_entry, const void* point_entry) {
  const std::scoped_lock lock(known_symbols().mutex);
  known_symbols().point_entries[device_entry] = point_entry;
  return true;
}

std::string point_symbol_of_entry(const void* device_entry) {
  std::unique_lock lock(known_symbols().mutex);
  const void* point_entry = known_symbols().point_entries[device_entry];
  lock.unlock();
  return symbol_of_entry(point_entry);
}

}  // namespace lockstep

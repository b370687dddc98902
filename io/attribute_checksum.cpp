#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/attribute_checksum.hpp>

namespace lockstep {
namespace {

constexpr const char* checksum_name = "checksum";

std::string checksum_of(const Hdf5File& file, const std::set<std::string>& names) {
  return fmt::format("{} {}", fmt::join(names, " "), hash_of_attributes(file, names));
}

}  // namespace

std::string hash_of_attributes(const Hdf5File& file, const std::set<std::string>& names) {
  Sha256 hash;
  for (const std::string& name : names) {
    const Hdf5File::Value value = file.attribute(name);
    const std::span<const std::byte> bytes = std::visit(
        []<class T>(const T& held) {
          if constexpr (std::is_arithmetic_v<T>) {
            return std::as_bytes(std::span(&held, 1));
          } else {
            return std::as_bytes(std::span(held));
          }
        },
        value);
    const std::string heading = fmt::format("{} {}\n", name, bytes.size());
    hash.add(std::as_bytes(std::span(heading))).add(bytes);
  }
  return hash.finish();
}

void write_attribute_checksum(Hdf5File& file) {
  std::set<std::string> names;
  for (const auto& [name, value] : file.attributes_set()) names.insert(name);
  file.set_attribute(checksum_name, checksum_of(file, names));
}

std::set<std::string> check_attribute_checksum(const Hdf5File& file) {
  if (!file.has_attribute(checksum_name)) return {};
  const std::string stored = file.text_attribute(checksum_name);
  std::set<std::string> names;
  std::istringstream words(stored.substr(0, stored.rfind(' ')));
  for (std::string name; words >> name;) {
    if (file.has_attribute(name)) names.insert(name);
  }
  if (checksum_of(file, names) != stored)
    throw InputError(
        fmt::format("{} is damaged: its root attributes, such as steps_done and case, do not have their "
                    "checksum. If they "
                    "were changed on purpose, delete the attribute 'checksum'",
                    file.name()));
  names.insert(checksum_name);
  return names;
}

}  // namespace lockstep

// Compiled kernels and tuned tiles, kept between runs. Any entry may be missing or damaged, and is then made
// again.
#pragma once

#include <optional>
#include <string>

namespace lockstep::fusion {

/// For the keys of what Lockstep's own code derives. It changes when the file that has that code is linked
/// again.
const std::string& stamp_of_this_build();

/// `key` is a SHA-256 in hex.
std::optional<std::string> read_cached(const std::string& key);
/// Does nothing if the folder cannot be written. One key in 256, that which starts with "00", also prunes the
/// cache to 256 MB.
void write_cached(const std::string& key, const std::string& contents);

}  // namespace lockstep::fusion

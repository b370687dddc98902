// The root attribute `checksum` of a run file: the names of the attributes that Lockstep wrote, and then a
// SHA-256 of their values. HDF5's own checksums do not cover text.
#pragma once

#include <lockstep/io/hdf5.hpp>

namespace lockstep {

/// Covers every attribute that has been set.
void write_attribute_checksum(Hdf5File& file);

/// Returns the names of the attributes that it covers, with its own; none for a file that has no checksum.
/// Throws `InputError` if it does not match.
std::set<std::string> check_attribute_checksum(const Hdf5File& file);

/// The SHA-256 of these attributes.
std::string hash_of_attributes(const Hdf5File& file, const std::set<std::string>& names);

}  // namespace lockstep

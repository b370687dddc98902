// The /state of an HDF5 file: 2 (u, Pi) by modes by points, complex.
#pragma once

#include <lockstep/core/field.hpp>
#include <lockstep/io/hdf5.hpp>
#include <lockstep/solver/teukolsky/case.hpp>

namespace lockstep::teukolsky {

/// u and Pi with a labelled row for every mode, and no values yet.
Fields zero_state(const Case& spec);

/// Throws `InputError` unless the file has a /state of the case's shape. It reads no values.
void check_state_file(const std::filesystem::path& file, const Case& spec);

/// Rows that hold nothing but +0 come back empty. Throws `InputError` for a value that is not finite, or
/// for data in a mode that does not exist.
Fields read_state(const std::filesystem::path& file, const Case& spec);

/// Writes into dataset `name`, whose last three axes are those of /state; `leading` indexes the others.
void write_state(Hdf5File& file, const std::string& name, const Hdf5File::Extent& leading,
                 const Fields& state);

}  // namespace lockstep::teukolsky

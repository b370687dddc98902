// A checkpoint in a run file: its state goes where the layout says, its scalars are root attributes, and its
// other arrays are the bytes of /restart/0, /restart/1 and so on. Both functions are collective.
#pragma once

#include <lockstep/io/run_layout.hpp>

namespace lockstep {

/// Only rank 0 has a `file`. Returns the state hash.
std::string write_checkpoint(Hdf5File* file, const RunLayout& layout, const Ranks& ranks,
                             const Checkpoint& checkpoint);

struct StoredCheckpoint {
  Checkpoint checkpoint;
  std::string state_hash;
  /// False if the file has the state but not the rest, as one of release c466309 or of another build may.
  bool is_complete = true;
};

/// `like` is any checkpoint of the same case, and says what to read. Throws `InputError` if
/// the file is damaged.
StoredCheckpoint read_checkpoint(const Hdf5File& file, const RunLayout& layout, const Ranks& ranks,
                                 Checkpoint like);

}  // namespace lockstep

// Where the device code of a point kernel is kept in a form that can be linked at run time.
#pragma once

#include <string>

namespace lockstep {

struct KernelIr {
  /// Of `PointBody::call`. It is empty if the functor's type is private to its file, and so has no symbol.
  std::string symbol;
  const unsigned char* archive;  ///< as cmake/fuse.cmake lays it out
};

/// `body_type` is the mangled name of the kernel's `PointBody`. Returns true.
bool note_ir(const void* device_entry, const char* body_type, const unsigned char* archive);

/// Null if the kernel's file was not given to `lockstep_fuse`.
const KernelIr* ir_of(const void* device_entry);

}  // namespace lockstep

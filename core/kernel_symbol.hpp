// The symbol of a functor's kernel, by which its PTX is found without a GPU.
#pragma once

#include <string>

namespace lockstep {

/// Its mangled name has the form of that of `run_kernel<Functor>`.
template <class Functor>
struct KernelTag {};

/// `type` is the mangled name of the kernel's `KernelTag`. Returns true.
bool note_symbol(const void* device_entry, const char* type);
/// Empty if it is not known, as in a file that was compiled without RTTI.
std::string symbol_of_entry(const void* device_entry);

/// `point_entry` is that of the kernel's `AtIndex`. Returns true.
bool note_point_entry(const void* device_entry, const void* point_entry);
/// The symbol of that. It is empty if the kernel's target was not given to `lockstep_fuse`.
std::string point_symbol_of_entry(const void* device_entry);

}  // namespace lockstep

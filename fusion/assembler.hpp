// The toolkit, behind the caches. PTX is given without its first three directives.
#pragma once

#include <lockstep/ptx/rewrite/editable.hpp>

namespace lockstep::fusion {

/// Why this build cannot run code that it has compiled, if it cannot.
std::optional<std::string> why_no_compiler();

ptx::Toolkit toolkit_for(int architecture);

/// Throws `NotSupported` with the reason why there is none. For an architecture of 0, its rounding is not
/// pinned.
std::shared_ptr<const ptx::Editable> editable(
    const std::shared_ptr<const ptx::Kernel>& kernel, int architecture,
    ptx::Editable::Arguments form = ptx::Editable::Arguments::in_registers);

/// Throws `NotSupported` if it does not compile.
std::string cubin_of(const std::string& ptx, int architecture);

/// The kernel `fused`, as the CUDA runtime launches it. It stays loaded.
const void* entry_of(const std::string& cubin);

}  // namespace lockstep::fusion

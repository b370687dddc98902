#pragma once

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/assembler.hpp>

namespace lockstep::test {

/// Lockstep's message, if nvdisasm is not installed. Any other failure of it is for a test to report.
inline std::optional<std::string> why_no_disassembler() {
  try {
    fusion::toolkit_for(90).disassemble("any code");
  } catch (const NotSupported& reason) {
    if (std::string_view(reason.what()).find("is not on PATH") != std::string_view::npos)
      return reason.what();
  }
  return std::nullopt;
}

}  // namespace lockstep::test

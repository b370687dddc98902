// The cases, recorded hashes and reference waveforms, compiled into the program so that it
// needs no other file.
#pragma once

#include <map>
#include <string_view>

namespace lockstep {

/// Contents by path from the root of the source tree: "cases/paper-cubic.toml".
const std::map<std::string_view, std::string_view>& resources();

}  // namespace lockstep

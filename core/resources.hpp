// Files of the source tree that are compiled into the program, so that it finds them wherever it is.
#pragma once

#include <map>
#include <string_view>

namespace lockstep {

/// Contents by path from the root of the source tree: "cases/paper-cubic.toml".
const std::map<std::string_view, std::string_view>& resources();

/// Facts about this build.
struct BuildInfo {
  const char* version;
  const char* commit;
  const char* compiler;
};
BuildInfo build_info();

}  // namespace lockstep

#pragma once

namespace lockstep {

struct BuildInfo {
  const char* version;
  const char* commit;
  const char* compiler;
};

/// Its definition is generated into a library of its own, so that a new commit recompiles one small file.
BuildInfo build_info();

/// The commit of the project that links lockstep::lockstep or lockstep::harness, generated there in the same
/// way.
const char* program_commit();

}  // namespace lockstep

# Writes the definitions of core/resources.hpp. It runs at each build, so that the commit is current, and
# touches OUTPUT only when that changes. Needs ROOT, OUTPUT, VERSION and COMPILER.

file(GLOB files RELATIVE "${ROOT}"
  "${ROOT}/cases/*.toml" "${ROOT}/cases/physics/*.toml" "${ROOT}/profiles/hashes.json"
  "${ROOT}/solver/*/reference/*.toml" "${ROOT}/solver/*/reference/*.csv")
set(entries "")
foreach(name IN LISTS files)
  file(READ "${ROOT}/${name}" contents)
  string(APPEND entries "      {\"${name}\", R\"resource(${contents})resource\"},\n")
endforeach()

set(commit "")
if(EXISTS "${ROOT}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    WORKING_DIRECTORY "${ROOT}" OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()

file(WRITE "${OUTPUT}.new" "#include <lockstep/core/resources.hpp>

const std::map<std::string_view, std::string_view>& lockstep::resources() {
  static const std::map<std::string_view, std::string_view> files{
${entries}  };
  return files;
}

lockstep::BuildInfo lockstep::build_info() { return {\"${VERSION}\", \"${commit}\", \"${COMPILER}\"}; }
")
file(COPY_FILE "${OUTPUT}.new" "${OUTPUT}" ONLY_IF_DIFFERENT)

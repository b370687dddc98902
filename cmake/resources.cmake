# Writes the definition of solver/resources.hpp. Needs ROOT, OUTPUT, and FILES, which are relative to ROOT.

set(entries "")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" contents)
  string(APPEND entries "      {\"${name}\", R\"resource(${contents})resource\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include <lockstep/solver/resources.hpp>

const std::map<std::string_view, std::string_view>& lockstep::resources() {
  static const std::map<std::string_view, std::string_view> files{
${entries}  };
  return files;
}
")

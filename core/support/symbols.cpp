#include <cstring>

#include <boost/algorithm/string/erase.hpp>
#include <boost/core/demangle.hpp>

#include <lockstep/core/support/symbols.hpp>

namespace lockstep {
namespace {

/// Where the bracket opens that the last character of `text` closes.
std::size_t opening_of_last(const std::string& text, char open) {
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    if (text[at] == text.back()) ++depth;
    if (text[at] == open && --depth == 0) return at;
  }
  return text.size();
}

}  // namespace

std::string kernel_name(const char* symbol) {
  constexpr std::size_t longest = 60;
  // Relocatable code puts the name of its file before that of a static kernel.
  if (const char* own = std::strstr(symbol, "__Z");
      own != nullptr && std::string_view(symbol).starts_with("__nv_static_"))
    symbol = own + 1;
  // An extern "C" name such as "f" would be taken for the code of a type.
  std::string name = std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
  boost::erase_all(name, "(anonymous namespace)::");
  if (name.ends_with(')')) name.resize(opening_of_last(name, '('));
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  if (name.size() > longest && name.ends_with('>'))
    name.replace(opening_of_last(name, '<'), name.size(), "<...>");
  return name;
}

}  // namespace lockstep

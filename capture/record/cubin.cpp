#include <cstring>

#include <elf.h>

#include <lockstep/capture/record/cubin.hpp>

namespace lockstep::record {
namespace {

/// Zeros for what lies past the end.
template <class T>
T value_at(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string_view text_at(std::string_view bytes, std::size_t offset) {
  bytes.remove_prefix(std::min(offset, bytes.size()));
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace

CubinSymbols::CubinSymbols(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) return;
  const auto header = value_at<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](std::size_t index) {
    return value_at<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    for (std::size_t at = 0; at < std::min<std::size_t>(table.sh_size, cubin.size());
         at += sizeof(Elf64_Sym)) {
      const auto symbol = value_at<Elf64_Sym>(cubin, table.sh_offset + at);
      const std::string_view name = text_at(cubin, section(table.sh_link).sh_offset + symbol.st_name);
      const std::string_view home =
          text_at(cubin, section(header.e_shstrndx).sh_offset + section(symbol.st_shndx).sh_name);
      uses_heap = uses_heap || name == "malloc";
      if (name.starts_with("_ZTV") || name.find("__ZTV") != std::string_view::npos) {
        has_virtual_functions = true;  // such a table holds addresses of code, which a new process fills in
      } else if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
        functions.emplace(name);
      } else if (symbol.st_size > 0 && (home.starts_with(".nv.global") || home == ".nv.constant3")) {
        variables.emplace_back(name);
      }
    }
  }
}

}  // namespace lockstep::record

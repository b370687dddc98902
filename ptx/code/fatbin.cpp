#include <algorithm>
#include <climits>
#include <cstring>
#include <optional>

#include <elf.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>
#include <lockstep/ptx/code/fatbin.hpp>

namespace lockstep::ptx {
namespace {

struct FatbinHeader {
  static constexpr std::uint32_t its_magic = 0xba55'ed50;
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t bytes;
};

/// Of one cubin or one text of PTX.
struct EntryHeader {
  static constexpr std::uint16_t ptx = 1, cubin = 2;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;
  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t compressed_bytes, options, code_version, architecture;
  std::uint64_t name, flags, unused, text_bytes;
};

/// As much of the part as there is.
std::string_view part_of(std::string_view bytes, std::size_t offset,
                         std::size_t count = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), count);
}

/// Zeros if it lies past the end.
template <class T>
T header_at(std::string_view bytes, std::size_t offset = 0) {
  T header{};
  if (const std::string_view part = part_of(bytes, offset); part.size() >= sizeof header)
    std::memcpy(&header, part.data(), sizeof header);
  return header;
}

std::optional<PackedPtx> ptx_among(std::string_view entries, unsigned capability) {
  using enum Packed::Compression;
  std::optional<Packed> best;
  Packed cubin;
  unsigned of_ptx = 0, of_cubin = 0;
  for (EntryHeader entry{}; (entry = header_at<EntryHeader>(entries)).header_bytes > 0;) {
    const std::string_view code = part_of(entries, entry.header_bytes, entry.bytes);
    entries = part_of(entries, entry.header_bytes + code.size());
    if (capability != 0 && entry.architecture > capability) continue;
    const auto compression = (entry.flags & EntryHeader::zstd) != 0  ? zstd
                             : (entry.flags & EntryHeader::lz4) != 0 ? lz4
                                                                     : none;
    const Packed packed = compression == none
                              ? Packed{code, none, code.size()}
                              : Packed{code.substr(0, entry.compressed_bytes), compression, entry.text_bytes};
    if (entry.kind == EntryHeader::cubin && entry.architecture / 10 == capability / 10 &&
        entry.architecture >= of_cubin)
      std::tie(of_cubin, cubin) = std::pair(entry.architecture, packed);
    if (entry.kind == EntryHeader::ptx && entry.architecture >= of_ptx)
      std::tie(of_ptx, best) = std::pair(entry.architecture, packed);
  }
  return best && (of_cubin == 0 || of_cubin == of_ptx) ? std::optional(PackedPtx{*best, cubin})
                                                       : std::nullopt;
}

}  // namespace

// Every Linux system has both libraries, so loading them spares users two more packages and link flags.
std::string Packed::unpacked() const try {
  constexpr std::size_t most_bytes = std::size_t{1} << 30U, best_ratio = 1000;
  std::string text(compression == Compression::none ? bytes : "");
  std::size_t made = text.size();
  if (unpacked_bytes <= std::min(most_bytes, best_ratio * bytes.size()) && bytes.size() < INT_MAX)
    text.resize(unpacked_bytes);
  if (compression == Compression::zstd) {
    static const auto decompress =
        SharedLibrary("libzstd.so.1", "/usr/lib")
            .function<std::size_t(void*, std::size_t, const void*, std::size_t)>("ZSTD_decompress");
    made = decompress(text.data(), text.size(), bytes.data(), bytes.size());
  } else if (compression == Compression::lz4) {
    static const auto decompress = SharedLibrary("liblz4.so.1", "/usr/lib")
                                       .function<int(const char*, char*, int, int)>("LZ4_decompress_safe");
    made =
        decompress(bytes.data(), text.data(), static_cast<int>(bytes.size()), static_cast<int>(text.size()));
  }
  if (made != unpacked_bytes) throw NotSupported("its PTX is damaged");
  return text;
} catch (const EnvironmentError& error) {
  throw NotSupported(std::string("its PTX is compressed, and ") + error.what());
}

std::string PackedPtx::text() const {
  const std::string text = ptx.unpacked();
  return text.substr(0, text.find('\0'));
}

std::vector<PackedPtx> ptx_in_fatbins(std::string_view bytes, int capability) {
  constexpr std::size_t alignment = 8;
  std::vector<PackedPtx> found;
  while (!bytes.empty()) {
    const auto header = header_at<FatbinHeader>(bytes);
    if (header.magic != FatbinHeader::its_magic || header.header_bytes < sizeof header) {
      bytes = part_of(bytes, alignment);
      continue;
    }
    const std::string_view entries = part_of(bytes, header.header_bytes, header.bytes);
    if (const auto ptx = ptx_among(entries, capability)) found.push_back(*ptx);
    bytes = part_of(bytes, (header.header_bytes + entries.size() + alignment - 1) / alignment * alignment);
  }
  return found;
}

std::string_view elf_section(std::string_view file, std::string_view name) {
  if (!file.starts_with(ELFMAG)) return {};
  const auto header = header_at<Elf64_Ehdr>(file);
  const auto section = [&](std::size_t index) {
    return header_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::string_view names = part_of(file, section(header.e_shstrndx).sh_offset);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr one = section(index);
    if (part_of(names, one.sh_name, name.size() + 1) == std::string(name) + '\0')
      return part_of(file, one.sh_offset, one.sh_size);
  }
  return {};
}

// Since sm_70 an instruction has 16 bytes, and its lowest nine bits say what it does.
std::optional<ArithmeticCounts> arithmetic_in(std::string_view cubin, const std::string& kernel) {
  constexpr std::array<unsigned, 6> opcodes{0x20, 0x21, 0x23, 0x28, 0x29, 0x2b};
  const std::string_view code = elf_section(cubin, ".text." + kernel);
  if (code.empty()) return std::nullopt;
  ArithmeticCounts counts{};
  for (std::size_t at = 0; at < code.size(); at += 16) {
    const auto* const found = std::ranges::find(opcodes, header_at<std::uint16_t>(code, at) & 0x1ffU);
    if (found != opcodes.end()) ++counts.at(found - opcodes.begin());
  }
  return counts;
}

std::string ptx_of_module(std::string_view image, std::string_view cubin, int capability) {
  if (header_at<FatbinHeader>(image).magic == FatbinHeader::its_magic) {
    if (const std::vector<PackedPtx> found = ptx_in_fatbins(image, capability); !found.empty())
      return found[0].text();
  } else if (image.find(".version") != std::string_view::npos) {
    return std::string(image.substr(0, image.find('\0')));
  }
  std::string text(elf_section(cubin, ".nv_debug_ptx_txt"));
  std::ranges::replace(text, '\0', '\n');
  return text;
}

}  // namespace lockstep::ptx

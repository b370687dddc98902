#pragma once

#include <string_view>

/// Defines `std::string_view name()` with the bytes of a file, at global scope. `path` is a string literal.
#define LOCKSTEP_EMBED(name, path)                                                                        \
  asm(".pushsection .rodata\n.balign 16\nlockstep_" #name "_start: .incbin \"" path "\"\nlockstep_" #name \
      "_end:\n.popsection");                                                                              \
  extern "C" [[gnu::visibility("hidden")]] const char lockstep_##name##_start[], lockstep_##name##_end[]; \
  static std::string_view name() { return {lockstep_##name##_start, lockstep_##name##_end}; }

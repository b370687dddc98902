// The readers of text that Lockstep has of its own, for libFuzzer and for the seeded tests.
#pragma once

#include <string>
#include <vector>

namespace lockstep::test {

struct TextReader {
  const char* name;
  /// Reads the text and uses what it has read. It may throw `InputError`; anything else is a fault.
  void (*read)(const std::string& text);
  /// Texts that it accepts.
  std::vector<std::string> (*examples)();
};

const std::vector<TextReader>& text_readers();

}  // namespace lockstep::test

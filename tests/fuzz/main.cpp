// For libFuzzer. LOCKSTEP_FUZZ_READER names the reader, whose examples it writes into the current folder.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include <lockstep/core/error.hpp>
#include <lockstep/tests/fuzz/readers.hpp>

namespace {

const lockstep::test::TextReader* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("LOCKSTEP_FUZZ_READER");
  for (const auto& reader : lockstep::test::text_readers()) {
    if (name != nullptr && std::string_view(name) == reader.name) chosen = &reader;
  }
  if (chosen == nullptr) throw lockstep::InputError("LOCKSTEP_FUZZ_READER names no reader; use scripts/fuzz");
  int count = 0;
  for (const std::string& text : chosen->examples())
    std::ofstream("example-" + std::to_string(++count)) << text;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen->read({data, data + size});
  } catch (const lockstep::InputError&) {
    return 0;
  }
  return 0;
}

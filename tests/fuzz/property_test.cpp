// Each reader accepts its examples, and either accepts or refuses seeded changes to them.
#include <array>
#include <random>

#include <gtest/gtest.h>

#include <lockstep/core/error.hpp>
#include <lockstep/tests/fuzz/readers.hpp>

namespace lockstep::test {
namespace {

/// Half of the changes put an extreme number in place of another, which gets past the parser.
std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array numbers{"0",          "-1",  "1e308", "-1e308", "1e-320", "9223372036854775807",
                               "2147483648", "nan", "0.5"};
  constexpr std::string_view marks = "[]{}\"'.,=:\\#\n\r -e\xff";
  for (auto changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
    const std::size_t at = random() % text.size();
    const std::size_t digit = text.find_first_of("0123456789", at);
    const auto choice = random() % 6;
    if (choice < 3 && digit != std::string::npos) {
      const std::size_t first = text.find_last_not_of("0123456789.", digit) + 1;
      text.replace(first, text.find_first_not_of("0123456789.e+-", digit) - first,
                   numbers.at(random() % numbers.size()));
    } else if (choice == 3) {
      text.erase(at, 1 + random() % 20);
    } else if (choice == 4) {
      text.insert(at, text.substr(random() % text.size(), random() % 40));
    } else {
      text.insert(at, 1, marks[random() % marks.size()]);
    }
  }
  return text;
}

TEST(Readers, AcceptOrRefuseEveryChangeToTheirExamples) {
  constexpr int trials = 1000;
  for (const TextReader& reader : text_readers()) {
    SCOPED_TRACE(reader.name);
    const std::vector<std::string> examples = reader.examples();
    for (const std::string& text : examples) EXPECT_NO_THROW(reader.read(text)) << text;
    std::mt19937 random(15);
    int refused = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const std::string text = mutated(examples[trial % examples.size()], random);
      try {
        reader.read(text);
      } catch (const InputError&) {
        ++refused;
      } catch (const std::exception& error) {
        FAIL() << error.what() << " for:\n" << text;
      }
    }
    EXPECT_GT(refused, trials / 50);
    EXPECT_LT(refused, trials - trials / 50);
  }
}

}  // namespace
}  // namespace lockstep::test

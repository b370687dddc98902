// Text as users type and save it, and input that is too large or too deep.
#include <fmt/format.h>

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/io/axes.hpp>
#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

Words values_of(const std::string& axis) {
  Words values;
  for (const AxisPoint& point : points_of({"key=" + axis})) values.push_back(point.settings.at(0).second);
  return values;
}

class InputLimits : public FilesTest {
 protected:
  void expect_refused(const Words& words, const char* complaint, const Words& settings = {}) {
    EXPECT_TRUE(exits(cli::bad_input, words, settings));
    EXPECT_TRUE(contains(err, complaint));
    EXPECT_LT(err.size(), 500U);
  }
};

TEST_F(InputLimits, AxisKeepsTheSpacesWithinAValue) {
  EXPECT_EQ(values_of(" 1, 2 ,3 "), (Words{"1", "2", "3"}));
  EXPECT_EQ(values_of("[1, 2], [ 3 4 ], {l = 1}"), (Words{"[1,2]", "[3 4]", "{l=1}"}));
  EXPECT_EQ(values_of(R"(my run.h5,bob's [old.h5,"a, \"b")"),
            (Words{"my run.h5", "bob's [old.h5", R"("a, \"b")"}));
  expect_refused({"verify", "case.toml", "--axis", "initial.0.width=1 2 3"},
                 "initial.0.width = \"1 2 3\" must be a finite number");
  ASSERT_TRUE(exits(cli::success, resume("my run.h5", {})));
  EXPECT_TRUE(exits(cli::success,
                    {"sweep", "case.toml", "--axis", "initial_state=my run.h5", "--out", "runs"},
                    {"initial=[]"}));
}

TEST_F(InputLimits, NumberNeedsNoZeroAtItsPoint) {
  CaseFile file(small_case, "case");
  for (const auto& [typed, read] : {std::pair{".3", "0.3"},
                                    {"-.25", "-0.25"},
                                    {"5.", "5"},
                                    {"1.e-3", "0.001"},
                                    {"[.5, 1.]", "[0.5, 1]"},
                                    {"run1.h5", "\"run1.h5\""},
                                    {"\".3\"", "\".3\""}}) {
    file.set(std::string("key=") + typed);
    EXPECT_EQ(file.entries().at("key").text, read);
  }
}

TEST_F(InputLimits, RowsAreReadAsWindowsSavesThem) {
  write_text("rows.txt",
             "\xef\xbb\xbf"
             "case/cpu \r\n\r\ncase/cpu-fused\r\n");
  ASSERT_TRUE(exits(cli::success,
                    {"bench", "case.toml", "--rows", "rows.txt", "--seconds", "0", "--out", "out.json"}));
  EXPECT_EQ(parse_results(read_text("out.json"), "out.json").rows.size(), 2U);
  write_text("rows.txt", std::string_view("\xff\xfe"
                                          "c\0",
                                          4));
  expect_refused({"bench", "case.toml", "--rows", "rows.txt"}, "rows.txt is UTF-16");
}

TEST_F(InputLimits, DeepInputIsRefused) {
  const char* too_deep = "nested deeper than the limit of 32 levels";
  const std::string key = repeated("a.", 20'000) + "a";
  for (const std::string& text : {key + " = 1", "[" + key + "]", repeated("\"=\" . ", 20'000) + "a = 1",
                                  "x = '''\"'''\n" + key + " = 1", "a = " + repeated("[", 100'000)}) {
    write_text("deep.toml", text);
    expect_refused({"verify", "deep.toml"}, too_deep);
  }
  for (const std::string& setting : {key + "=1", "a={" + key + "=1}"})
    expect_refused({"verify", "case.toml"}, too_deep, {setting});
  write_text("long.toml", "[" + repeated("a", 2000) + "]");
  expect_refused({"verify", "long.toml"}, "longer than the limit of 1,000 bytes");

  std::filesystem::create_directory("runs");
  for (const char* file : {"deep.json", "runs/index.json", "runs/graph_run.json"})
    write_text(file, R"({"context": )" + repeated("[", 1'000'000) + repeated("]", 1'000'000) + "}");
  for (const Words& words :
       {Words{"compare", "deep.json", "deep.json"}, Words{"report", "deep.json", "--out", "page.html"},
        Words{"verify", "case.toml", "--hashes", "deep.json"}, Words{"profile", "--from", "runs"},
        Words{"verify", "case.toml", "--json", "deep.json"},
        Words{"analyze", "tail", "runs", "--mode", "1,1", "--from", "1", "--to", "2"}})
    expect_refused(words, too_deep);
}

TEST_F(InputLimits, DotsAndBracketsInTextAreNoNesting) {
  const std::string marks = repeated(".[", 100);
  EXPECT_EQ(CaseFile(fmt::format("# {0}\na = \"\\\"{0}\"\nb = '''{0}\n''''\nc = [{1}]", marks,
                                 repeated("1.5,", 100)),
                     "case")
                .entries()
                .at("c.99")
                .text,
            "1.5");
}

TEST_F(InputLimits, LargeFileIsRefusedWithoutBeingRead) {
  write_text("huge", "");
  std::filesystem::resize_file("huge", 2'000'000'000);
  for (const auto& [words, complaint] : {std::pair{Words{"verify", "huge"}, "huge is larger than 4 MB"},
                                         {Words{"verify", "/dev/zero"}, "/dev/zero is larger than 4 MB"},
                                         {Words{"compare", "huge", "huge"}, "huge is larger than 1 GB"}}) {
    Child child(words);
    EXPECT_EQ(child.end(), cli::bad_input);
    EXPECT_TRUE(contains(read_text("child.log"), complaint));
    EXPECT_LT(child.peak_kilobytes(), 500'000);
  }
}

TEST_F(InputLimits, TenThousandSourcesRunAndMoreAreRefused) {
  const std::string source = small_case.substr(small_case.find("[[source]]"));
  write_text("case.toml", small_case + repeated(source, 9'999));
  EXPECT_TRUE(exits(cli::success, resume("out.h5", {"time.steps=1"})));
  write_text("case.toml", small_case + repeated(source, 10'000));
  expect_refused(resume("other.h5", {}), "10,001 sources, and the limit is 10,000");
}

}  // namespace
}  // namespace lockstep::test

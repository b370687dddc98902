// What an output may replace.
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class Outputs : public FilesTest {
 protected:
  void SetUp() override {
    FilesTest::SetUp();
    fs::copy(LOCKSTEP_RELEASES "/c466309/files", ".", fs::copy_options::recursive);
  }

  static Words then(Words words, const std::string& last) {
    words.push_back(last);
    return words;
  }

  void expect_kept(const Words& words, const std::string& file, const char* complaint) {
    const std::string before = read_text(file);
    EXPECT_TRUE(exits(cli::bad_input, words)) << file;
    EXPECT_TRUE(contains(err, complaint));
    EXPECT_TRUE(read_text(file) == before) << file;
  }
};

TEST_F(Outputs, EachReplacesItsOwnKindAndNoOther) {
  const auto verify = [](const char* option) {
    return Words{"verify", "rk4", "--strategies", "cpu", option};
  };
  const auto compare = [](const char* option) {
    return Words{"compare", "bench.json", "bench.json", option};
  };
  const auto converge = [](const char* option) {
    return Words{"analyze", "convergence", "case.toml", "--strategy", "cpu-fused", option};
  };
  const std::vector<Words> commands{{"run", "wave.toml", "--strategy", "cpu", "--force", "--out"},
                                    {"export", "finished.h5", "--force", "--out"},
                                    {"bench", "rk4", "--strategies", "cpu", "--seconds", "0", "--out"},
                                    {"verify", "rk4", "--strategies", "cpu", "--record", "--hashes"},
                                    {"trace", "wave.toml", "--strategy", "cpu", "--out"},
                                    {"report", "bench.json", "--out"},
                                    verify("--json"),
                                    verify("--junit"),
                                    compare("--markdown"),
                                    compare("--csv"),
                                    converge("--csv"),
                                    converge("--plot")};
  write_text("package.json", R"({"name": "mine", "checks": []})");
  write_text("notes.md", "# Notes\n");
  write_text("table.txt", "a,b\n1,2\n");
  Words files{"case.toml", "package.json", "notes.md", "table.txt", "findings.json", "sweep/index.json"};
  const std::size_t foreign = files.size();
  for (const Words& command : commands) {
    files.push_back("output" + std::to_string(files.size()));
    if (command.back() != "--hashes") write_text(files.back(), "");  // as from mktemp
    for (const char* turn : {"new", "again"})
      ASSERT_TRUE(exits(cli::success, then(command, files.back()))) << turn;
  }
  for (std::size_t own = 0; own < commands.size(); ++own) {
    for (std::size_t other = 0; other < files.size(); ++other) {
      if (other != foreign + own)
        expect_kept(then(commands[own], files[other]), files[other], files[other].c_str());
    }
  }
  std::string rows = "wave/cpu-fused/grid.points:41/cold\n";
  const Registry registry;
  for (const StrategyKind& kind : registry.kinds()) rows += "wave/" + kind.name + "\n";
  write_text("rows.txt", rows);
  write_text(files.emplace_back("paths.txt"), "runs/a\ndata/raw/mine.csv\n");
  EXPECT_TRUE(exits(cli::success, then(compare("--inconclusive"), "rows.txt")));
  for (const std::string& file : files)
    expect_kept(then(compare("--inconclusive"), file), file, "a list of rows");
}

TEST_F(Outputs, SlipsOnTheCommandLineLoseNothing) {
  expect_kept({"verify", "--json", "wave.toml", "rk4"}, "wave.toml", "is not a result file of verify");
  fs::copy_file("bench.json", "new.json");
  expect_kept({"report", "--out", "bench.json", "new.json"}, "bench.json",
              "is a result file of bench or gate, not a report");
  EXPECT_TRUE(exits(cli::bad_input, {"verify", "rk4", "--json", "both", "--junit", "./both"}));
  EXPECT_TRUE(contains(err, "named for two outputs"));
}

TEST_F(Outputs, ForceDoesNotReplaceAnUnrelatedTable) {
  write_text("mine.csv", "name,mass\nsun,1\n");
  expect_kept({"export", "finished.h5", "--force", "--out", "mine.csv"}, "mine.csv",
              "is not a CSV file of export");
}

TEST_F(Outputs, AListOfRowsMayNameAuto) {
  write_text("rows.txt", "jacobi-small/auto\n");
  EXPECT_NO_THROW(require_kind("rows.txt", FileKind::row_names, false));
}

TEST_F(Outputs, InitialStateIsNeverReplacedUnderAnyName) {
  fs::create_symlink("finished.h5", "link.h5");
  fs::create_hard_link("finished.h5", "same.h5");
  const Words from_file{"--set", "initial=[]", "--set", "initial_state=finished.h5"};
  for (const char* name : {"finished.h5", "link.h5", "same.h5"}) {
    for (const char* how : {"--force", "--resume"}) {
      Words words{"run", "wave.toml", how, "--out", name};
      words.insert(words.end(), from_file.begin(), from_file.end());
      expect_kept(words, "finished.h5", "is also an input");
    }
  }
  const std::string point = "sweep/equation.a=0.1.h5";
  const std::string before = read_text(point);
  EXPECT_TRUE(exits(cli::check_failed, {"sweep", "wave.toml", "--axis", "equation.a=0.1", "--out", "sweep"},
                    {"initial=[]", "initial_state=" + point}));
  EXPECT_TRUE(read_text(point) == before);
}

TEST_F(Outputs, ForceReplacesADamagedRunFileButNoOtherHdf5File) {
  fs::resize_file("finished.h5", 1000);
  EXPECT_TRUE(exits(cli::success, {"run", "wave.toml", "--force", "--out", "finished.h5"}));
  Hdf5File("mine.h5", Hdf5File::Mode::create).close();
  Hdf5File("mine.h5", Hdf5File::Mode::update).set_attribute("format_version", "2.1");
  write_text("matlab.h5", std::string(512, 'm') + read_text("mine.h5"));
  write_text("cut.nc", read_text("mine.h5").substr(0, 100));
  for (const char* file : {"mine.h5", "matlab.h5", "cut.nc"})
    expect_kept({"run", "wave.toml", "--force", "--out", file}, file, "is not a run file");
}

TEST_F(Outputs, FileWithTheNameOfAScratchFileOrAJournalIsNotLost) {
  for (const std::string name : {"out.h5.partial", "out.h5.partial-state"}) {
    fs::copy_file("finished.h5", name);
    expect_kept(
        {"run", "wave.toml", "--out", "out.h5", "--set", "initial=[]", "--set", "initial_state=" + name},
        name, "is also an input");
  }
  expect_kept({"export", "out.h5.partial", "--out", "out.h5"}, "out.h5.partial", "is also an input");
  write_text("finished.h5.journal", "notes\n");
  for (const char* how : {"--force", "--resume"})
    expect_kept({"run", "wave.toml", how, "--out", "finished.h5", "--set", "output.snapshot_every=20"},
                "finished.h5.journal", "is not the journal");
}

TEST_F(Outputs, PipeOfAnotherProcessIsWritten) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const Descriptor from(ends[0]);
  {
    const Descriptor to(ends[1]);
    const std::string name = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(to.get());
    ASSERT_EQ(Child({"verify", "rk4", "--strategies", "cpu", "--json", name}).end(), cli::success);
  }
  std::string text(30, ' ');
  read_some(from, "the pipe", text);
  EXPECT_TRUE(contains(text, "format_version"));
}

TEST_F(Outputs, LinkAndPermissionsStay) {
  fs::create_symlink("page.html", "latest.html");
  ASSERT_TRUE(exits(cli::success, {"report", "bench.json", "--out", "latest.html"}));
  fs::permissions("page.html", fs::perms::owner_read | fs::perms::owner_write);
  ASSERT_TRUE(exits(cli::success, {"report", "findings.json", "--out", "latest.html"}));
  EXPECT_TRUE(fs::is_symlink("latest.html"));
  EXPECT_TRUE(contains(read_text("page.html"), "Timelines"));
  EXPECT_EQ(fs::status("page.html").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Outputs, FailedWriteKeepsTheOldFile) {
  ASSERT_TRUE(exits(cli::success, {"report", "findings.json", "--out", "page.html"}));
  const std::string before = read_text("page.html");
  for (std::int64_t call = 1; call <= 5; ++call) {  // the lock takes two, and the file three
    SystemFaults{call}.apply();
    EXPECT_TRUE(exits(cli::bad_environment, {"report", "bench.json", "--out", "page.html"}));
    EXPECT_TRUE(contains(err, "cannot write page.html: No space left"));
    EXPECT_EQ(read_text("page.html"), before);
    EXPECT_EQ(files_named("page.html"), std::set<std::string>{"page.html"});
  }
}

TEST_F(Outputs, StandardOutputIsWrittenInOrderEvenIfItIsAFile) {
  ASSERT_TRUE(exits(cli::success, {"export", "finished.h5"}));
  EXPECT_EQ(Child({"export", "finished.h5", "--out", "/dev/stdout"}).end(), cli::success);
  EXPECT_EQ(read_text("child.log"), out);
  EXPECT_EQ(Child({"verify", "rk4", "--strategies", "cpu", "--json", "/dev/stdout"}).end(), cli::success);
  EXPECT_TRUE(contains(read_text("child.log"), "skipped\n{\n  \"format_version\": 1"));
  EXPECT_TRUE(exits(cli::success, {"export", "finished.h5", "--out", "/dev/null"}));
  EXPECT_TRUE(exits(cli::bad_environment, {"export", "finished.h5", "--out", "/dev/full"}));
  EXPECT_TRUE(contains(err, "No space left"));
}

TEST_F(Outputs, Latin1NameGivesValidUtf8) {
  write_text("caf\xe9.toml", built_in_catalog().find("rk4")->text);
  ASSERT_TRUE(
      exits(cli::success, {"verify", "caf\xe9.toml", "--strategies", "cpu", "--junit", "checks.xml"}));
  EXPECT_TRUE(contains(read_text("checks.xml"), "classname=\"caf\uFFFD\""));
  fs::copy_file("finished.h5", "caf\xe9.h5");
  for (const char* steps : {"time.steps=3", "time.steps=5"})
    EXPECT_TRUE(exits(cli::success, {"run", "wave.toml", "--resume", "--out", "next.h5"},
                      {"initial=[]", "initial_state=caf\xe9.h5", steps}));
}

}  // namespace
}  // namespace lockstep::test

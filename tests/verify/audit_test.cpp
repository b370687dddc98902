// Faults in plans of Lockstep's kernels, which are found with or without a GPU.
#include <lockstep/tests/verify/audit_fixture.hpp>
#include <lockstep/verify/audit.hpp>

namespace lockstep::test {
namespace {

using Audits = AuditTest;

TEST_F(Audits, AReadThatIsNotDeclaredFailsEvenIfTheRaceDoesNotFire) {
  for (const bool reader_first : {false, true}) {
    define([=](const TwoArrays& c) {
      std::vector ops{c.mix(), c.op("slow", Mix{c.z.data()}, {}, {c.z.range()}),
                      c.op("add", Mix{c.z.data(), c.x.data()}, {}, {c.z.range()})};
      if (reader_first) std::ranges::reverse(ops);
      return c.solver(ops);
    });
    EXPECT_TRUE(verifies(cli::check_failed));
    EXPECT_TRUE(
        prints("operation 'add' reads 'x', which 'mix' writes, and does not declare it, so the two race"));
    EXPECT_FALSE(contains(out, "identical"));

    ASSERT_TRUE(runs(cli::success, "auto"));
    EXPECT_TRUE(contains(err, "warning: operation 'add' reads 'x'"));
    EXPECT_TRUE(contains(err, " with " + plain() + " on "));
    if (on_gpu()) {
      EXPECT_TRUE(runs(cli::check_failed, "graph"));
    }
  }
}

TEST_F(Audits, AReadThatOtherEdgesOrderPasses) {
  define([](const TwoArrays& c) {
    return c.solver({c.mix(), c.op("feed", Mix{c.z.data(), c.x.data()}, {c.x.range()}, {c.z.range()}),
                     c.op("add", Mix{c.z.data(), c.x.data()}, {}, {c.z.range()})});
  });
  EXPECT_TRUE(verifies(cli::success));
}

TEST_F(Audits, IndicesThatABarrierOrdersAreNotPoisoned) {
  define([](const TwoArrays& c) {
    const Array<double> where(c.place, c.n);
    return c.solver(
        {c.op("choose", Mix{where.data(), nullptr, nullptr, 0, 3}, {}, {where.range()}),
         c.mix(),
         {"barrier", Barrier{}},
         c.op("look up", LookUp{c.z.data(), c.x.data(), where.data()}, {c.x.range()}, {c.z.range()})});
  });
  EXPECT_TRUE(verifies(cli::success));
  EXPECT_TRUE(runs(cli::success, plain()));
}

TEST_F(Audits, AStructThatIsReadAndNotDeclaredFails) {
  define([](const TwoArrays& c) {
    const Array<Drive> drive(c.place, std::vector{Drive{2, 3}});
    return c.solver({{"set", point_kernel(SetDrive{drive.data()}, 1), {}, {drive.range()}},
                     c.op("use", UseDrive{c.x.data(), drive.data()}, {}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("operation 'use' reads a buffer of 16 bytes at .*, which 'set' writes"));
  EXPECT_TRUE(contains(out, "UNDECLARED READ"));
}

TEST_F(Audits, AWorkspaceInNoRangeIsAFaultOnlyIfItIsShared) {
  for (const bool is_shared : {false, true}) {
    define([=](const TwoArrays& c) {
      const Array<double> one(c.place, c.n);
      const Array<double> other = is_shared ? one : Array<double>(c.place, c.n);
      return c.solver({c.op("save", Mix{one.data(), c.x.data(), nullptr, 0}, {}, {c.x.range()}),
                       c.op("load", Mix{c.x.data(), one.data()}, {}, {c.x.range()}),
                       c.op("save", Mix{other.data(), c.z.data(), nullptr, 0}, {}, {c.z.range()}),
                       c.op("load", Mix{c.z.data(), other.data()}, {}, {c.z.range()})});
    });
    EXPECT_TRUE(verifies(is_shared ? cli::check_failed : cli::success));
  }
  EXPECT_TRUE(prints("operation 'save #2' wrote byte [0-9]+ of .*, which it does not name"));
  EXPECT_TRUE(contains(out, "STRAY WRITE"));
}

TEST_F(Audits, AnUnorderedReadOfAnotherOperationsWorkspaceIsNamed) {
  define([](const TwoArrays& c) {
    const Array<double> hidden(c.place, std::vector<double>(c.n, 3));
    return c.solver({c.op("save", Mix{hidden.data(), c.x.data(), nullptr, 0}, {}, {c.x.range()}),
                     c.op("peek", Mix{c.z.data(), hidden.data()}, {}, {c.z.range()})});
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("operation 'peek' reads .*, which 'save' writes"));
}

TEST_F(Audits, RunTakesNoStepBeyondTheEndOfItsCase) {
  define([](const TwoArrays& c) {
    const auto steps = std::make_shared<int>();
    const auto count = [steps] { EXPECT_LE(++*steps, 1); };
    return c.solver({c.mix(), {"count", Call({[count](CUstream_st*) { count(); }, count, false})}});
  });
  EXPECT_TRUE(runs(cli::success, plain(), 1));
}

TEST_F(Audits, OperationsOfOneNameAreNumbered) {
  define([](const TwoArrays& c) {
    return c.solver({c.mix(), c.op("mix", Mix{c.z.data(), c.x.data()}, {}, {c.z.range()})});
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(contains(out, "operation 'mix #2' reads 'x', which 'mix #1' writes"));
}

TEST_F(Audits, ATableThatNoRangeNamesLivesAsLongAsTheRun) {
  define([](const TwoArrays& c) {
    const Array<double> table(c.place, std::vector<double>(c.n, 8));
    return c.solver({c.op("use", Mix{c.x.data(), table.data(), nullptr, 0, 1}, {}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::success));
  ASSERT_TRUE(runs(cli::success, "auto"));
  EXPECT_EQ(read_all("out.h5", "/state/x"), std::vector<double>(512, 3));
}

TEST_F(Audits, ScratchThatIsReadAndNeverWrittenFails) {
  const std::vector<std::function<Op(const TwoArrays&)>> readers{
      [](const TwoArrays& c) {
        const Array<int> scratch(c.place, c.n);
        return c.op("reader", AddWhole{c.z.data(), scratch.data()}, {scratch.range()}, {c.z.range()});
      },
      [](const TwoArrays& c) {
        const Array<int> scratch(c.place, c.n);
        return c.op("reader", AddIfLarge{c.z.data(), scratch.data()}, {scratch.range()}, {c.z.range()});
      },
      [](const TwoArrays& c) {
        const Array<double> scratch(c.place, c.n);
        return c.op("reader", KeepLarger{c.z.data(), scratch.data()}, {scratch.range()}, {c.z.range()});
      },
      [](const TwoArrays& c) {
        const Array<double> scratch(c.place, c.n);
        return c.op("reader", Mix{c.z.data(), scratch.data()}, {scratch.range()}, {c.z.range()});
      }};
  for (const auto& reader : readers) {
    define([=](const TwoArrays& c) { return c.solver({c.mix(), reader(c)}); });
    EXPECT_TRUE(verifies(cli::check_failed));
    EXPECT_TRUE(prints("operation 'reader' reads a buffer of .* before anything has written it"));
    EXPECT_TRUE(contains(out, "UNWRITTEN READ"));
    EXPECT_TRUE(runs(cli::check_failed, plain()));
    EXPECT_FALSE(std::filesystem::exists("out.h5"));
  }
}

TEST_F(Audits, AnArrayThatCarriesOverIsResetAndSavedWithAWarning) {
  define([](const TwoArrays& c) {
    const Array<double> clock(c.place, std::vector<double>(c.n));
    return c.solver({c.op("tick", Mix{clock.data(), nullptr, nullptr, 1, 1}, {}, {clock.range()}),
                     c.op("drive", Mix{c.x.data(), clock.data()}, {clock.range()}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::success));
  EXPECT_TRUE(
      contains(out, "which 'tick' writes, carries values from step to step, but is not in the state"));
  EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
  ASSERT_TRUE(runs(cli::success, plain(), 64));
  const std::string unbroken = stored_hash();
  ASSERT_TRUE(runs(cli::success, "auto", 31));
  ASSERT_TRUE(runs(cli::success, "auto", 64, "--resume"));
  EXPECT_EQ(stored_hash(), unbroken);
}

TEST_F(Audits, AStepThatChangesNothingIsNoPass) {
  define([](const TwoArrays& c) {
    return c.solver({c.op("idle", Mix{c.x.data(), nullptr, nullptr, 1, 0}, {}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(prints("the step changed nothing in 10 steps, so nothing was checked"));
  EXPECT_TRUE(contains(out, "NO CHANGE"));
  EXPECT_TRUE(exits(cli::check_failed, {"bench", "--seconds", "0"}));
  EXPECT_FALSE(contains(out, "Advice"));

  write_text(
      "rest.toml",
      small_case.substr(0, small_case.find("[[initial]]")) +
          "[[initial]]\nl = 1\nm = 1\ncenter = 1.0\nwidth = 2.0\namplitude = 0.0\ndirection = \"ingoing\"\n");
  EXPECT_TRUE(exits(cli::check_failed, {"bench", "rest.toml", "--seconds", "0"}));
  EXPECT_TRUE(contains(out, "the step changed nothing"));
}

TEST_F(Audits, AStateThatComesRoundAgainHasChanged) {
  define([](const TwoArrays& c) {
    return c.solver({c.op("negate", Mix{c.x.data(), nullptr, nullptr, -1, 0}, {}, {c.x.range()})});
  });
  EXPECT_TRUE(verifies(cli::success));
}

TEST_F(Audits, ACarriedArrayIsAWarning) {
  define([](const TwoArrays& c) {
    const Array<double> carried(c.place, std::vector<double>(c.n, 3));
    return c.solver({c.op("carry", Mix{carried.data()}, {}, {carried.range()}),
                     c.op("use", Mix{c.x.data(), carried.data()}, {carried.range()}, {c.x.range()})});
  });
  ASSERT_TRUE(exits(cli::success, {"verify", "--strategies", "cpu", "--json", "out.json"}));
  EXPECT_TRUE(contains(read_text("out.json"), R"("verdict": "warning")"));
}

TEST_F(Audits, EveryBuiltInWorkloadPasses) {
  const Registry registry;
  const Catalog& catalog = built_in_catalog();
  for (const BuiltInCase& one : catalog.cases) {
    const NamedCase subject = catalog.load(one.name);
    const Place place = on_gpu() ? Place::device : Place::host;
    if (refusal(plain_kind(registry, place), *subject.workload)) continue;
    const Audit audit = audit_case(registry, subject, {place});
    EXPECT_GE(audit.checks.size(), 3U) << one.name;
    for (const Check& check : audit.checks)
      EXPECT_EQ(word_of(check.verdict), "passed") << one.name << ": " << check.detail;
  }
}

TEST_F(Audits, ReportsAreWrittenWhenTheCommandEndsEarly) {
  define([](const TwoArrays&) -> Solver { throw InputError("no mesh"); });
  EXPECT_TRUE(exits(cli::bad_input, {"verify", "--json", "out.json", "--junit", "out.xml"}));
  for (const char* file : {"out.json", "out.xml"}) EXPECT_TRUE(contains(read_text(file), "no mesh"));
  EXPECT_TRUE(contains(read_text("out.json"), "\"passed\": false"));
  EXPECT_TRUE(contains(read_text("out.xml"), "<failure"));
  EXPECT_TRUE(contains(read_text("out.json"), R"("verdict": "ENDED EARLY")"));
}

TEST_F(Audits, WhatNeverRanIsNoPass) {
  const bool has_gpu = exits(cli::success, {"list", "--require-gpu"});
  const int status = has_gpu ? cli::success : cli::bad_environment;
  EXPECT_TRUE(exits(status, {"verify", "rk4", "--strategies", "graph", "--json", "out.json"}));
  EXPECT_EQ(bool{contains(read_text("out.json"), "\"passed\": true")}, has_gpu);
  if (!has_gpu) {
    EXPECT_TRUE(exits(status, {"verify", "sector-svd"}));
  }
  EXPECT_TRUE(exits(cli::bad_input, {"verify", "rk4", "--strategies", "cpu-fused"}));
  EXPECT_TRUE(contains(err, "strategy 'cpu-fused' has not run"));

  ASSERT_TRUE(
      exits(cli::success, {"bench", "rk4", "--strategies", "cpu", "--seconds", "0", "--out", "old.json"}));
  const std::string good = read_text("old.json");
  EXPECT_TRUE(
      exits(status, {"bench", "rk4", "--strategies", "graph", "--seconds", "0", "--out", "old.json"}));
  EXPECT_EQ(read_text("old.json") == good, !has_gpu);
}

}  // namespace
}  // namespace lockstep::test

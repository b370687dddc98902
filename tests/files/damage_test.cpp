// Damage to a run file gives the right result or an error that names the file, and never anything else.
#include <random>

#include <fmt/format.h>
#include <hdf5.h>

#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

void flip_bit(const std::string& file, std::size_t byte, unsigned bit) {
  std::string bytes = read_text(file);
  bytes.at(byte) = static_cast<char>(bytes.at(byte) ^ (1U << bit));
  write_text(file, bytes);
}

template <class Values>
std::size_t offset_of(const std::string& file, const Values& values) {
  const std::span bytes = std::as_bytes(std::span(values));
  return read_text(file).find({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

class Damage : public FilesTest {
 protected:
  /// Flips bits in these files, one at a time. Returns how many flips --resume refused.
  int flip_bits(const Words& files, int flips) {
    std::map<std::string, std::string> originals;
    for (const std::string& file : files_named("out.h5")) originals[file] = read_text(file);
    std::vector<std::string> expected;
    for (const Words& words : readers) {
      EXPECT_TRUE(exits(cli::success, words));
      expected.push_back(out + err);
    }
    EXPECT_TRUE(exits(cli::success, resume("out.h5", longer)));
    const Words whole = contents("out.h5");

    std::mt19937_64 random(200);
    int refused = 0;
    for (int flip = 0; flip < flips && !HasFailure(); ++flip) {
      for (const auto& [file, bytes] : originals) write_text(file, bytes);
      const std::string& file = files[flip % files.size()];
      const std::size_t byte = random() % originals[file].size();
      SCOPED_TRACE(fmt::format("byte {} of {}", byte, file));
      flip_bit(file, byte, random() % 8);
      const std::string damaged = read_text(file);
      for (std::size_t i = 0; i < readers.size(); ++i) {
        if (exits(cli::bad_input, readers[i])) {
          EXPECT_TRUE(contains(err, "out.h5"));
        } else {
          EXPECT_EQ(out + err, expected[i]);
        }
      }
      if (exits(cli::bad_input, resume("out.h5", longer))) {
        ++refused;
        EXPECT_TRUE(contains(err, "damaged"));
        EXPECT_TRUE(read_text(file) == damaged);
      } else {
        EXPECT_EQ(contents("out.h5"), whole) << err;
      }
    }
    return refused;
  }

  static Words with(Words settings, const Words& more) {
    settings.insert(settings.end(), more.begin(), more.end());
    return settings;
  }

  /// A ringdown that can be fitted.
  const Words ringing{"equation.l_max=1", "source=[]",    "grid.r_star_min=-40", "grid.r_star_max=40",
                      "grid.points=161",  "time.dt=0.25", "output.probes=[5]",   "output.snapshot_every=100",
                      "time.steps=240"};
  const Words longer = with(ringing, {"time.steps=262"});
  const std::vector<Words> readers{
      {"export", "out.h5"},
      {"analyze", "ringdown", "out.h5", "--mode", "1,1", "--from", "25", "--to", "50", "--terms", "4"}};
};

TEST_F(Damage, TwoHundredFlippedBitsGiveTheRightResultOrAnError) {
  ASSERT_TRUE(exits(cli::success, resume("out.h5", ringing)));
  EXPECT_GT(flip_bits({"out.h5"}, 200), 150) << "most of a file is in use";
}

TEST_F(Damage, FlippedBitsInAJournalGiveTheRightResultOrAnError) {
  leave_journal("out.h5", with(ringing, {"output.checkpoint_every=80", "time.steps=400"}), 240);
  EXPECT_GT(flip_bits({"out.h5.journal", "out.h5.journal-state"}, 40), 20);
}

TEST_F(Damage, EveryFlipInTheHeapOfTheTextIsSafe) {
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {})));
  const std::string original = read_text("out.h5");
  const std::string text = StoredRun("out.h5").checkpoint().text_attribute("case");
  const std::size_t heap = original.find("GCOL");
  int refused = 0;
  for (std::size_t byte = heap; byte < original.find("steps_done strategy", heap) + 150; ++byte) {
    write_text("out.h5", original);
    flip_bit("out.h5", byte, byte / 8 % 8);
    try {
      EXPECT_EQ(StoredRun("out.h5").checkpoint().text_attribute("case"), text);
    } catch (const InputError& error) {
      EXPECT_TRUE(contains(error.what(), "damaged"));
      ++refused;
    }
  }
  EXPECT_GT(refused, text.size());
}

TEST_F(Damage, FlipInAProbeOrInTheStepIsNamed) {
  ASSERT_TRUE(exits(cli::success, resume("probe.h5", ringing)));
  for (const char* file : {"step.h5", "edited.h5"}) fs::copy_file("probe.h5", file);
  flip_bit("probe.h5",
           offset_of("probe.h5",
                     Hdf5File("probe.h5", Hdf5File::Mode::read).read("/probes/u", {9, 0, 3}, {2, 1, 1})),
           0);
  const std::string bytes = read_text("step.h5");
  flip_bit(
      "step.h5",
      bytes.find(std::string_view("\xf0\0\0\0\0\0\0\0", 8), bytes.find(std::string_view("steps_done\0", 11))),
      0);
  Hdf5File("edited.h5", Hdf5File::Mode::update).set_attribute("steps_done", std::int64_t{241});
  for (const auto& [file, part] : {std::pair{"probe.h5", "probe.h5 (/probes/u): it is damaged"},
                                   {"step.h5", "it is damaged"},
                                   {"edited.h5", "edited.h5 is damaged: its root attributes"}}) {
    for (const Words& words :
         {Words{"export", file}, resume(file, longer),
          Words{"analyze", "ringdown", file, "--mode", "1,1", "--from", "25", "--to", "50"}}) {
      EXPECT_TRUE(exits(cli::bad_input, words));
      EXPECT_TRUE(contains(err, part));
    }
  }
}

TEST_F(Damage, AChunkOfProbesThatHasBecomeZerosIsNamed) {
  ASSERT_TRUE(exits(cli::success, resume("out.h5", ringing)));
  const hid_t file = H5Fopen("out.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t probes = H5Dopen2(file, "/probes/u", H5P_DEFAULT);
  const hid_t space = H5Dget_space(probes);
  unsigned filters = 0;
  haddr_t address = 0;
  hsize_t size = 0;
  ASSERT_GE(H5Dget_chunk_info(probes, space, 0, nullptr, &filters, &address, &size), 0);
  H5Sclose(space);
  H5Dclose(probes);
  H5Fclose(file);
  write_text("out.h5", read_text("out.h5").replace(address, size, size, '\0'));
  for (const Words& words : {Words{"export", "out.h5"}, resume("out.h5", longer)}) {
    EXPECT_TRUE(exits(cli::bad_input, words));
    EXPECT_TRUE(contains(err, "out.h5 (/probes/u): it is damaged"));
  }
}

TEST_F(Damage, SweepSetsADamagedPointAsideAndRunsItAgain) {
  const Words sweep{"sweep", "case.toml", "--axis",     "equation.a=0.1,0.2,0.3",
                    "--out", "runs",      "--strategy", "cpu"};
  ASSERT_TRUE(exits(cli::success, sweep));
  const std::string flipped = "runs/equation.a=0.1.h5";
  const std::string edited = "runs/equation.a=0.2.h5";
  const std::vector<Words> before{contents(flipped), contents(edited)};
  flip_bit(flipped,
           offset_of(flipped, Hdf5File(flipped, Hdf5File::Mode::read).read("/state", {0, 3, 7}, {1, 1, 2})),
           3);
  Hdf5File(edited, Hdf5File::Mode::update).write("/state", {0, 3, 7}, {1, 1, 1}, std::vector{1.0, 2.0});
  ASSERT_TRUE(exits(cli::success, sweep));
  EXPECT_TRUE(contains(out, "2 points run, 1 finished before"));
  EXPECT_EQ((std::vector{contents(flipped), contents(edited)}), before);
  for (const std::string& file : {flipped, edited}) EXPECT_TRUE(fs::exists(file + ".old1"));
}

TEST_F(Damage, FitOfAnExtremeOrBrokenWaveformIsAFitOrAReason) {
  ASSERT_TRUE(exits(cli::success, resume("out.h5", ringing)));
  ASSERT_TRUE(exits(cli::success, readers[1]));
  const std::string frequency = out.substr(out.find('\n') + 1, 7);
  for (const char* amplitude :
       {"initial.0.amplitude=1e160", "initial.0.amplitude=1e-160", "initial.0.amplitude=1e-300"}) {
    fs::remove("out.h5");
    ASSERT_TRUE(exits(cli::success, resume("out.h5", ringing), {amplitude}));
    ASSERT_TRUE(exits(cli::success, readers[1])) << amplitude;
    EXPECT_TRUE(contains(out, "\n" + frequency));
  }

  Hdf5File("out.h5", Hdf5File::Mode::update)
      .write("/probes/u", {150, 0, 3}, {1, 1, 1}, std::vector{std::nan(""), 0.0});
  for (const char* fit : {"ringdown", "tail"}) {
    EXPECT_TRUE(
        exits(cli::check_failed, {"analyze", fit, "out.h5", "--mode", "1,1", "--from", "25", "--to", "50"}));
    EXPECT_TRUE(contains(err, "is not finite at r* = 5 and t = 37.5"));
  }

  // An unstable run grows by hundreds of orders of magnitude within the window.
  fs::remove("out.h5");
  ASSERT_TRUE(
      exits(cli::success, resume("out.h5", ringing), {"grid.points=401", "time.dt=0.4", "time.steps=160"}));
  EXPECT_TRUE(exits(cli::check_failed, readers[1]));
}

TEST_F(Damage, InitialStateThatThisHdf5CannotReadHasItsCauseNamed) {
  // A filter that is registered only while the file is written stands in for h5py's lzf.
  constexpr H5Z_filter_t lzf = 32000;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS,
                            lzf,
                            1,
                            1,
                            "lzf",
                            nullptr,
                            nullptr,
                            [](unsigned /*flags*/, std::size_t /*count*/, const unsigned* /*values*/,
                               std::size_t bytes, std::size_t* /*room*/, void** /*data*/) { return bytes; }};
  ASSERT_GE(H5Zregister(&filter), 0);
  const std::array<hsize_t, 3> shape{2, 9, 41};
  const hid_t file = H5Fcreate("packed.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t space = H5Screate_simple(3, shape.data(), nullptr);
  H5Pset_chunk(creation, 3, shape.data());
  H5Pset_filter(creation, lzf, H5Z_FLAG_OPTIONAL, 0, nullptr);
  const hid_t dataset =
      H5Dcreate2(file, "state", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  for (const hid_t id : {dataset, space, creation, file}) H5Idec_ref(id);
  ASSERT_GE(H5Zunregister(lzf), 0);
  EXPECT_TRUE(exits(cli::bad_input, resume("out.h5", {"initial=[]", "initial_state=packed.h5"})));
  EXPECT_TRUE(contains(err, "it is compressed with \"lzf\""));

  // Byte 8 is the version of the file's first block.
  ASSERT_TRUE(exits(cli::success, resume("newer.h5", {})));
  flip_bit("newer.h5", 8, 5);
  EXPECT_TRUE(exits(cli::bad_input, resume("out.h5", {"initial=[]", "initial_state=newer.h5"})));
  EXPECT_TRUE(contains(err, "libver=\"latest\""));
}

}  // namespace
}  // namespace lockstep::test

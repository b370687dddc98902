// Run files that a user has added to, or compressed, as with h5py.
#include <hdf5.h>

#include <lockstep/io/attribute_checksum.hpp>
#include <lockstep/io/hdf5/parts.hpp>
#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

Hdf5Handle open_to_edit(const std::string& file) {
  return Hdf5Handle(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
}

void add_attribute(hid_t file, const char* name, hid_t type, const void* value) {
  const Hdf5Handle attribute(
      H5Acreate2(file, name, type, Hdf5Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  ASSERT_GE(H5Awrite(attribute, type, value), 0);
}

hobj_ref_t reference_to(hid_t file, const char* path) {
  hobj_ref_t reference = 0;
  EXPECT_GE(H5Rcreate(&reference, file, path, H5R_OBJECT, -1), 0) << path;
  return reference;
}

void compress_state(const std::string& name) {
  const Hdf5Handle file = open_to_edit(name);
  const Hdf5Handle old(H5Dopen2(file, "state", H5P_DEFAULT));
  const Hdf5Handle type(H5Dget_type(old));
  const Hdf5Handle space(H5Dget_space(old));
  std::vector<std::byte> values(H5Sget_simple_extent_npoints(space) * H5Tget_size(type));
  ASSERT_GE(H5Dread(old, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), 0);
  const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 3, std::array<hsize_t, 3>{1, 3, 20}.data());
  H5Pset_deflate(creation, 4);
  H5Ldelete(file, "state", H5P_DEFAULT);
  const Hdf5Handle packed(H5Dcreate2(file, "state", type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  ASSERT_GE(H5Dwrite(packed, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), 0);
}

class Edits : public FilesTest {};

TEST_F(Edits, DatasetAndAttributeSurviveAResume) {
  for (const char* probes : {"output.probes=[]", "output.probes=[1]"}) {
    fs::remove("out.h5");
    ASSERT_TRUE(exits(cli::success, resume("out.h5", {probes, "time.steps=3"})));
    {
      Hdf5File file("out.h5", Hdf5File::Mode::update);
      file.set_attribute("note", "mine");
      file.create({"/probes/fit", Hdf5File::Element::real, {2}});
      file.write("/probes/fit", {0}, {2}, std::vector{1.0, 2.0});
    }
    ASSERT_TRUE(exits(cli::success, resume("out.h5", {probes, "output.checkpoint_every=2"})));
    EXPECT_EQ(Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("note"), "mine");
    EXPECT_EQ(read_all("out.h5", "/probes/fit"), (std::vector{1.0, 2.0}));
    Hdf5File("out.h5", Hdf5File::Mode::update).set_attribute("note", "changed");
    EXPECT_EQ(steps_done("out.h5"), 20);
  }
}

TEST_F(Edits, LinksAndReferencesLeadToTheSameObjectsAfterAResume) {
  /// As in the attributes of a dimension scale.
  struct Record {
    int axis;
    hvl_t scales;
  };
  const Hdf5Handle record(H5Tcreate(H5T_COMPOUND, sizeof(Record)));
  H5Tinsert(record, "axis", offsetof(Record, axis), H5T_NATIVE_INT);
  H5Tinsert(record, "scales", offsetof(Record, scales), Hdf5Handle(H5Tvlen_create(H5T_STD_REF_OBJ)));
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {"time.steps=3"})));
  {
    const Hdf5Handle file = open_to_edit("out.h5");
    const Hdf5Handle group(H5Gcreate2(file, "mine", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Lcreate_hard(file, "/probes/u", group, "u", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_hard(file, "/mine", group, "itself", H5P_DEFAULT, H5P_DEFAULT);
    std::array<hobj_ref_t, 3> references{reference_to(file, "/probes/t"), reference_to(file, "/mine"), 0};
    const Hdf5Handle three(H5Screate_simple(1, std::array<hsize_t, 1>{3}.data(), nullptr));
    const Hdf5Handle list(
        H5Dcreate2(group, "list", H5T_STD_REF_OBJ, three, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    ASSERT_GE(H5Dwrite(list, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references.data()), 0);
    const Record value{7, {1, references.data()}};
    add_attribute(file, "record", record, &value);
    hdset_reg_ref_t region{};
    H5Sselect_elements(three, H5S_SELECT_SET, 1, std::array<hsize_t, 1>{2}.data());
    ASSERT_GE(H5Rcreate(&region, file, "/mine/list", H5R_DATASET_REGION, three), 0);
    add_attribute(file, "region", H5T_STD_REF_DSETREG, &region);
  }
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {})));

  const Hdf5Handle file = open_to_edit("out.h5");
  EXPECT_EQ(reference_to(file, "/mine/itself/u"), reference_to(file, "/probes/u"));
  std::array<hobj_ref_t, 3> references{};
  H5Dread(Hdf5Handle(H5Dopen2(file, "/mine/list", H5P_DEFAULT)), H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL,
          H5P_DEFAULT, references.data());
  EXPECT_EQ(references,
            (std::array<hobj_ref_t, 3>{reference_to(file, "/probes/t"), reference_to(file, "/mine"), 0}));
  Record value{};
  ASSERT_GE(H5Aread(Hdf5Handle(H5Aopen(file, "record", H5P_DEFAULT)), record, &value), 0);
  EXPECT_EQ(*static_cast<hobj_ref_t*>(value.scales.p), references[0]);
  H5free_memory(value.scales.p);
  hdset_reg_ref_t region{};
  ASSERT_GE(H5Aread(Hdf5Handle(H5Aopen(file, "region", H5P_DEFAULT)), H5T_STD_REF_DSETREG, &region), 0);
  EXPECT_EQ(H5Sget_select_npoints(Hdf5Handle(H5Rget_region(file, H5R_DATASET_REGION, &region))), 1);
  EXPECT_EQ(reference_to(Hdf5Handle(H5Rdereference2(file, H5P_DEFAULT, H5R_DATASET_REGION, &region)), "."),
            reference_to(file, "/mine/list"));
}

TEST_F(Edits, LargeAdditionIsNotWrittenAtEachCheckpoint) {
  constexpr std::size_t values = 500'000;
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {"output.probes=[]", "time.steps=1"})));
  {
    Hdf5File file("out.h5", Hdf5File::Mode::update);
    file.create({"/mine", Hdf5File::Element::real, {values}});
    file.write("/mine", {0}, {values}, std::vector(values, 1.0));
  }
  SystemFaults::reset();
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {"output.probes=[]", "output.checkpoint_every=1"})));
  EXPECT_LT(SystemFaults::current().bytes, 2 * values * sizeof(double));
}

TEST_F(Edits, ArrayAddedBesideTheStateIsNoDamage) {
  {
    Hdf5File file("out.h5", Hdf5File::Mode::create);
    file.set_attribute("format_version", run_file_format);
    for (const char* name : {"/state/v", "/state/u", "/state/added"}) {
      file.create({name, Hdf5File::Element::real, {1}});
      file.write(name, {0}, {1}, std::vector{2.0});
    }
    file.set_attribute("state_hash", hash_of(std::vector{2.0, 2.0}));
    write_attribute_checksum(file);
    file.close();
  }
  EXPECT_NO_THROW(StoredRun("out.h5").verify());
  Hdf5File("out.h5", Hdf5File::Mode::update).write("/state/u", {0}, {1}, std::vector{3.0});
  EXPECT_THROW(StoredRun("out.h5").verify(), InputError);
}

TEST_F(Edits, SweepChecksACompressedPoint) {
  const Words sweep{"sweep", "case.toml", "--axis",     "equation.a=0.1,0.2",
                    "--out", "runs",      "--strategy", "cpu"};
  ASSERT_TRUE(exits(cli::success, sweep));
  const std::string changed = "runs/equation.a=0.1.h5";
  Hdf5File(changed, Hdf5File::Mode::update).write("/state", {0, 3, 7}, {1, 1, 1}, std::vector{1.0, 2.0});
  compress_state(changed);
  compress_state("runs/equation.a=0.2.h5");
  write_text("runs/index.json", "");
  ASSERT_TRUE(exits(cli::success, sweep));
  EXPECT_TRUE(contains(out, "1 point run, 1 finished before"));
  EXPECT_TRUE(fs::exists(changed + ".old1"));
}

}  // namespace
}  // namespace lockstep::test

// The kernels of the examples and the built-in workloads, as they are compiled for several GPUs.
#include <lockstep/core/kernel_symbol.hpp>
#include <lockstep/ptx/code/fatbin.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/solver/built_in.hpp>
#include <lockstep/tests/ptx/compiled.hpp>
#include <lockstep/verify/code_reading.hpp>
#include <lockstep/verify/first_plan.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep::test {
namespace {

using KernelsBySymbol = std::map<std::string, std::shared_ptr<const ptx::Kernel>>;

KernelsBySymbol own_kernels(int capability) {
  KernelsBySymbol kernels;
  std::ifstream objects(LOCKSTEP_OWN_KERNELS);
  for (std::string path; std::getline(objects, path);) {
    const MappedFile object(path);
    for (const ptx::PackedPtx& packed :
         ptx::ptx_in_fatbins(ptx::elf_section(object.bytes(), ".nv_fatbin"), capability)) {
      const auto module = std::make_shared<const ptx::Module>(packed.text());
      for (const std::string& symbol : module->kernels()) kernels[symbol] = ptx::Kernel::read(module, symbol);
    }
  }
  return kernels;
}

class OwnKernels : public testing::TestWithParam<int> {};

TEST_P(OwnKernels, AreUnderstoodAndThePlansHaveKnownAccesses) {
  const KernelsBySymbol kernels = own_kernels(GetParam());
  EXPECT_GT(kernels.size(), 80U);
  const auto is_vague = [](const ptx::Site& site) {
    return site.is_optional && site.mode == ptx::Mode::write;
  };
  for (const auto& [symbol, kernel] : kernels) {
    EXPECT_EQ(kernel->why_unknown, "") << symbol;
    EXPECT_TRUE(std::ranges::none_of(kernel->program.sites, is_vague)) << symbol;
  }
  const Registry registry;
  const Catalog& catalog = built_in_catalog();
  int launches = 0;
  for (const char* name : {"teukolsky-small", "teukolsky-sourced", "teukolsky-cubic", "hyperboloidal",
                           "jacobi-small", "rk4", "launch-cost"}) {
    std::shared_ptr<const Workload> workload = catalog.load(name).workload;
    if (std::unique_ptr<Workload> reduced = workload->reduced(Workload::Keeping::kernels))
      workload = std::move(reduced);
    for (const Grain grain : {Grain::fine, Grain::fused, Grain::fused_step}) {
      const Target target{grain, Place::host, registry.find("stream").target.processor};
      if (workload->refusal(target)) continue;
      workload->release_caches();
      const ArrayLog log;
      const Plan plan = plan_of_first_step(registry, *workload, target);
      const Segment all = merge({&plan, 1});
      ptx::Steps steps{ptx::memory_at(Place::host)};
      for (const std::shared_ptr<Buffer>& buffer : log.buffers) ptx::add_buffer(*steps.memory, buffer);
      for (const Op& op : all.ops()) {
        const auto* functor = std::get_if<Kernel>(&op.what);
        if (functor == nullptr) continue;
        ptx::Launch launch = ptx::launch_of(*functor);
        launch.kernel = kernels.at(symbol_of_entry(functor->device));
        steps.operations.push_back({op.name, std::move(launch)});
      }
      const ptx::Analysis analysis(std::move(steps), ptx::Analysis::Values::of_tables);
      for (const std::size_t operation : analysis.distinct()) {
        EXPECT_EQ(analysis.of(operation).why_unknown(), "")
            << name << ", " << analysis.operations()[operation].name;
        ++launches;
      }
    }
  }
  EXPECT_GT(launches, 500);
}

INSTANTIATE_TEST_SUITE_P(Architectures, OwnKernels, testing::Values(LOCKSTEP_OWN_ARCHITECTURES),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test

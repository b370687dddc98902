// How recorded steps are stored and compared, without a GPU.
#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/call_stack.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/tests/capture/by_hand.hpp>
#include <lockstep/tests/support/debug_info.hpp>

namespace lockstep::test::by_hand {
namespace {

Launch copy_of(std::uint64_t bytes) {
  return {.kind = Launch::Kind::copy,
          .name = "memcpy",
          .arguments = capture::packed(capture::CopyArguments{0x10, 0x20, bytes})};
}

Step usual() { return chain({kernel(), copy_of(8), kernel({}, 1)}); }

/// Whether a step that `edit` has changed keeps its form, and how the change is told.
std::pair<bool, std::string> after(const std::function<void(Step&)>& edit) {
  Step step = usual();
  edit(step);
  capture::Steps steps;
  for (const Step& one : {usual(), step, usual()}) steps.add(one);
  EXPECT_FALSE(steps.are_same(0, 1));
  EXPECT_TRUE(steps.are_same(0, 2));
  return {steps.form_of(1) == steps.form_of(0), steps.at(1).changes_since(steps.at(0)).at(0)};
}

TEST(Forms, StayWhenOnlyArgumentsOrGridsChange) {
  const auto same_form = [](const char* text) { return std::pair(true, std::string(text)); };
  EXPECT_EQ(after([](Step& step) { step.launches[0] = kernel({.scalar = -3}); }),
            same_form("in 'kernel', argument 2 is -3, and was 0"));
  EXPECT_EQ(after([](Step& step) {
              step.launches[2] = kernel({.dimensions = {2, 1, 1, 32, 1, 1, 64}}, 1);
            }),
            same_form("in 'other', the launch is <<<(2, 1, 1), (32, 1, 1), 64>>>, and was <<<(1, 1, 1), (32, "
                      "1, 1), 0>>>"));
  EXPECT_EQ(
      after([](Step& step) { step.launches[1] = copy_of(16); }),
      same_form("in 'memcpy', it copies 16 bytes from 0x10 to 0x20, and copied 8 bytes from 0x10 to 0x20"));
}

TEST(Forms, ShowASmallChangeOfADoubleOrAnAddressInItsType) {
  const auto change = [](std::uint64_t now, std::uint64_t before) {
    return kernel({.x = now}).changes_since(kernel({.x = before})).at(0);
  };
  EXPECT_EQ(change(std::bit_cast<std::uint64_t>(0.5 + 1e-12), std::bit_cast<std::uint64_t>(0.5)),
            "argument 1 is 0.500000000001, and was 0.5");
  EXPECT_EQ(change(first_address + 256, first_address),
            "argument 1 is 0x7f0000000100, and was 0x7f0000000000");
}

TEST(Forms, ChangeWithKernelsAttributesEdgesAndWaits) {
  const auto new_form = [](const char* text) { return std::pair(false, std::string(text)); };
  EXPECT_EQ(after([](Step& step) { step.launches[0] = kernel({}, 1); }),
            new_form("launch 1 is 'other', and was 'kernel'"));
  EXPECT_EQ(after([](Step& step) { step.launches[0].form = "cluster"; }),
            new_form("launch 1, 'kernel', has another size or other attributes"));
  EXPECT_EQ(after([](Step& step) { step.launches[2].starts_early = true; }),
            new_form("launch 3, 'other', has another size or other attributes"));
  EXPECT_EQ(after([](Step& step) {
              step = chain({kernel(), copy_of(8)});
            }),
            new_form("it does not launch 'other'"));
  EXPECT_EQ(after([](Step& step) {
              step = chain({kernel(), copy_of(8), kernel({}, 1), kernel()});
            }),
            new_form("it also launches 'kernel'"));
  EXPECT_EQ(after([](Step& step) { step.edges[2] = {0}; }),
            new_form("its launches wait for each other in another way"));
  EXPECT_EQ(after([](Step& step) { step.waits = {2}; }), new_form("the host waits after other launches"));
}

TEST(Forms, AreStoredOnceAndEachStepKeepsItsArguments) {
  const auto step = [](int done) {
    return done % 10 == 9 ? chain({kernel({.scalar = done}), copy_of(done), kernel({.scalar = -done}, 1)})
                          : step_with(done % 2, done);
  };
  const capture::Recording recording = recording_of(step);
  EXPECT_EQ(recording.steps.forms().size(), 2U);
  EXPECT_EQ(recording.steps_of_all_forms(), 10);
  for (int done = 0; done < 100; ++done) {
    EXPECT_TRUE(std::ranges::equal(recording.steps.at(done).launches, step(done).launches, {},
                                   &Launch::arguments, &Launch::arguments))
        << done;
  }
}

TEST(ExplicitEdges, StepsThatAreMergedStayInOrder) {
  const Op op = {"barrier", Barrier{}};
  const Segment forked("forked", {op, op, op}, Edges{{}, {0}, {0}});
  const Segment empty("empty", {}, Edges());
  const std::vector<Plan> plans{{forked}, {empty}, {Segment("two", {op, op}, Edges(2))}};
  EXPECT_EQ(merge(plans).edges(), (Edges{{}, {0}, {0}, {1, 2}, {1, 2}}));
  EXPECT_THROW(Segment("cycle", {op}, Edges{{0}}), InputError);
}

[[gnu::noinline]] void own_function(CallStack& stack) { stack = CallStack::here(); }

TEST(CallStack, NamesTheProgramsOwnCall) {
  CallStack stack;
  own_function(stack);
  const std::string site = call_site(stack.frames());
  EXPECT_TRUE(site.starts_with("at forms_test.cpp:") || site.ends_with("::own_function")) << site;
  EXPECT_EQ(library_call(stack.frames()), "");
}

TEST(CallStack, GivesAFaultyCallItsFileAndLineFromDebugInformation) {
  constexpr auto fault = capture::SeenCalls::Fault::waits;
  capture::SeenCalls seen{.faults = {{fault, "it waits"}}};
  const int line = debug_info::take_stack(seen.stacks[fault]);
  EXPECT_EQ(seen.complaint(), "it waits (the call is at debug_info.cpp:" + std::to_string(line) + ")");
}

TEST(KernelNames, AreThoseThatTheirAuthorsWrote) {
  EXPECT_EQ(kernel_name("_ZN12_GLOBAL__N_15blendEPKfPff"), "blend");
  EXPECT_EQ(kernel_name("_ZN2ns4axpyIdLi4EEEvPT_PFviE"), "ns::axpy<double, 4>");
  EXPECT_EQ(kernel_name("f"), "f");
}

}  // namespace
}  // namespace lockstep::test::by_hand

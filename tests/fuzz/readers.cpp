#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/adopt/recorded/workload.hpp>
#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/gate/recorded_runs.hpp>
#include <lockstep/bench/gate/verdict.hpp>
#include <lockstep/bench/profile/trace_folder.hpp>
#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/bench/report/report.hpp>
#include <lockstep/bench/report/step_advice.hpp>
#include <lockstep/capture/record/json.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/dot.hpp>
#include <lockstep/io/axes.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/ptx/code/fatbin.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/roles.hpp>
#include <lockstep/solver/built_in.hpp>
#include <lockstep/solver/teukolsky/physics/case.hpp>
#include <lockstep/tests/fuzz/readers.hpp>
#include <lockstep/tests/record/by_hand.hpp>

namespace lockstep::test {
namespace {

using Texts = std::vector<std::string>;

void require_property(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

/// A case that is accepted reads back the same from its resolved text, key by key, as a resume compares it:
/// -0 is stored as a whole number, and so is 0. None is read that names a file.
void use_case(const CaseFile& file) {
  if (file.entries().contains("initial_state")) return;
  const std::string resolved = to_toml(teukolsky::read_case(file));
  try {
    const CaseFile stored(resolved, "resolved");
    require_property(
        CaseFile(to_toml(teukolsky::read_case(stored)), "again").fingerprint() == stored.fingerprint(),
        "the resolved case reads back differently");
  } catch (const InputError& error) {
    throw std::logic_error(std::string("the resolved case is refused: ") + error.what());
  }
}

void read_setting(const std::string& text) {
  static const CaseFile original = built_in_catalog().open("teukolsky-sourced");
  CaseFile file = original;
  file.set(text);
  use_case(file);
}

void read_axis(const std::string& text) {
  const std::vector<AxisPoint> points = points_of({text});
  Texts values;
  for (const AxisPoint& point : points) values.push_back(point.settings.at(0).second);
  const auto without_spaces = [](std::string all) {
    std::erase(all, ' ');
    return all;
  };
  require_property(without_spaces(fmt::format("{}={}", points[0].settings[0].first,
                                              fmt::join(values, ","))) == without_spaces(text),
                   "an axis lost something other than spaces");
  read_setting(points.back().overrides({}).at(0));
}

void read_case_text(const std::string& text) { use_case({text, "case"}); }

void read_results(const std::string& text) {
  if (is_findings_file(text, "file")) {
    make_report({}, parse_findings(text, "file"));
    return;
  }
  const Results results = parse_results(text, "file");
  make_report({results}, {});
  const GateOptions options;
  const GateVerdict verdict(compare(pool({results, results}), results, options), options);
  require_property(!verdict.to_text().empty() && !verdict.to_markdown().empty(), "there is no verdict");
}

/// The index of a recording, with its checksum made right, so that the fuzzer gets past it.
void read_recording(const std::string& index) {
  const HandMade original;
  const NamelessFile file("");
  record::write_recording(record::run_of_index(index, original.data.size()), original.data, file.descriptor(),
                          "file");
  const auto workload = record::recording_kind().make({"", file.path()}, Ranks::alone());
  const record::RecordedRun& run = workload->replay()->run();
  require_property(!workload->describe().size.empty() && !to_dot(workload->replay()->outline(), "").empty(),
                   "it has no drawing");
  make_report({}, {}, {advice_on("file", run)}, {explain("file", "", *workload->replay()->analysis())});
  require_property(!GateVerdict(compare_recorded_runs({"file", run, original.run}, {}), {}).to_text().empty(),
                   "there is no verdict");
}

/// The text may also be a fatbin or a cubin.
Explanation explain_ptx(const std::string& text) try {
  const auto module = std::make_shared<const ptx::Module>(ptx::ptx_of_module(text, text, 90));
  ptx::Steps steps;
  steps.memory->add({4096, 4096, "u", [](std::uint64_t /*offset*/, std::span<std::byte> to) {
                       std::ranges::fill(to, std::byte{1});
                     }});
  std::vector<ptx::Operation> step;
  for (const std::string& symbol : module->kernels()) {
    ptx::Launch launch{ptx::Kernel::read(module, symbol), {3, 2, 1, 128, 1, 1}};
    if (!launch.kernel->is_known()) throw NotSupported(launch.kernel->why_unknown);
    for (const ptx::Parameter& parameter : launch.kernel->parameters)
      launch.arguments.emplace_back("\0\x11", 2).resize(parameter.bytes);
    step.push_back({symbol, std::move(launch)});
  }
  steps.add(1, std::move(step));
  return explain("ptx", "step 1", {std::move(steps), ptx::Analysis::Values::of_tables});
} catch (const NotSupported& reason) {
  throw InputError(reason.what());
}

std::string example_ptx() { return read_text(LOCKSTEP_TESTS "/fuzz/example.ptx"); }

void read_explanation(const std::string& text) {
  const std::optional<Explanation> explanation = parse_explanation(text, "file");
  if (!explanation) throw InputError("it is of another kind");
  make_report({}, {}, {}, {*explanation});
}

constexpr const char* traced_strategy = "graph-while";

Texts trace_files() {
  Texts names{fmt::format("{}_run.json", traced_strategy)};
  for (const char* report : exported_reports)
    names.push_back(fmt::format("{}_{}.csv", traced_strategy, report));
  return names;
}

std::string real_trace_file(const std::string& name) {
  return read_text(LOCKSTEP_PROFILES "/h200/jacobi-small/" + name);
}

/// The first character chooses the file that the rest replaces in a real profile.
void read_trace(const std::string& text) {
  static const TemporaryFolder folder;
  const Texts names = trace_files();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool chosen = !text.empty() && static_cast<unsigned char>(text[0]) % names.size() == i;
    std::filesystem::remove(folder.path() / names[i]);
    std::ofstream(folder.path() / names[i]) << (chosen ? text.substr(1) : real_trace_file(names[i]));
  }
  make_report({}, analyse_folder(folder.path(), {traced_strategy}));
}

}  // namespace

const std::vector<TextReader>& text_readers() {
  static const std::vector<TextReader> readers{
      {"set", read_setting,
       [] {
         return Texts{"equation.a=.3", "output.probes=[1.5, -2, 3e1]", "source.0.amplitude = -1e-3",
                      "equation.modes=\"all\"", "time={dt=0.5, t_end=2.0, tolerance=1e-8}"};
       }},
      {"axis", read_axis,
       [] {
         return Texts{"equation.a=0.1, .2,0.3", "output.probes=[1, 2],[3]",
                      "equation.modes='all',\"reachable\""};
       }},
      {"case", read_case_text,
       [] {
         return Texts{built_in_catalog().find("teukolsky-sourced")->text,
                      built_in_catalog().find("paper-cubic")->text};
       }},
      {"bench", read_results,
       [] {
         return Texts{read_text(LOCKSTEP_RELEASES "/c466309/files/bench.json"),
                      read_text(LOCKSTEP_RELEASES "/c466309/files/findings.json"),
                      read_text(LOCKSTEP_PROFILES "/h200/largest.json")};
       }},
      {"recording", read_recording, [] { return Texts{to_text(HandMade().run)}; }},
      {"ptx", [](const std::string& text) { explain_ptx(text); }, [] { return Texts{example_ptx()}; }},
      {"explain", read_explanation, [] { return Texts{to_json(explain_ptx(example_ptx()))}; }},
      {"nsys", read_trace, [] {
         Texts texts;
         for (const std::string& name : trace_files())
           texts.push_back(static_cast<char>(texts.size()) + real_trace_file(name));
         return texts;
       }}};
  return readers;
}

}  // namespace lockstep::test

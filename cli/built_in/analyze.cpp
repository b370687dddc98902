#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/bench/report/chart.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/built_in/probe_options.hpp>
#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/run/sweep_index.hpp>
#include <lockstep/solver/hyperboloidal/workload.hpp>
#include <lockstep/solver/teukolsky/analysis/fits.hpp>

namespace lockstep::cli {
namespace {

using namespace teukolsky;
using Json = nlohmann::ordered_json;

/// One result, in each of its forms.
struct Analysis {
  Json json;
  Table table;  ///< the heading, then the row that matters most
  Chart chart;  ///< the line that matters most first
  std::vector<std::string> warnings{};
};

struct FitOptions {
  ProbeOptions probe;
  double from = 0, to = 0;
  int terms = 0;
};

using Analyse = Analysis (*)(const Waveform&, const FitOptions&);

std::string title_of(const Waveform& waveform) {
  return fmt::format("{} at {}", waveform.mode.label(), waveform.place());
}

Analysis analyse_ringdown(const Waveform& waveform, const FitOptions& options) {
  const Ringdown fit = fit_ringdown(waveform, {options.from, options.to}, options.terms);
  Analysis result{
      {{"modes", Json::array()}, {"residual", fit.residual}},
      {{"Re omega", "Im omega", "Re M omega", "Im M omega", "Error of omega", "Amplitude"}},
      {"Ringdown of " + title_of(waveform), {"t"}, {"|Re u|", true}, {{"waveform"}, {"fit", {}, true}}}};
  for (const Ringdown::Term& mode : fit.modes) {
    const std::complex<double> scaled = waveform.spec.equation.mass * mode.omega;
    result.json["modes"].push_back({{"omega_re", mode.omega.real()},
                                    {"omega_im", mode.omega.imag()},
                                    {"amplitude", std::abs(mode.amplitude)},
                                    {"phase", std::arg(mode.amplitude)},
                                    {"m_omega_re", scaled.real()},
                                    {"m_omega_im", scaled.imag()},
                                    {"error", mode.error}});
    std::vector<std::string>& row = result.table.emplace_back();
    for (const double value : {mode.omega.real(), mode.omega.imag(), scaled.real(), scaled.imag()})
      row.push_back(fmt::format("{:.7g}", value));
    row.insert(row.end(),
               {fmt::format("{:.0e}", mode.error), fmt::format("{:.3e}", std::abs(mode.amplitude))});
  }
  double least = std::numeric_limits<double>::infinity();
  for (auto [k, end] = waveform.samples_in({options.from, options.to}); k < end; ++k) {
    result.chart.lines[1].points.push_back({waveform.t[k], std::abs(fit.at(waveform.t[k]).real())});
    least = std::min(least, result.chart.lines[1].points.back()[1]);
  }
  for (std::size_t k = 0; k < waveform.t.size(); ++k) {
    const double size = std::abs(waveform.u[k].real());
    if (size >= least || waveform.t[k] > options.from)
      result.chart.lines[0].points.push_back({waveform.t[k], size});  // not the skirt of the pulse
  }
  return result;
}

Analysis analyse_tail(const Waveform& waveform, const FitOptions& options) {
  const Tail tail = fit_tail(waveform, {options.from, options.to});
  Analysis result{{{"power_index", tail.power_index},
                   {"error", tail.error},
                   {"index_at_start", tail.local.front()[1]},
                   {"index_at_end", tail.local.back()[1]},
                   {"extrapolated_index", tail.limit},
                   {"extrapolated_error", tail.limit_error}},
                  {{"Power index", "Error", "At the start", "At the end", "Extrapolated in 1/t", "Its error"},
                   {fmt::format("{:.4f}", tail.power_index), fmt::format("{:.0e}", tail.error),
                    fmt::format("{:.4f}", tail.local.front()[1]), fmt::format("{:.4f}", tail.local.back()[1]),
                    fmt::format("{:.4f}", tail.limit), fmt::format("{:.1e}", tail.limit_error)}},
                  {"Tail of " + title_of(waveform),
                   {"t"},
                   {"d ln|u| / d ln t"},
                   {{"local index", tail.local},
                    {"fit", {{options.from, tail.power_index}, {options.to, tail.power_index}}, true}}}};
  if (waveform.spec.tail_fault) {
    if (const auto fault = waveform.spec.tail_fault(waveform.mode, waveform.position, options.to))
      result.warnings.push_back(*fault);
    if (tail.limit_error > 1 && !waveform.spec.has_trailing) {
      result.warnings.emplace_back(
          "the index has not settled, so the window is too early or the tail has met rounding noise; against "
          "noise, set equation.precision = \"double-double\"");
    }
  }
  return result;
}

Analysis analyse_file(const std::filesystem::path& path, const FitOptions& options, Analyse analyse) {
  const ProbeFile file(path, hyperboloidal::sampling_of_either_form);
  const Mode mode = options.probe.mode().value();
  const std::size_t probe = find_probe(file.spec(), options.probe.position);
  Analysis result = analyse(file.waveform(mode, probe), options);
  if (const auto warning = truncation_warning(file, mode, probe, {options.from, options.to}))
    result.warnings.push_back(*warning);
  result.json["warnings"] = result.warnings;
  return result;
}

/// A row for each point. One that has no fit gets the reason instead, and sets `status`.
Analysis analyse_sweep(const std::filesystem::path& folder, const FitOptions& options, Analyse analyse,
                       int& status) {
  const std::vector<SweepEntry> entries = read_index(folder);
  Analysis all{{{"points", Json::array()}}, {{}}, {}};
  for (const auto& [key, value] : entries[0].point.settings) all.table[0].push_back(key);
  std::vector<std::string> reasons;
  std::vector<std::string> misuses;
  for (const SweepEntry& entry : entries) {
    Json json{{"settings", Json::object()}, {"file", entry.file}};
    std::vector<std::string> row;
    std::string name;
    for (const auto& [key, value] : entry.point.settings) {
      json["settings"][key] = value;
      row.push_back(value);
      name += fmt::format("{}{} = {}", name.empty() ? "" : ", ", key.substr(key.rfind('.') + 1), value);
    }
    try {
      if (entry.status != "finished")
        throw CheckError(entry.status == "failed" ? entry.error : "it has not finished");
      const Analysis one = analyse_file(folder / entry.file, options, analyse);
      if (all.chart.lines.empty()) {
        all.table[0].insert(all.table[0].end(), one.table[0].begin(), one.table[0].end());
        all.chart = {one.chart.title, one.chart.x, one.chart.y};
      }
      json.update(one.json);
      row.insert(row.end(), one.table[1].begin(), one.table[1].end());
      all.chart.lines.push_back({name, one.chart.lines[0].points});
      for (const std::string& warning : one.warnings)
        all.warnings.push_back(fmt::format("{}: {}", name, warning));
    } catch (const Error& error) {
      json["failure"] = error.what();
      if (dynamic_cast<const InputError*>(&error) != nullptr) misuses.emplace_back(error.what());
      status = check_failed;
    }
    reasons.push_back(json.value("failure", ""));
    all.json["points"].push_back(json);
    all.table.push_back(row);
  }
  const auto is_finished = [](const SweepEntry& entry) { return entry.status == "finished"; };
  if (!misuses.empty() && std::ssize(misuses) == std::count_if(entries.begin(), entries.end(), is_finished))
    throw InputError(misuses[0]);
  if (status != success) all.table[0].emplace_back("No fit");
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    all.table[i + 1].resize(all.table[0].size());
    if (!reasons[i].empty()) all.table[i + 1].back() = reasons[i];
  }
  return all;
}

/// The forms in which an analysis is shown.
struct Outputs {
  bool json = false;
  std::string csv, plot;

  void declare(CommandLine& line) {
    line.add({"--json", &json, "Print JSON"});
    line.add_output("--csv", csv, "Write the table as CSV");
    line.add_output("--plot", plot, "Draw it", "FILE.svg");
  }

  void require_files_writable() const {
    OutputFile{plot, FileKind::plot}.check();
    OutputFile{csv, FileKind::analysis_csv}.check();
  }

  void show(const Context& context, const Analysis& analysis) const {
    Json root{{"format_version", 1}};
    root.update(analysis.json);
    context.out << (json ? root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                         : to_columns(analysis.table));
    for (const std::string& warning : analysis.warnings) context.note("warning: " + warning);
    if (!plot.empty()) OutputFile{plot, FileKind::plot}.write(analysis.chart.to_svg());
    OutputFile{csv, FileKind::analysis_csv}.write(to_csv(analysis.table));
  }
};

constexpr const char* first_probe_help = "The r* or r of the probe (default: the first)";

template <Analyse analyse>
class FitCommand final : public Command {
 public:
  explicit FitCommand(CommandLine& line) {
    line.add({.names = "FILE.h5",
              .variable = &path_,
              .help = "A run file, or the folder of a sweep",
              .file = Option::File::input,
              .required = true});
    line.add({.names = "--from",
              .variable = &fit_.from,
              .help = "The start of the window",
              .value_name = "T",
              .required = true});
    line.add({.names = "--to", .variable = &fit_.to, .help = "Its end", .value_name = "T", .required = true});
    if (analyse == analyse_ringdown)
      line.add({.names = "--terms",
                .variable = &fit_.terms,
                .help = "The maximum number of sinusoids (default: 12; hyperboloidal, 20)",
                .range = {{1, 40}}});
    fit_.probe.declare(line, true, first_probe_help);
    outputs_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    outputs_.require_files_writable();
    int status = success;
    outputs_.show(context, std::filesystem::is_directory(path_) ? analyse_sweep(path_, fit_, analyse, status)
                                                                : analyse_file(path_, fit_, analyse));
    context.note(fmt::format("The errors are those of the fit alone. {}",
                             analyse == analyse_tail
                                 ? "To see those of the grid, fit a run with twice the points."
                                 : "`analyze convergence` measures those of the grid and l_max."));
    return status;
  }

 private:
  std::string path_;
  FitOptions fit_;
  Outputs outputs_;
};

Analysis analysis_of(const Convergence& found, const Sampling& spec, const std::string& case_name) {
  const auto versus = [&](std::size_t pair) {
    return fmt::format("{} - {} points", found.points.at(pair), found.points.at(pair + 1));
  };
  Analysis result{{{"order", found.order},
                   {"extrapolated_error", found.error},
                   {"points", found.points},
                   {"differences", found.differences},
                   {spec.dataset, std::isfinite(found.position) ? Json(found.position) : Json("inf")}},
                  {{"Order", "Error of the finest", versus(0), versus(1), "At " + spec.coordinate},
                   {fmt::format("{:.2f}", found.order), fmt::format("{:.1e}", found.error),
                    fmt::format("{:.1e}", found.differences[0]), fmt::format("{:.1e}", found.differences[1]),
                    fmt::format("{:g}", found.position)}},
                  {fmt::format("Convergence of {} at {} = {:g}", case_name, spec.coordinate, found.position),
                   {"t"},
                   {"difference in u, as a share of the peak", true},
                   {{versus(0), found.curves[0]}, {versus(1), found.curves[1]}}}};
  if (!found.truncation) return result;
  const auto& [l_max, difference, curve] = *found.truncation;
  result.json.update({{"l_max", l_max}, {"l_max_difference", difference}});
  result.table[0].push_back(fmt::format("l_max {} - {}", l_max[0], l_max[1]));
  result.table[1].push_back(fmt::format("{:.1e}", difference));
  result.chart.lines.push_back({result.table[0].back(), curve, true});
  return result;
}

class ConvergenceCommand final : public Command {
 public:
  explicit ConvergenceCommand(CommandLine& line) {
    options_.declare_one(line);
    probe_.declare(line, false, first_probe_help);
    outputs_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    outputs_.require_files_writable();
    const Invocation call{context, options_};
    const NamedCase subject = call.cases().front();
    const std::optional<Sampling> spec =
        hyperboloidal::sampling_of_either_form(call.catalog.open(options_.cases[0], options_.overrides));
    if (!spec) throw InputError(subject.name + " is not a Teukolsky case, so it has no grid to refine");
    const std::size_t probe = find_probe(*spec, probe_.position);
    for (const std::string& warning : subject.workload->warnings()) call.note("warning: " + warning);
    const Registry registry = call.registry();
    const auto evolve = [&](const CaseFile& file) {
      const NamedCase variant = call.catalog.make(subject.name, file);
      const auto strategy = choose_strategy(registry, registry.select(options_.strategies), variant).make();
      const auto run = variant.workload->start(*strategy);
      run->advance(variant.workload->describe().steps);
      return run->take_observations();
    };
    const CaseFile resolved(subject.workload->describe().resolved_case, subject.name);
    outputs_.show(call, analysis_of(measure_convergence(resolved, *spec, probe, probe_.mode(), evolve), *spec,
                                    subject.name));
    return success;
  }

 private:
  CaseOptions options_;
  ProbeOptions probe_;
  Outputs outputs_;
};

}  // namespace

const CommandEntry analyze_command{"analyze", "Fit a probe's waveform, or measure convergence", nullptr};
const CommandEntry ringdown_command{"ringdown", "Fit damped sinusoids",
                                    make_command<FitCommand<analyse_ringdown>>, &analyze_command};
const CommandEntry tail_command{"tail", "Fit a power of t", make_command<FitCommand<analyse_tail>>,
                                &analyze_command};
const CommandEntry convergence_command{"convergence",
                                       "Run a case at three resolutions, and at a higher l_max",
                                       make_command<ConvergenceCommand>, &analyze_command};

}  // namespace lockstep::cli

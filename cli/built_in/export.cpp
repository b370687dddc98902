#include <fstream>

#include <fmt/format.h>

#include <lockstep/cli/built_in/probe_options.hpp>
#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/solver/teukolsky/output/csv.hpp>

namespace lockstep::cli {
namespace {

class ExportCommand final : public Command {
 public:
  explicit ExportCommand(CommandLine& line) {
    line.add({.names = "FILE.h5",
              .variable = &file_,
              .help = "The run file",
              .file = Option::File::input,
              .required = true});
    probe_.declare(line, false, "The r* of the probe (default: all)");
    line.add_output("--out", out_, "The CSV file (default: standard output)");
    line.add({"--force", &force_, "Replace the file, if it exists"});
  }

  [[nodiscard]] int run(const Context& context) const override {
    const teukolsky::ProbeFile file(file_);
    if (out_.empty()) {
      write_probes_as_csv(context.out, file, probe_.r_star, probe_.mode());
      return success;
    }
    require_writable(out_);
    if (std::filesystem::exists(out_) && !force_) throw InputError(out_ + " exists; --force replaces it");
    const StagedFile staged(out_);
    std::ofstream out(staged.path());
    write_probes_as_csv(out, file, probe_.r_star, probe_.mode());
    out.close();
    if (!out)
      throw EnvironmentError(
          fmt::format("cannot write {}: {}", out_, std::generic_category().message(errno)));
    staged.commit();
    return success;
  }

 private:
  std::string file_, out_;
  ProbeOptions probe_;
  bool force_ = false;
};

}  // namespace

const CommandEntry export_command{"export", "Write the probes of a run as CSV", make_command<ExportCommand>};

}  // namespace lockstep::cli

#include <fmt/format.h>

#include <lockstep/cli/checks.hpp>
#include <lockstep/cli/record_options.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::cli {
namespace {

class RecordCommand final : public Command {
 public:
  explicit RecordCommand(CommandLine& line) {
    line.add_output("--out", out_, "The recording; under MPI, x.rec becomes x.0.rec and so on", "FILE", true);
    record_.declare(line);
  }

  /// A failure of the program's own outranks any other.
  [[nodiscard]] int run(const Context& context) const override {
    if (record_.command.empty())
      throw InputError("record needs a program: lockstep record --out FILE -- PROGRAM [ARGS]");
    if (out_.empty()) throw InputError("--out needs the name of a file");
    output_for(launched_rank()).check();
    const auto recording = record_.run(context);
    const ChildProcess::End& end = recording->end();
    constexpr int first_for_signals = 128;
    const int status = end.signal != 0 ? first_for_signals + end.signal : end.status;
    try {
      save(context, *recording);
    } catch (const Error& error) {
      if (status == 0) throw;
      context.note(
          fmt::format("lockstep: {}{}", error.what(), end.signal == 0 ? ". It " + end.describe() : ""));
    }
    return status;
  }

 private:
  [[nodiscard]] OutputFile output_for(std::optional<int> rank) const {
    if (is_stream(follow_links(out_)))
      throw InputError(out_ + " is a pipe or a device, and a recording must be a file");
    return {rank ? file_for_device(out_, *rank) : out_, FileKind::recording};
  }

  void save(const Context& context, const record::ProgramRecording& recording) const {
    constexpr double patience = 10;
    for (const record::RecordedRun& run : recording.runs()) {
      const OutputFile output = output_for(run.rank);
      const Claim claim(output, patience);
      StagedFile staged(claim);
      recording.write(run, staged.descriptor(), output.path);
      staged.commit();
      context.note(fmt::format("recorded {}: {}", output.path.string(), summary_of(run)));
    }
  }

  std::string out_;
  RecordOptions record_;
};

}  // namespace

const CommandEntry record_command{"record", "Run any CUDA program, and keep its step as a case",
                                  make_command<RecordCommand>};

}  // namespace lockstep::cli

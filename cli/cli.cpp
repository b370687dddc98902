#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <list>
#include <map>
#include <set>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <malloc.h>

#include <lockstep/cli/command.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/build_info.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::cli {
namespace {

/// Unlike CLI::Range, it refuses NaN.
CLI::Validator between(double low, double high) {
  return {[=](const std::string& text) {
            double value = 0;
            return CLI::detail::lexical_cast(text, value) && value >= low && value <= high
                       ? ""
                       : fmt::format("{} must be a number from {} to {}", text, low, high);
          },
          ""};
}

struct Binder {
  CLI::App& app;
  const Option& option;

  CLI::Option* operator()(bool* flag) const { return app.add_flag(option.names, *flag, option.help); }
  CLI::Option* operator()(std::optional<double>* number) const {
    return app.add_option_function<double>(
        option.names, [number](double value) { *number = value; }, option.help);
  }
  template <class T>
  CLI::Option* operator()(T* variable) const {
    return app.add_option(option.names, *variable, option.help);
  }
};

void add_option(CLI::App& app, const Option& option) {
  CLI::Option* added = std::visit(Binder{app, option}, option.variable);
  if (option.value_name != nullptr) added->type_name(option.value_name);
  if (option.required) added->required();
  if (option.commas) added->delimiter(',');
  if (option.values != 0) added->expected(option.values);
  if (added->nonpositional() || option.values != 0) added->allow_extra_args(false);
  if (option.excludes != nullptr) added->excludes(option.excludes);
  if (option.range && !option.choices.empty()) {
    added->check(between(option.range->first, option.range->second) | CLI::IsMember(option.choices));
  } else if (option.range) {
    added->check(between(option.range->first, option.range->second));
  } else if (!option.choices.empty()) {
    added->check(CLI::IsMember(option.choices));
  }
}

std::vector<std::filesystem::path> files_of(const CommandLine& line, Option::File role) {
  std::vector<std::filesystem::path> files;
  for (const Option& option : line.options()) {
    if (option.file != role) continue;
    if (const auto* one = std::get_if<std::string*>(&option.variable)) files.emplace_back(**one);
    if (const auto* many = std::get_if<std::vector<std::string>*>(&option.variable))
      files.insert(files.end(), (*many)->begin(), (*many)->end());
  }
  std::erase(files, std::filesystem::path());
  return files;
}

void require_outputs_apart(const CommandLine& line) {
  const std::vector<std::filesystem::path> inputs = files_of(line, Option::File::input);
  std::set<std::filesystem::path> outputs;
  for (const std::filesystem::path& output : files_of(line, Option::File::output)) {
    require_no_input(output, inputs);
    const std::filesystem::path file = follow_links(output);
    std::error_code ignored;
    if (!is_stream(file) &&
        !outputs.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(file), ignored)).second &&
        !ignored)
      throw InputError(output.string() + " is named for two outputs; give each its own file");
  }
}

class Parser {
 public:
  struct Bound {
    CommandLine line;
    std::unique_ptr<Command> command;
  };

  explicit Parser(const Program& program)
      : app("Runs one solver under many launch strategies, checks that all give the same bits, and times "
            "them.",
            !program.name.empty()         ? program.name
            : program.definitions.empty() ? "lockstep"
                                          : program_invocation_short_name),
        can_record_(program.recorder.has_value()) {
    app.set_version_flag("--version",
                         fmt::format("lockstep {} ({})", build_info().version, build_info().commit));
    app.footer(
        fmt::format("CASE is a TOML file{} or the name of a built-in case.\n"
                    "Exit status: 0 success, 1 a check failed, 2 bad input, 3 a problem with the machine.",
                    can_record_ ? ", a recording" : ""));
    app.require_subcommand(0, 1);
    for (const CommandEntry* entry :
         {&list_command, &verify_command, &bench_command, &run_command, &sweep_command, &gate_command,
          &gate_worker_command, &compare_command, &report_command, &profile_command, &trace_command,
          &graph_command, &explain_command})
      add(*entry);
    if (can_record_) add(record_command);
    for (const CommandEntry* entry : program.more_commands) add(*entry);
  }

  /// Gives the words after -- to the command, if that runs a program. They must not be parsed.
  void take_program(std::vector<std::string>& arguments) const {
    const auto dashes = std::ranges::find(arguments, "--");
    if (dashes == arguments.end() || !programs_.contains(arguments[0])) return;
    if (dashes + 1 == arguments.end()) throw InputError("-- must be followed by the program to record");
    programs_.at(arguments[0])->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  CLI::App app;
  const Bound* chosen = nullptr;

 private:
  void add(const CommandEntry& entry) {
    CLI::App& parent = entry.parent != nullptr ? *app.get_subcommand(entry.parent->name) : app;
    CLI::App* sub = parent.add_subcommand(entry.name, entry.summary != nullptr ? entry.summary : "");
    if (entry.summary == nullptr) sub->group("");
    if (entry.make == nullptr) {
      sub->require_subcommand(1);
      return;
    }
    Bound& bound = commands_.emplace_back();
    bound.line.can_record = can_record_;
    bound.command = entry.make(bound.line);
    if (bound.line.program != nullptr) {
      programs_[entry.name] = bound.line.program;
      sub->footer("The program to record, with its arguments, comes last, after --.");
    }
    for (const Option& option : bound.line.options()) add_option(*sub, option);
    sub->callback([this, &bound] { chosen = &bound; });
  }

  bool can_record_;
  std::list<Bound> commands_;
  std::map<std::string, std::vector<std::string>*> programs_;  ///< by the command
};

int dispatch(std::vector<std::string> arguments, std::ostream& out, std::ostream& err,
             const Program& program) {
  const Catalog catalog = adopt::with_definitions(program.built_in, program.definitions, program.float_flags);
  Parser parser(program);
  parser.take_program(arguments);
  try {
    std::reverse(arguments.begin(), arguments.end());  // as CLI11 wants them
    parser.app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return parser.app.exit(error, out, err) == 0 ? success : bad_input;
  }
  if (parser.chosen == nullptr) {
    err << parser.app.help();
    return bad_input;
  }
  require_outputs_apart(parser.chosen->line);
  const int status = parser.chosen->command->run({out, err, program, catalog});
  if (!out.flush()) throw EnvironmentError("cannot write to standard output");
  return status;
}

}  // namespace

int run(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, const Program& program) {
  try {
    return dispatch(std::move(arguments), out, err, program);
  } catch (const std::exception&) {
    const Failure failure = failure_of(std::current_exception());
    err << "lockstep: " + failure.message + "\n";
    return failure.status;
  }
}

int run_process(int argc, char** argv, const Program& program) {
#ifdef __GLIBC__
  // States are allocated and freed repeatedly. Faulting in fresh pages costs more than the copies into them,
  // so make malloc keep the pages that were freed.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past a quota is reported
  return run({argv + 1, argv + argc}, std::cout, std::cerr, program);
}

}  // namespace lockstep::cli

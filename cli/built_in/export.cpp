#include <algorithm>
#include <fstream>

#include <fmt/core.h>

#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/solver/teukolsky/analysis/waveform.hpp>
#include <lockstep/solver/teukolsky/physics/modes.hpp>

namespace lockstep::cli {
namespace {

using namespace teukolsky;

constexpr std::size_t batch = 65'536;  // samples in memory at a time

bool is_zero(const ProbeFile& file, std::size_t probe, Mode mode) {
  for (std::size_t first = 0; first < file.samples(); first += batch) {
    for (const char* field : {"u", "pi"}) {
      const std::vector<double> values =
          file.values(field, probe, mode, first, std::min(batch, file.samples() - first));
      if (std::any_of(values.begin(), values.end(), [](double value) { return value != 0; })) return false;
    }
  }
  return true;
}

/// Numbers have the digits that read back as the same double.
void write_series(std::ostream& out, const ProbeFile& file, std::size_t probe, Mode mode) {
  for (std::size_t first = 0; first < file.samples(); first += batch) {
    const std::size_t count = std::min(batch, file.samples() - first);
    const std::vector<double> t = file.times(first, count);
    const std::vector<double> u = file.values("u", probe, mode, first, count);
    const std::vector<double> pi = file.values("pi", probe, mode, first, count);
    for (std::size_t k = 0; k < count; ++k)
      out << fmt::format("{},{},{},{},{},{},{},{}\n", t[k], file.positions()[probe], mode.l, mode.m, u[2 * k],
                         u[2 * k + 1], pi[2 * k], pi[2 * k + 1]);
  }
}

void write_probes(std::ostream& out, const ProbeFile& file, const Options& options) {
  const bool all = options.mode.empty();
  const std::vector<Mode> modes =
      all ? all_modes(file.spec().equation) : std::vector{Mode{options.mode[0], options.mode[1]}};
  require_mode(file.spec(), modes[0]);
  const std::size_t first = find_probe(file.spec(), options.probe);
  out << "t,r_star,l,m,u_re,u_im,pi_re,pi_im\n";
  for (std::size_t probe = first; probe < (options.probe ? first + 1 : file.positions().size()); ++probe) {
    for (const Mode mode : modes) {
      if (!all || !is_zero(file, probe, mode)) write_series(out, file, probe, mode);
    }
  }
}

}  // namespace

int export_command(const Invocation& call) {
  const Options& options = call.options;
  const ProbeFile file(options.files.at(0));
  if (options.out.empty()) {
    write_probes(call.out, file, options);
    return success;
  }
  require_writable(options.out);
  if (std::filesystem::exists(options.out) && !options.force)
    throw InputError(options.out + " exists; --force replaces it");
  const StagedFile staged(options.out);
  std::ofstream out(staged.path());
  write_probes(out, file, options);
  out.close();
  if (!out)
    throw EnvironmentError(
        fmt::format("cannot write {}: {}", options.out, std::generic_category().message(errno)));
  staged.commit();
  return success;
}

}  // namespace lockstep::cli

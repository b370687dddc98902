#include <lockstep/capture/injected/memory.hpp>
#include <lockstep/core/support/embed.hpp>

LOCKSTEP_EMBED(checksum_fatbin, LOCKSTEP_CHECKSUM_FATBIN)

const void* lockstep::record::checksum_code() { return checksum_fatbin().data(); }

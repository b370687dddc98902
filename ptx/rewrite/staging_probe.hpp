// Only addresses can be derived from a kernel. So to learn what it puts where in shared memory, a *probe* has
// a store whose address holds both the place and the source of the value.
#pragma once

#include <lockstep/ptx/rewrite/editable.hpp>

namespace lockstep::ptx {

class StagingProbe {
 public:
  /// One element of a load or a store of shared memory.
  struct Access {
    int instruction;  ///< as in `Instruction::index`
    std::size_t element;
    int bytes;
    bool is_a_store;
    int barriers;                  ///< that each thread has passed before it
    std::vector<bool> leads_to{};  ///< for each access, whether it may run after this one
  };

  /// An immediate or an argument.
  struct Constant {
    std::string type, value;
    bool operator==(const Constant&) const = default;
  };

  /// A place is an offset in shared memory plus `first_place`. A source is below `first_copy` for a constant,
  /// which has 8 bytes; `first_copy` plus a place; or from `first_element` on for global memory.
  static constexpr std::uint64_t first_place = 4096, places = 1 << 18, first_copy = 1 << 19,
                                 first_element = 1 << 20, sources = std::uint64_t{1} << 42U;
  static std::uint64_t place_in(std::uint64_t address) { return address % places; }
  static std::uint64_t source_in(std::uint64_t address) { return address / places * 4; }

  /// `first_element` stands for `lowest_address`. Throws `NotSupported` if the threads share more than
  /// copies.
  StagingProbe(const Editable& kernel, const Launch& launch, std::uint64_t lowest_address);

  std::vector<Access> accesses;
  std::vector<Constant> constants;
  std::size_t axis = 2;  ///< the last along which there are several blocks

  /// The launch of some layers of blocks along that axis.
  [[nodiscard]] Launch layers(std::uint32_t first, std::uint32_t count) const;
  /// The index in `accesses` for one of its sites; nothing for a load on which a branch depends.
  static std::optional<std::size_t> access_at(const Site& site);

 private:
  void find_accesses(const Body& body);
  void find_copies(const Body& body);
  std::string source_of(const Operand& value, const std::string& type);
  Instructions probes_for(const Instruction& access, Body& body);
  Instructions sources_for(const Instruction& writer, Body& body);

  Launch launch_;
  std::uint64_t lowest_address_;
  std::map<std::string, std::string> sources_;  ///< the register with the source of each that may be stored
};

}  // namespace lockstep::ptx

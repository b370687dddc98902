#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

struct evp_md_ctx_st;

namespace lockstep {

class Sha256 {
 public:
  Sha256();
  Sha256& add(std::span<const std::byte> bytes);
  /// The digest in lower-case hex. Nothing may be added after it.
  std::string finish();
  /// The digest of what has been added until now.
  [[nodiscard]] std::string so_far() const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// In lower-case hex.
std::string sha256_of(std::string_view text);

}  // namespace lockstep

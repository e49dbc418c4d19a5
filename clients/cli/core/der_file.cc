#include "cli/core/der_file.h"

#include "shared/key_files/pem.h"
#include "shared/secrets/input.h"

namespace pudica::cli {

Result<std::vector<Secret>> der_candidates(const std::string& path) {
  Secret bytes = PUDICA_TRY(read_secret_file(path, size_t{1} << 20));
  const Secret text = as_utf8(bytes.view());
  std::vector<Secret> candidates;
  const auto add_base64 = [&](std::string_view base64) {
    if (auto der = decode_base64(base64)) candidates.push_back(*std::move(der));
  };
  for (const PemBlock& block : find_pem_blocks(text.view())) {
    add_base64(block.base64);
  }
  add_base64(text.view());
  candidates.push_back(std::move(bytes));
  return candidates;
}

}  // namespace pudica::cli

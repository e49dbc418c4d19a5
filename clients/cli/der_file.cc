#include "cli/der_file.h"

#include "custody/input.h"
#include "custody/pem.h"

namespace pudica::cli {

Result<std::vector<custody::Secret>> der_candidates(const std::string& path) {
  custody::Secret bytes = PUDICA_TRY(custody::read_secret_file(path, size_t{1} << 20));
  const custody::Secret text = custody::as_utf8(bytes.view());
  std::vector<custody::Secret> candidates;
  const auto add_base64 = [&](std::string_view base64) {
    if (auto der = custody::decode_base64(base64)) candidates.push_back(*std::move(der));
  };
  for (const custody::PemBlock& block : custody::find_pem_blocks(text.view())) {
    add_base64(block.base64);
  }
  add_base64(text.view());
  candidates.push_back(std::move(bytes));
  return candidates;
}

}  // namespace pudica::cli

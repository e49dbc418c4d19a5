#include "unseal/plain_holder.h"

#include <openssl/crypto.h>

#include "engine/engine.h"
#include "shared/base/text.h"
#include "shared/envelope/sealing.h"

namespace pudica::unseal {
namespace {

Error no_rotation() {
  return {Category::kUnimplemented, "SYSTEM_ERROR", "only a running daemon can rotate"};
}

}  // namespace

Result<PlainHolder> PlainHolder::of(std::string_view master_key) {
  const Secret keys = PUDICA_TRY(derive(master_key, PUDICA_LABEL_STORE_MAC,
                                        std::string(PUDICA_IDENTIFIER_SIZE, '\0'), nullptr));
  return PlainHolder(Secret::copy_of(keys.view().substr(PUDICA_MASTER_KEY_SIZE)));
}

Result<std::vector<std::string>> PlainHolder::mac(Inputs inputs, std::string_view next_master) {
  if (!next_master.empty()) return no_rotation();
  std::vector<std::string> tags;
  for (const std::string& input : inputs) {
    std::string& tag = tags.emplace_back(PUDICA_TAG_SIZE, '\0');
    PUDICA_TRY(cmac(mac_key_.view(), input, writable_data(tag), nullptr));
  }
  return tags;
}

Result<std::vector<bool>> PlainHolder::check_mac(Inputs inputs) {
  Secret right(PUDICA_TAG_SIZE);
  std::vector<bool> verdicts;
  for (const std::string& input : inputs) {
    PUDICA_TRY(cmac(mac_key_.view(), store::without_tag(input), right.data(), nullptr));
    verdicts.push_back(
        CRYPTO_memcmp(right.data(), &input.at(PUDICA_MAC_INPUT_SIZE), right.size()) == 0);
  }
  return verdicts;
}

Result<std::vector<std::string>> PlainHolder::reseal(Inputs /*records*/,
                                                     std::string_view /*next_master*/) {
  return no_rotation();
}

}  // namespace pudica::unseal

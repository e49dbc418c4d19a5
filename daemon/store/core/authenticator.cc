#include "store/core/authenticator.h"

#include <algorithm>
#include <array>

#include "engine/engine.h"
#include "shared/base/text.h"

namespace pudica::store {

Authenticator::Authenticator(MasterKeyHolder& holder, std::string store_id,
                             std::string_view next_master)
    : holder_(&holder), store_id_(std::move(store_id)), next_master_(next_master) {}

std::string Authenticator::input_for(Domain domain, std::string_view message) const {
  static constexpr std::array kNames{"anchor", "backup", "head", "header", "row", "handover"};
  std::string name = kNames.at(static_cast<size_t>(domain));
  name.resize(16);
  return cat(name, store_id_, sha256(message));
}

Result<std::vector<std::string>> Authenticator::tag_each(Domain domain,
                                                         std::vector<std::string> messages) const {
  std::vector<std::string> inputs;
  inputs.reserve(messages.size());
  for (const std::string& message : messages) inputs.push_back(input_for(domain, message));
  const std::vector<std::string> tags = PUDICA_TRY(holder_->mac(inputs, next_master_));
  for (size_t i = 0; i < messages.size(); ++i) messages[i] += tags.at(i);
  return messages;
}

Result<std::string> Authenticator::tag(Domain domain, std::string message) const {
  return std::move(PUDICA_TRY(tag_each(domain, {std::move(message)})).at(0));
}

Result<std::vector<bool>> Authenticator::check_each(Domain domain,
                                                    std::span<const std::string> tagged) const {
  std::vector<std::string> inputs;
  for (const std::string& one : tagged) {
    const std::string_view message = without_tag(one);
    inputs.push_back(input_for(domain, message) + one.substr(message.size()));
    inputs.back().resize(PUDICA_MAC_INPUT_SIZE + PUDICA_TAG_SIZE);
  }
  return holder_->check_mac(inputs);
}

Result<bool> Authenticator::check(Domain domain, const std::string& tagged) const {
  const std::vector<bool> verdicts = PUDICA_TRY(check_each(domain, {&tagged, 1}));
  return verdicts.at(0);
}

std::string_view without_tag(std::string_view tagged) {
  return tagged.substr(0, tagged.size() - std::min<size_t>(tagged.size(), PUDICA_TAG_SIZE));
}

}  // namespace pudica::store

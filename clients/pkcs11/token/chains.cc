#include "pkcs11/token/chains.h"

#include <algorithm>

#include "pkcs11/token/certificate.h"

namespace pudica::pkcs11 {
namespace {

// The daemon takes no more.
constexpr size_t kLongestChain = 16;
constexpr size_t kMostChainBytes = 65536;

}  // namespace

std::shared_ptr<const Key> Chains::key_for(std::string_view der) const {
  const auto key = std::ranges::find_if(
      keys, [der](const auto& each) { return is_for_key(der, each->record.public_key); });
  return key != keys.end() ? *key : nullptr;
}

Catalog::Keys Chains::keys_with_issuer(const std::string& der) const {
  Catalog::Keys holders;
  std::ranges::copy_if(keys, std::back_inserter(holders), [&der](const auto& key) {
    const Chain& chain = key->record.chain;
    return !chain.empty() && std::find(chain.begin() + 1, chain.end(), der) != chain.end();
  });
  return holders;
}

bool Chains::is_stored(const std::string& der) const {
  return std::ranges::count(stored, der, &CertificateRecord::der) != 0;
}

bool Chains::is_stored_for(const KeyRecord& key, const std::string& der) const {
  return std::ranges::any_of(stored, [&](const CertificateRecord& each) {
    return each.der == der && ties.is_tied(key, each.owner, der);
  });
}

const CertificateRecord* Chains::waiting_for(const KeyRecord& key) const {
  const auto found = std::ranges::find_if(stored, [&](const CertificateRecord& each) {
    return (each.owner == key.id || each.pkcs11_id == key.pkcs11_id || each.label == key.label) &&
           is_for_key(each.der, key.public_key) && ties.is_tied(key, each.owner, each.der);
  });
  return found != stored.end() ? &*found : nullptr;
}

Chain Chains::continued(const KeyRecord& key, Chain chain, std::string_view unwanted) const {
  const Chain removed = ties.removed_chain(key);
  std::vector<std::string_view> pool;
  const auto offer = [&](const std::string& owner, const std::string& der) {
    // What has been destroyed since the chain was removed is not offered, and so stays away.
    if (std::ranges::count(removed, der) != 0 || ties.is_tied(key, owner, der)) pool.push_back(der);
  };
  for (const CertificateRecord& record : stored) offer(record.owner, record.der);
  for (const auto& holder : keys) {
    for (const std::string& der : holder->record.chain) offer(holder->record.id, der);
  }
  size_t bytes = 0;
  for (const std::string& der : chain) bytes += der.size();
  while (chain.size() < kLongestChain) {
    const auto next = std::ranges::find_if(pool, [&](std::string_view der) {
      return der != unwanted && bytes + der.size() <= kMostChainBytes &&
             std::ranges::count(chain, der) == 0 && issued(der, chain.back());
    });
    if (next == pool.end()) break;
    bytes += next->size();
    chain.emplace_back(*next);
  }
  return chain;
}

Chain Chains::renewed(const KeyRecord& key, const std::string& leaf) const {
  if (key.chain.size() < 2 || !issued(key.chain[1], leaf)) return continued(key, {leaf});
  Chain chain = key.chain;
  chain[0] = leaf;
  return chain;
}

}  // namespace pudica::pkcs11

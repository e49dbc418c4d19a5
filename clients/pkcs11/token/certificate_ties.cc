#include "pkcs11/token/certificate_ties.h"

#include <algorithm>

namespace pudica::pkcs11 {
namespace {

// The daemon puts it after the prefix of a writer's grant.
constexpr std::string_view kSharedOwner = "certificates";

enum class Rank : uint8_t {
  kOfKey,
  kInChainBeingRead,
  kTiedToKeyBeingRead,
  kInSomeChain,
  kOfKeyThatYields,
  kUnrelated,
  // A program that walks up a chain may destroy what it finds. If the issuer's key is here too,
  // that should not be the key's own certificate.
  kLeafBySubject,
};

bool answers_for(std::string_view owner, const KeyRecord& key) {
  if (owner == key.id) return true;
  if (owner == key.label && std::ranges::count(key.yielding_labels, owner) == 0) return true;
  return owner.ends_with(kSharedOwner) &&
         key.id.starts_with(owner.substr(0, owner.size() - kSharedOwner.size()));
}

}  // namespace

bool CertificateTies::is_tied(const KeyRecord& key, const std::string& owner,
                              std::string_view der) {
  if (answers_for(owner, key)) return true;
  const std::scoped_lock lock(mutex_);
  return written_.contains({owner, sha256(der)});
}

void CertificateTies::note_written(const Object& certificate) {
  const std::scoped_lock lock(mutex_);
  written_.emplace(certificate.owner, sha256(certificate.der));
}

void CertificateTies::note_chain_removed(const KeyRecord& key) {
  const std::scoped_lock lock(mutex_);
  removed_chains_[key.uid] = key.chain;
}

std::vector<std::string> CertificateTies::removed_chain(const KeyRecord& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = removed_chains_.find(key.uid);
  return found != removed_chains_.end() ? found->second : std::vector<std::string>();
}

void CertificateTies::note_read(const Object& leaf) {
  const std::scoped_lock lock(mutex_);
  last_read_ = leaf.key;
}

void CertificateTies::put_issuers_first(const Template& wanted,
                                        std::span<const std::shared_ptr<const Key>> keys,
                                        std::vector<Object>& found) {
  const bool by_subject = wanted.contains(CKA_SUBJECT);
  if (found.size() < 2 || (!by_subject && !wanted.contains(CKA_LABEL))) return;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Key> being_read = last_read_;
  lock.unlock();

  const auto rank_of = [&](const Object& one) {
    if (one.kind == Kind::kLeaf && by_subject) return Rank::kLeafBySubject;
    if (one.key) return one.label_yields ? Rank::kOfKeyThatYields : Rank::kOfKey;
    if (!by_subject && one.label != Object::of_issuer(one.der).label) return Rank::kUnrelated;
    const auto has_it = [&one](const std::shared_ptr<const Key>& key) {
      return std::ranges::count(key->record.chain, one.der) != 0;
    };
    if (being_read && has_it(being_read)) return Rank::kInChainBeingRead;
    if (being_read && is_tied(being_read->record, one.owner, one.der)) {
      return Rank::kTiedToKeyBeingRead;
    }
    return std::ranges::any_of(keys, has_it) ? Rank::kInSomeChain : Rank::kUnrelated;
  };
  std::multimap<Rank, Object> ranked;
  for (Object& one : found) {
    const Rank rank = rank_of(one);
    ranked.emplace(rank, std::move(one));
  }
  found.clear();
  for (auto& [rank, one] : ranked) found.push_back(std::move(one));
}

}  // namespace pudica::pkcs11

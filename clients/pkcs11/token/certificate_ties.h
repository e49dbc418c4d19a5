// Which certificates may be taken as a key's. A caller can see those of several teams, and no name
// or signature tells them apart: anyone can certify another's public key, or that of its CA.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "pkcs11/token/object.h"

namespace pudica::pkcs11 {

// Thread-safe.
class CertificateTies {
 public:
  // Whether the certificate's owner answers for the key, or this process wrote it. The owner of one
  // in a chain is that key's ID.
  bool is_tied(const KeyRecord& key, const std::string& owner, std::string_view der);
  void note_written(const Object& certificate);

  // Programs renew a certificate by destroying it first, and write no issuer that they can see.
  void note_chain_removed(const KeyRecord& key);
  std::vector<std::string> removed_chain(const KeyRecord& key);

  // A program reads a key's certificate, and then searches for its issuers.
  void note_read(const Object& leaf);
  // Programs take the first that a search by subject or label finds. `keys` have the chains.
  void put_issuers_first(const Template& wanted, std::span<const std::shared_ptr<const Key>> keys,
                         std::vector<Object>& found);

 private:
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> written_;           // Owner and SHA-256.
  std::map<std::string, std::vector<std::string>> removed_chains_;  // By uid.
  std::shared_ptr<const Key> last_read_;
};

}  // namespace pudica::pkcs11

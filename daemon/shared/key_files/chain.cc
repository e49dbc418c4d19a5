#include "shared/key_files/chain.h"

#include <openssl/x509v3.h>

#include <algorithm>

#include "shared/key_types/matching.h"

namespace pudica {

std::vector<const X509*> find_chain(const std::vector<X509*>& pool, const EVP_PKEY* key) {
  constexpr size_t kMaxChainLength = 16;
  std::vector<const X509*> chain;
  auto next = std::ranges::find_if(pool, [&](X509* each) { return certifies(each, key); });
  while (next != pool.end() && chain.size() < kMaxChainLength) {
    X509* link = *next;
    chain.push_back(link);
    if (X509_self_signed(link, 0) == 1) break;
    next = std::ranges::find_if(pool, [&](X509* issuer) {
      return X509_check_issued(issuer, link) == X509_V_OK && std::ranges::count(chain, issuer) == 0;
    });
  }
  return chain;
}

}  // namespace pudica

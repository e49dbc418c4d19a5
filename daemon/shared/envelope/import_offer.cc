#include "shared/envelope/import_offer.h"

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

bool is_signed(const ImportOffer& offer) {
  const uint8_t* next = byte_data(offer.identity_key);
  const Pkey key(d2i_PUBKEY(nullptr, &next, static_cast<long>(offer.identity_key.size())));
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  const std::string statement = import_key_statement(offer.public_key);
  return key && context &&
         EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), byte_data(offer.identity_signature),
                          offer.identity_signature.size(), byte_data(statement),
                          statement.size()) == 1;
}

}  // namespace

std::string import_key_statement(std::string_view import_public_key) {
  return cat("pudica import key", std::string(1, '\0'), import_public_key);
}

Result<> check_offer(const ImportOffer& offer, std::string_view pinned) {
  if (pinned.empty() || (sha256(offer.identity_key) == pinned && is_signed(offer))) return {};
  const char* cause = offer.identity_signature.empty()
                          ? "it bears no signature, so the daemon is an older one or an impostor; "
                            "upgrade pudicad"
                          : "it comes from another store or an impostor; compare the setting with "
                            "`pudica status` on the signing host";
  return Error{Category::kUnauthenticated, "WRONG_STORE",
               cat("the import key is not signed by store_identity: ", cause)};
}

Result<> check_takes_bound_envelopes(const ImportOffer& offer) {
  if (offer.takes_bound_envelopes) return {};
  return Error{Category::kUnimplemented, "DAEMON_OUTDATED",
               "the daemon takes no envelope that is bound to a key ID; upgrade pudicad and load "
               "its new kernel module"};
}

}  // namespace pudica

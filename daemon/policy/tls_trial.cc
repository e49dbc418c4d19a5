#include "policy/tls_trial.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace pudica::policy {
namespace {

using TrialContext = Owned<SSL_CTX, SSL_CTX_free>;
using TrialSide = Owned<SSL, SSL_free>;

// OpenSSL refuses a weak key or signature here, as the host's security level says.
bool present(const TrialContext& context, const std::vector<Certificate>& chain, const Pkey& key) {
  bool taken = SSL_CTX_use_certificate(context.get(), chain[0].get()) == 1 &&
               SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  for (size_t i = 1; taken && i < chain.size(); ++i) {
    taken = SSL_CTX_add1_chain_cert(context.get(), chain[i].get()) == 1;
  }
  return taken;
}

// A key of a kind or a curve that TLS 1.3 cannot sign with fails only here.
bool shake_hands(const TrialContext& context) {
  const TrialSide client(SSL_new(context.get()));
  const TrialSide server(SSL_new(context.get()));
  BIO* near = nullptr;
  BIO* far = nullptr;
  if (!client || !server || BIO_new_bio_pair(&near, 0, &far, 0) != 1) return false;
  SSL_set_bio(client.get(), near, near);
  SSL_set_bio(server.get(), far, far);
  // A long chain takes several turns.
  for (int turn = 0; turn < 16 && ERR_peek_error() == 0; ++turn) {
    if (SSL_connect(client.get()) == 1) return true;
    if (ERR_peek_error() == 0) SSL_accept(server.get());
  }
  return false;
}

}  // namespace

std::optional<std::string> try_serving(const std::vector<Certificate>& chain, const Pkey& key) {
  const TrialContext context(SSL_CTX_new(TLS_method()));
  ERR_clear_error();
  if (context && present(context, chain, key) && shake_hands(context)) return std::nullopt;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no handshake";
}

}  // namespace pudica::policy

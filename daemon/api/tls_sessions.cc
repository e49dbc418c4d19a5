// Keeps TLS from leaving anything behind that would let a reader of memory in.
//
// A resumed session proves only that the client knows a secret which the daemon's memory held too:
// with the ticket key, anyone can make a session for any certificate. gRPC has no setting for this
// and hides its contexts, so the daemon defines SSL_CTX_new, which gRPC then calls in place of
// OpenSSL's. A client that offers a session gets a full handshake.
#include <dlfcn.h>
#include <openssl/ssl.h>

extern "C" SSL_CTX* SSL_CTX_new(const SSL_METHOD* meth) {
  static const auto next =
      reinterpret_cast<decltype(&SSL_CTX_new)>(dlsym(RTLD_NEXT, "SSL_CTX_new"));
  SSL_CTX* const context = next(meth);
  if (context == nullptr) return nullptr;
  // Without tickets OpenSSL looks a session up in its cache, which stays empty.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return context;
}

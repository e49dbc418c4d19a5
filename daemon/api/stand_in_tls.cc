#include "api/stand_in_tls.h"

#include <openssl/pem.h>

#include "shared/key_types/table.h"

namespace pudica::api {
namespace {

std::string contents_of(const Owned<BIO, BIO_free>& memory) {
  char* text = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &text);
  return {text, text + size};
}

}  // namespace

Result<std::shared_ptr<const policy::TlsContext>> make_stand_in_tls() {
  const Pkey key = PUDICA_TRY(generate_key("p256"));
  const Certificate certificate(X509_new());
  X509* const made = certificate.get();
  const Owned<BIO, BIO_free> key_pem(BIO_new(BIO_s_mem()));
  const Owned<BIO, BIO_free> certificate_pem(BIO_new(BIO_s_mem()));
  PUDICA_TRY(check_openssl(made != nullptr && key_pem && certificate_pem &&
                               X509_set_pubkey(made, key.get()) == 1 &&
                               ASN1_TIME_set(X509_getm_notBefore(made), 0) != nullptr &&
                               ASN1_TIME_set(X509_getm_notAfter(made), 0) != nullptr &&
                               X509_sign(made, key.get(), EVP_sha256()) > 0 &&
                               PEM_write_bio_X509(certificate_pem.get(), made) == 1 &&
                               PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr,
                                                        0, nullptr, nullptr) == 1,
                           "make a certificate"));
  auto tls = std::make_shared<policy::TlsContext>();
  tls->private_key = contents_of(key_pem);
  tls->certificate_chain = tls->client_cas = contents_of(certificate_pem);
  return tls;
}

}  // namespace pudica::api

#include "samples.h"

#include "fuzz.h"
#include "shared/key_types/table.h"

namespace pudica::fuzz {
namespace {

Certificate certify(const Pkey& key, std::string_view subject, const Pkey& issuer_key) {
  Certificate certificate(X509_new());
  X509* made = certificate.get();
  const auto name = [](X509_NAME* field, std::string_view text) {
    return X509_NAME_add_entry_by_txt(field, "CN", MBSTRING_ASC, byte_data(text),
                                      static_cast<int>(text.size()), -1, 0) == 1;
  };
  require(X509_set_version(made, X509_VERSION_3) == 1 &&
              name(X509_get_subject_name(made), subject) &&
              name(X509_get_issuer_name(made), "authority") &&
              ASN1_TIME_set(X509_getm_notBefore(made), 0) != nullptr &&
              ASN1_TIME_set(X509_getm_notAfter(made), 1) != nullptr &&
              X509_set_pubkey(made, key.get()) == 1 &&
              X509_sign(made, issuer_key.get(), EVP_sha256()) > 0,
          "OpenSSL makes a certificate");
  return certificate;
}

}  // namespace

const Samples& Samples::get() {
  static const Samples samples = [] {
    Samples made{Pkey(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{1024})),
                 must(generate_key("p256"))};
    made.authority = certify(made.ec, "authority", made.ec);
    made.leaf = certify(made.rsa, "leaf", made.ec);
    return made;
  }();
  return samples;
}

std::string number_of(const Pkey& key, const char* name) {
  BIGNUM* found = nullptr;
  require(EVP_PKEY_get_bn_param(key.get(), name, &found) == 1, "the key has that number");
  const Bignum number(found);
  std::string bytes(BN_num_bytes(found), 0);
  BN_bn2bin(found, writable_data(bytes));
  return bytes;
}

std::string point_of(const Pkey& key) { return to_der(i2d_PublicKey, key.get()); }

}  // namespace pudica::fuzz

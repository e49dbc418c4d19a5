#include "cli/ca/signing_key.h"

#include <openssl/core_names.h>

#include <algorithm>
#include <array>

#include "cli/core/client.h"
#include "pudica/v1/keys.pb.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/table.h"

namespace pudica::cli::ca {
namespace {

using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

template <typename Owner, typename Decode>
Result<Owner> from_der(Decode decode, std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  Owner object(decode(nullptr, &cursor, std::ssize(der)));
  PUDICA_TRY(check_openssl(object != nullptr, "read DER"));
  return object;
}

const char* name_or_null(const std::string& hash) { return hash.empty() ? nullptr : hash.c_str(); }

Result<DigestContext> begin_verifying(EVP_PKEY* key, const std::string& hash) {
  DigestContext context(EVP_MD_CTX_new());
  PUDICA_TRY(
      check_openssl(context && EVP_DigestVerifyInit_ex(context.get(), nullptr, name_or_null(hash),
                                                       nullptr, nullptr, key, nullptr) == 1,
                    "use the signing key"));
  return context;
}

Result<std::string> sign_in_memory(EVP_PKEY* key, const std::string& hash,
                                   const std::string& body) {
  const DigestContext context(EVP_MD_CTX_new());
  size_t size = EVP_PKEY_get_size(key);
  std::string signature(size, '\0');
  PUDICA_TRY(check_openssl(context &&
                               EVP_DigestSignInit_ex(context.get(), nullptr, name_or_null(hash),
                                                     nullptr, nullptr, key, nullptr) == 1 &&
                               EVP_DigestSign(context.get(), writable_data(signature), &size,
                                              byte_data(body), body.size()) == 1,
                           "sign"));
  return signature.substr(0, size);
}

}  // namespace

std::string certificate_hash_of(const KeyType& type) {
  if (type.certificate_hash == Hash::kNone) return "";
  const std::string name = v1::Hash_Name(static_cast<v1::Hash>(type.certificate_hash));
  return "sha" + name.substr(std::string_view("HASH_SHA").size());
}

Result<SigningKey> SigningKey::in_memory(Pkey key) {
  SigningKey made;
  made.hash_ = EVP_PKEY_is_a(key.get(), "ED25519") == 1 ? "" : "sha256";
  made.sign_ = std::bind_front(sign_in_memory, key.get(), made.hash_);
  made.key_ = std::move(key);
  PUDICA_TRY(made.find_algorithm());
  return made;
}

Result<SigningKey> SigningKey::in_daemon(const Globals& globals, const v1::Key& key,
                                         std::string hash) {
  const KeyType& type = *PUDICA_TRY(key_type_of_public_key(key.public_key()));
  if (!hash.empty() && type.certificate_hash == Hash::kNone) {
    return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
                 cat("an ", type.algorithm.name, " key takes no --hash; leave it out")};
  }
  SigningKey made;
  made.key_ = PUDICA_TRY(from_der<Pkey>(d2i_PUBKEY, key.public_key()));
  made.id_ = key.id();
  made.hash_ = hash.empty() ? certificate_hash_of(type) : std::move(hash);
  PUDICA_TRY(made.find_algorithm());

  v1::SignRequest request;
  v1::Hash number = v1::HASH_UNSPECIFIED;
  if (!made.hash_.empty()) v1::Hash_Parse("HASH_SHA" + made.hash_.substr(3), &number);
  request.set_hash(number);
  request.mutable_key()->set_id(key.id());
  request.mutable_key()->set_uid(key.uid());
  made.sign_ = [globals, request](const std::string& body) mutable -> Result<std::string> {
    request.set_data(body);
    return PUDICA_TRY(call<v1::SignResponse>(globals, "Sign", request)).signature();
  };
  return made;
}

Result<> SigningKey::find_algorithm() {
  const DigestContext context = PUDICA_TRY(begin_verifying(get(), hash_));
  std::array<char, 256> der{};
  std::array<OSSL_PARAM, 2> wanted{
      OSSL_PARAM_construct_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, der.data(), der.size()),
      OSSL_PARAM_construct_end()};
  PUDICA_TRY(check_openssl(
      EVP_PKEY_CTX_get_params(EVP_MD_CTX_get_pkey_ctx(context.get()), wanted.data()) == 1 &&
          wanted[0].return_size <= der.size(),
      "name the signature's algorithm"));
  algorithm_.assign(der.data(), wanted[0].return_size);
  return {};
}

template <typename T>
Result<std::string> SigningKey::signed_der(int (*encode_body)(T*, uint8_t**), T* draft) const {
  std::string body(std::max(encode_body(draft, nullptr), 0), '\0');
  uint8_t* cursor = writable_data(body);
  PUDICA_TRY(check_openssl(!body.empty() && encode_body(draft, &cursor) > 0,
                           "encode what is to be signed"));
  const std::string signature = PUDICA_TRY(sign_(body));
  const DigestContext context = PUDICA_TRY(begin_verifying(get(), hash_));
  if (EVP_DigestVerify(context.get(), byte_data(signature), signature.size(), byte_data(body),
                       body.size()) != 1) {
    return Error{Category::kFailedPrecondition, "UID_MISMATCH",
                 cat("key ", quote(id_), " is not the one in the issuer's certificate; ",
                     "bring that key back, or make a new CA")};
  }
  return der::sequence(body + algorithm_ + der::bit_string(signature));
}

Result<Certificate> SigningKey::sign(X509* draft) const {
  using Identifier = Owned<X509_ALGOR, X509_ALGOR_free>;
  const auto algorithm = PUDICA_TRY(from_der<Identifier>(d2i_X509_ALGOR, algorithm_));
  // OpenSSL has no setter for this field.
  auto* field = const_cast<X509_ALGOR*>(X509_get0_tbs_sigalg(draft));
  PUDICA_TRY(check_openssl(X509_ALGOR_copy(field, algorithm.get()) == 1, "make a certificate"));
  return from_der<Certificate>(d2i_X509, PUDICA_TRY(signed_der(i2d_re_X509_tbs, draft)));
}

Result<std::string> SigningKey::sign(X509_REQ* draft) const {
  return signed_der(i2d_re_X509_REQ_tbs, draft);
}

Result<RevocationList> SigningKey::sign(X509_CRL* draft) const {
  return from_der<RevocationList>(d2i_X509_CRL, PUDICA_TRY(signed_der(i2d_re_X509_CRL_tbs, draft)));
}

// A list's algorithm has not even a getter, so it goes in by way of DER.
Result<RevocationList> SigningKey::blank_list() const {
  const std::string version_2 = der::integer("\x01");
  const std::string some_time = cat("\x17\x0d", "700101000000Z");
  const std::string body = der::sequence(version_2 + algorithm_ + der::sequence("") + some_time);
  return from_der<RevocationList>(d2i_X509_CRL,
                                  der::sequence(body + algorithm_ + der::bit_string("")));
}

}  // namespace pudica::cli::ca

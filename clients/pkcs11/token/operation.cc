#include "pkcs11/token/operation.h"

#include "pkcs11/token/local_crypto.h"

namespace pudica::pkcs11 {
namespace {

constexpr size_t kPkcs1Overhead = 11;
constexpr size_t kLongestEcdsaInput = 1024;

size_t oaep_overhead(Hash hash) { return 2 * size_of(hash) + 2; }

Result<> check_room(const PublicKey& key, Scheme scheme, const PaddingParameters& padding) {
  if (scheme == Scheme::kOaep && oaep_overhead(padding.hash) > key.modulus.size()) {
    return failure(CKR_KEY_SIZE_RANGE, "the key is too small for OAEP with this hash");
  }
  if (scheme == Scheme::kPss &&
      size_of(padding.hash) + padding.salt_length + 2 > (key.modulus_bits() + 6) / 8) {
    return failure(CKR_MECHANISM_PARAM_INVALID, "the key has no room for this hash and salt");
  }
  return {};
}

// The daemon's refusal to use a key, in the standard's terms.
Error explain(const Error& error) {
  const std::string message = cat(error.reason, ": ", error.message);
  if (error.category == Category::kNotFound || error.reason == "UID_MISMATCH" ||
      error.reason == "KEY_DELETED") {
    return failure(CKR_KEY_HANDLE_INVALID, message);
  }
  if (error.category == Category::kPermissionDenied ||
      error.category == Category::kFailedPrecondition) {
    return failure(CKR_KEY_FUNCTION_NOT_PERMITTED, message);
  }
  return error;
}

}  // namespace

Result<> Operation::take_key(const Object& object, Catalog& catalog, Service& service) {
  const bool is_private = function_ == CKF_SIGN || function_ == CKF_DECRYPT;
  if (!object.certificate.empty()) return failure(CKR_KEY_HANDLE_INVALID, "that is a certificate");
  if (object.kind != (is_private ? Kind::kPrivateKey : Kind::kPublicKey)) {
    return failure(CKR_KEY_FUNCTION_NOT_PERMITTED, "that takes the other key of the pair");
  }
  key_ = object.key;
  if (key_->public_key.type() != mechanism_.key_type()) {
    return failure(CKR_KEY_TYPE_INCONSISTENT, "the mechanism is for another type of key");
  }
  if (is_private && !allows(key_->record, mechanism_, function_)) {
    // It may have been allowed since the key was found.
    Result<KeyRecord> fresh = service.get(key_->record);
    if (!fresh.ok()) return explain(fresh.error());
    key_ = PUDICA_TRY(catalog.remember(*std::move(fresh)));
    if (!allows(key_->record, mechanism_, function_)) {
      return failure(key_->can(function_) ? CKR_MECHANISM_INVALID : CKR_KEY_FUNCTION_NOT_PERMITTED,
                     cat("key ", quote(key_->record.id),
                         " is not allowed that; see `pudica key update --allow`"));
    }
  }
  return check_room(key_->public_key, mechanism_.scheme, padding_);
}

Result<Operation> Operation::begin(CK_FLAGS function, const CK_MECHANISM& given,
                                   CK_OBJECT_HANDLE key, Catalog& catalog, Service& service) {
  const Mechanism& mechanism = *PUDICA_TRY(find_mechanism(given.mechanism, function));
  Operation operation(function, mechanism, PUDICA_TRY(parse_parameters(mechanism, given)));
  if (function != CKF_DIGEST) {
    const Object object = PUDICA_TRY(catalog.get(key, CKR_KEY_HANDLE_INVALID));
    PUDICA_TRY(operation.take_key(object, catalog, service));
  }
  if (mechanism.hash != Hash::kNone) {
    Digest& digest = operation.digest_ = Digest(EVP_MD_CTX_new());
    PUDICA_TRY(check_openssl(digest && EVP_DigestInit(digest.get(), digest_of(mechanism.hash)) == 1,
                             "hash"));
  }
  return operation;
}

size_t Operation::longest_input() const {
  const size_t modulus_size = key_->public_key.modulus.size();
  switch (mechanism_.scheme) {
    case Scheme::kPkcs1:
      return modulus_size - kPkcs1Overhead;
    case Scheme::kPss:
      return size_of(padding_.hash);
    case Scheme::kOaep:
      return modulus_size - (function_ == CKF_ENCRYPT ? oaep_overhead(padding_.hash) : 0);
    case Scheme::kEcdsa:
      return kLongestEcdsaInput;
    default:
      return modulus_size;
  }
}

Error Operation::bad_length() const {
  return failure(function_ == CKF_DECRYPT ? CKR_ENCRYPTED_DATA_LEN_RANGE : CKR_DATA_LEN_RANGE,
                 "the input's length does not fit the key and mechanism");
}

size_t Operation::output_size() const {
  if (function_ == CKF_DIGEST) return size_of(mechanism_.hash);
  const size_t size = key_->public_key.signature_size();
  return output_size_is_exact() ? size : size - oaep_overhead(padding_.hash);
}

bool Operation::output_size_is_exact() const {
  return function_ != CKF_DECRYPT || mechanism_.scheme != Scheme::kOaep;
}

Result<> Operation::update(std::string_view part) {
  has_parts_ = true;
  if (digest_) {
    return check_openssl(EVP_DigestUpdate(digest_.get(), part.data(), part.size()) == 1, "hash");
  }
  if (part.size() > longest_input() - buffer_.size()) return bad_length();
  buffer_ += part;
  return {};
}

Result<std::string> Operation::whole_input(std::string_view last) const {
  if (digest_) {
    const Digest copy(EVP_MD_CTX_new());
    std::string digest(size_of(mechanism_.hash), '\0');
    PUDICA_TRY(check_openssl(copy && EVP_MD_CTX_copy(copy.get(), digest_.get()) == 1 &&
                                 EVP_DigestUpdate(copy.get(), last.data(), last.size()) == 1 &&
                                 EVP_DigestFinal(copy.get(), writable_data(digest), nullptr) == 1,
                             "hash"));
    return digest;
  }
  const Scheme scheme = mechanism_.scheme;
  const size_t longest = longest_input();
  if (last.size() > longest - buffer_.size()) return bad_length();
  std::string input = cat(buffer_, last);
  const bool must_be_full = scheme == Scheme::kPss || function_ == CKF_DECRYPT;
  if (must_be_full ? input.size() != longest : scheme == Scheme::kEcdsa && input.empty()) {
    return bad_length();
  }
  if (scheme == Scheme::kRawRsa || function_ == CKF_DECRYPT) {
    input.insert(0, longest - input.size(), '\0');
    if (input >= key_->public_key.modulus) {
      return failure(function_ == CKF_DECRYPT ? CKR_ENCRYPTED_DATA_INVALID : CKR_DATA_INVALID,
                     "the input is not below the modulus");
    }
  }
  return input;
}

Result<std::string> Operation::ask_daemon(std::string_view input, Service& service) const {
  switch (mechanism_.scheme) {
    case Scheme::kPkcs1:
      return service.sign_pkcs1(key_->record, mechanism_.hash, input);
    case Scheme::kPss:
      return service.sign_pss(key_->record, padding_, input);
    case Scheme::kEcdsa:
      return service.sign_ecdsa(key_->record, input);
    case Scheme::kOaep:
      return service.decrypt(key_->record, padding_, input);
    default:
      return service.raw_rsa(key_->record, input);
  }
}

Result<std::string> Operation::finish(std::string_view last, Service& service) const {
  std::string input = PUDICA_TRY(whole_input(last));
  if (function_ == CKF_DIGEST) return input;
  if (function_ == CKF_ENCRYPT) return encrypt(*key_, mechanism_.scheme, padding_, input);
  Result<std::string> output = ask_daemon(input, service);
  if (!output.ok()) return explain(output.error());
  if (output_size_is_exact() ? output->size() != output_size() : output->size() > output_size()) {
    return Error{Category::kInternal, "BAD_ANSWER",
                 cat("a result of ", output->size(), " bytes does not fit the key")};
  }
  return output;
}

Result<> Operation::check(std::string_view last, std::string_view signature) const {
  return verify(*key_, mechanism_.scheme, padding_, PUDICA_TRY(whole_input(last)), signature);
}

}  // namespace pudica::pkcs11

#include "pkcs11/token/operation.h"

namespace pudica::pkcs11 {
namespace {

// The daemon's refusal to use a key, in the standard's terms.
Error explain_use(const Error& error) {
  const std::string message = cat(error.reason, ": ", error.message);
  if (error.category == Category::kNotFound || error.reason == "UID_MISMATCH" ||
      error.reason == "KEY_DELETED") {
    return failure(CKR_KEY_HANDLE_INVALID, message);
  }
  if (error.reason == "APPROVAL_REQUIRED") return failure(CKR_FUNCTION_REJECTED, message);
  if (error.category == Category::kPermissionDenied ||
      error.category == Category::kFailedPrecondition) {
    return failure(CKR_KEY_FUNCTION_NOT_PERMITTED, message);
  }
  return error;
}

}  // namespace

Result<> Operation::take_key(const Object& object, Catalog& catalog, Service& service) {
  const bool is_private = function_ == CKF_SIGN || function_ == CKF_DECRYPT;
  if (object.is_certificate()) return failure(CKR_KEY_HANDLE_INVALID, "that is a certificate");
  if (object.kind != (is_private ? Kind::kPrivateKey : Kind::kPublicKey)) {
    return failure(CKR_KEY_FUNCTION_NOT_PERMITTED, "that takes the other key of the pair");
  }
  key_ = object.key;
  if (&key_->algorithm != mechanism_.algorithm) {
    return failure(CKR_KEY_TYPE_INCONSISTENT, "the mechanism is for another type of key");
  }
  if (is_private && !allows(key_->record, mechanism_, function_)) {
    // It may have been allowed since the key was found.
    Result<KeyRecord> fresh = service.get(key_->record);
    if (!fresh.ok()) return explain_use(fresh.error());
    key_ = PUDICA_TRY(catalog.remember(*std::move(fresh)));
    if (!allows(key_->record, mechanism_, function_)) {
      return failure(key_->can(function_) ? CKR_MECHANISM_INVALID : CKR_KEY_FUNCTION_NOT_PERMITTED,
                     cat("key ", quote(key_->record.id),
                         " is not allowed that; see `pudica key update --allow`"));
    }
  }
  const auto check_parameters = mechanism_.family->check_parameters;
  return check_parameters != nullptr ? check_parameters(context()) : Result<>();
}

Result<Operation> Operation::begin(CK_FLAGS function, const CK_MECHANISM& given,
                                   CK_OBJECT_HANDLE key, Catalog& catalog, Service& service) {
  const OfferedMechanism& mechanism = *PUDICA_TRY(find_mechanism(given.mechanism, function));
  Operation operation(function, mechanism,
                      PUDICA_TRY(mechanism.family->parse_parameters(mechanism.hash, given)));
  if (function != CKF_DIGEST) {
    const Object object = PUDICA_TRY(catalog.get(key, CKR_KEY_HANDLE_INVALID));
    PUDICA_TRY(operation.take_key(object, catalog, service));
  }
  if (operation.input_hash() != Hash::kNone) {
    const EVP_MD* hash = Digest::of(operation.input_hash()).algorithm;
    DigestContext& digest = operation.digest_ = DigestContext(EVP_MD_CTX_new());
    PUDICA_TRY(check_openssl(digest && EVP_DigestInit(digest.get(), hash) == 1, "hash"));
  }
  return operation;
}

Context Operation::context() const {
  return {function_, parameters_, key_->record, key_->public_key, key_->openssl_key};
}

Hash Operation::input_hash() const {
  return mechanism_.hash != Hash::kNone ? mechanism_.hash : parameters_.prehash;
}

Error Operation::bad_length() const {
  const auto [least, most] = mechanism_.family->input_size(context());
  return failure(function_ == CKF_DECRYPT ? CKR_ENCRYPTED_DATA_LEN_RANGE : CKR_DATA_LEN_RANGE,
                 cat("with this key and mechanism, the input must have ",
                     least == most ? "" : cat(least, " to "), most, " bytes",
                     mechanism_.family->for_longer_input));
}

SizeRange Operation::output_size() const {
  if (function_ != CKF_DIGEST) return mechanism_.family->output_size(context());
  const size_t size = Digest::of(mechanism_.hash).size;
  return {size, size};
}

Result<> Operation::update(std::string_view part) {
  has_parts_ = true;
  if (digest_) {
    return check_openssl(EVP_DigestUpdate(digest_.get(), part.data(), part.size()) == 1, "hash");
  }
  if (part.size() > mechanism_.family->input_size(context()).most - buffer_.size()) {
    return bad_length();
  }
  buffer_ += part;
  return {};
}

Result<std::string> Operation::whole_input(std::string_view last) const {
  if (digest_) {
    const DigestContext copy(EVP_MD_CTX_new());
    std::string digest(Digest::of(input_hash()).size, '\0');
    PUDICA_TRY(check_openssl(copy && EVP_MD_CTX_copy(copy.get(), digest_.get()) == 1 &&
                                 EVP_DigestUpdate(copy.get(), last.data(), last.size()) == 1 &&
                                 EVP_DigestFinal(copy.get(), writable_data(digest), nullptr) == 1,
                             "hash"));
    return digest;
  }
  const MechanismFamily& family = *mechanism_.family;
  const SizeRange size = family.input_size(context());
  if (last.size() > size.most - buffer_.size() || buffer_.size() + last.size() < size.least) {
    return bad_length();
  }
  std::string input = cat(buffer_, last);
  if (family.prepare_input == nullptr) return input;
  return family.prepare_input(context(), std::move(input));
}

Result<std::string> Operation::finish(std::string_view last, Service& service) const {
  std::string input = PUDICA_TRY(whole_input(last));
  if (function_ == CKF_DIGEST) return input;
  if (function_ == CKF_ENCRYPT) return mechanism_.family->encrypt(context(), input);
  Result<std::string> output = mechanism_.family->ask_daemon(context(), input, service);
  if (!output.ok()) return explain_use(output.error());
  if (const SizeRange size = output_size();
      output->size() < size.least || output->size() > size.most) {
    return Error{Category::kInternal, "BAD_ANSWER",
                 cat("a result of ", output->size(), " bytes does not fit the key")};
  }
  return output;
}

Result<> Operation::check(std::string_view last, std::string_view signature) const {
  const std::string input = PUDICA_TRY(whole_input(last));
  if (signature.size() != key_->public_key.signature_size) {
    return failure(CKR_SIGNATURE_LEN_RANGE, "the signature's length does not fit the key");
  }
  return mechanism_.family->verify(context(), input, signature);
}

}  // namespace pudica::pkcs11

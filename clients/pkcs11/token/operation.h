// A signature, verification, encryption, decryption or digest between its Init and its end.
#pragma once

#include <memory>
#include <string>

#include "pkcs11/token/catalog.h"
#include "pkcs11/token/table.h"

namespace pudica::pkcs11 {

class Operation {
 public:
  // `function` is CKF_SIGN, CKF_VERIFY, CKF_ENCRYPT, CKF_DECRYPT or, with no key, CKF_DIGEST.
  static Result<Operation> begin(CK_FLAGS function, const CK_MECHANISM& given, CK_OBJECT_HANDLE key,
                                 Catalog& catalog, Service& service);

  Result<> update(std::string_view part);
  [[nodiscard]] bool has_parts() const { return has_parts_; }

  // Exact, except for a plaintext that was padded.
  [[nodiscard]] SizeRange output_size() const;

  // These two take the last of the input and change nothing, so a caller whose buffer proves too
  // small can come again.
  Result<std::string> finish(std::string_view last, Service& service) const;
  Result<> check(std::string_view last, std::string_view signature) const;

 private:
  using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

  Operation(CK_FLAGS function, const OfferedMechanism& mechanism, MechanismParameters parameters)
      : function_(function), mechanism_(mechanism), parameters_(std::move(parameters)) {}

  Result<> take_key(const Object& object, Catalog& catalog, Service& service);
  [[nodiscard]] Context context() const;
  // What the module hashes the input with, if anything.
  [[nodiscard]] Hash input_hash() const;
  [[nodiscard]] Error bad_length() const;
  Result<std::string> whole_input(std::string_view last) const;

  CK_FLAGS function_;
  OfferedMechanism mechanism_;
  MechanismParameters parameters_;
  std::shared_ptr<const Key> key_;
  DigestContext digest_;  // The parts so far, if the mechanism hashes.
  std::string buffer_;    // Otherwise.
  bool has_parts_ = false;
};

}  // namespace pudica::pkcs11

// The PKCS#11 module, used properly, with a daemon whose answers are edited.
#include "pkcs11_daemon.h"
#include "pkcs11_host.h"

namespace pudica::fuzz {
namespace {

enum Errand : uint8_t { kList, kUseRsa, kUseEc, kAdd, kChange, kErrands };

std::vector<CK_OBJECT_HANDLE> find_by(Host& host, CK_ATTRIBUTE_TYPE type, const std::string& name,
                                      CK_OBJECT_CLASS object_class) {
  return host.find(Attributes({{type, name}, {CKA_CLASS, ulong_value(object_class)}}));
}

void use_rsa(Host& host) {
  CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA256, CKG_MGF1_SHA256, 32};
  CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256};
  const std::string block(128, 1);
  for (const CK_OBJECT_HANDLE key : find_by(host, CKA_LABEL, "rsa", CKO_PRIVATE_KEY)) {
    host.operate(CKF_SIGN, {CKM_RSA_PKCS}, key, "digest info");
    host.operate(CKF_SIGN, {CKM_SHA256_RSA_PKCS_PSS, &pss, sizeof pss}, key, "message");
    host.operate(CKF_SIGN, {CKM_RSA_X_509}, key, block);
    host.operate(CKF_DECRYPT, {CKM_RSA_PKCS_OAEP, &oaep, sizeof oaep}, key, block);
  }
  for (const CK_OBJECT_HANDLE key : find_by(host, CKA_ID, "rsa", CKO_PUBLIC_KEY)) {
    host.operate(CKF_VERIFY, {CKM_SHA256_RSA_PKCS}, key, "message");
    host.operate(CKF_ENCRYPT, {CKM_RSA_PKCS}, key, "message");
  }
}

void use_ec(Host& host) {
  for (const CK_OBJECT_HANDLE key : find_by(host, CKA_ID, "ec", CKO_PRIVATE_KEY)) {
    host.operate(CKF_SIGN, {CKM_ECDSA_SHA256}, key, "message");
  }
  for (const CK_OBJECT_HANDLE key : find_by(host, CKA_LABEL, "ec", CKO_PUBLIC_KEY)) {
    host.operate(CKF_VERIFY, {CKM_ECDSA}, key, "digest");
  }
}

void change_objects(Host& host) {
  host.create(Attributes(SoundTemplates::get().leaf));
  for (const CK_OBJECT_CLASS object_class : {CKO_CERTIFICATE, CKO_PRIVATE_KEY}) {
    for (const CK_OBJECT_HANDLE object : find_by(host, CKA_LABEL, "rsa", object_class)) {
      Attributes label(Values{{CKA_LABEL, "renamed"}});
      host.note(C_SetAttributeValue(host.session(), object, label.data(), label.size()));
      host.note(C_DestroyObject(host.session(), object));
    }
  }
}

bool run_replies(Input input) {
  const int errand = input.next() % kErrands;
  Spoiler spoil(input);
  Host host(spoil);
  if (errand == kUseRsa) use_rsa(host);
  if (errand == kUseEc) use_ec(host);
  if (errand == kChange) change_objects(host);
  if (errand == kAdd) {
    host.generate({CKM_EC_KEY_PAIR_GEN}, Attributes({}), Attributes(SoundTemplates::get().new_ec));
    host.create(Attributes(SoundTemplates::get().ec_private));
  }
  if (errand == kList) {
    const std::vector<CK_OBJECT_HANDLE> objects = host.find(Attributes({}));
    require(objects.size() == 6 || spoil.changed_any(), "both keys and the chain are listed");
    for (const CK_OBJECT_HANDLE object : objects) host.read_all(object);
  }
  return host.all_succeeded();
}

Seeds reply_seeds() {
  Seeds seeds;
  for (char errand = 0; errand < kErrands; ++errand) {
    Spoiler::add_seeds(seeds, std::string{errand}, kReplySites);
  }
  return seeds;
}

}  // namespace

Target pkcs11_reply_target() { return {reply_seeds, run_replies}; }

}  // namespace pudica::fuzz

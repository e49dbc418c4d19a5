#include "cli/keys/token_mover.h"

#include <openssl/core_names.h>

#include <algorithm>

#include "cli/core/output.h"
#include "cli/keys/import_key.h"
#include "pudica/v1/certificates.pb.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

using softhsm::Companions;
using softhsm::Fate;
using softhsm::Object;
using softhsm::ObjectClass;

// As the store writes it, whichever way the token spelled the curve.
std::string stored_form_of(EVP_PKEY* key) {
  if (EVP_PKEY_is_a(key, "EC") == 1) {
    EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_ENCODING, OSSL_PKEY_EC_ENCODING_GROUP);
    EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                   OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED);
  }
  return to_der(i2d_PUBKEY, key);
}

const std::string& token_label_of(const v1::Key& key) {
  return key.has_pkcs11_label() ? key.pkcs11_label() : key.label();
}

// What is left out follows the private key.
v1::Pkcs11Names names_apart(const Object& object, const Object& private_key) {
  v1::Pkcs11Names names;
  if (object.label != private_key.label) names.set_label(object.label);
  if (object.id != private_key.id) names.set_id(object.id);
  return names;
}

// Where a key in the store is not what the token had.
std::vector<std::string> differences(const Object& object, const v1::Key& key) {
  std::vector<std::string> notes;
  if (key.state() == v1::KEY_STATE_DISABLED) notes.emplace_back("it is disabled here");
  if (key.state() == v1::KEY_STATE_DELETED) notes.emplace_back("it is deleted here");
  if (!object.label.empty() && token_label_of(key) != object.label) {
    notes.push_back(cat("its CKA_LABEL here is ", quote(token_label_of(key))));
  }
  if (!object.id.empty() && key.pkcs11_id() != object.id) {
    notes.push_back(cat("its CKA_ID here is ", to_hex(key.pkcs11_id())));
  }
  if (std::ranges::count(key.allowed_operations(), v1::OPERATION_DECRYPT) > 0) {
    notes.emplace_back("it may decrypt");
  } else if (object.decrypts) {
    notes.emplace_back("it no longer decrypts, unless `pudica key update --allow` lets it");
  }
  if (object.asks_for_pin) notes.emplace_back("CKA_ALWAYS_AUTHENTICATE is not kept");
  if (object.lists_mechanisms) notes.emplace_back("CKA_ALLOWED_MECHANISMS is not kept");
  return notes;
}

// Calls `take` for each page. A caller without the role to list sees nothing.
template <typename Response, typename Request, typename Take>
Result<> for_each_page(Client& client, const std::string& method, Request request, Take take) {
  do {
    const Result<Response> page = client.call<Response>(method, request);
    if (!page.ok()) {
      return page.error().category == Category::kPermissionDenied ? Result<>() : page.error();
    }
    take(*page);
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  return {};
}

}  // namespace

Result<TokenMover> TokenMover::connect(const Globals& globals, const MoveOptions& options) {
  TokenMover mover(PUDICA_TRY(Client::connect(globals)), options);
  PUDICA_TRY(fetch_import_offer(mover.client_));  // So that no PIN is asked for in vain.
  const Result<> surveyed = mover.survey();
  // An older daemon lists no certificates, and would drop the objects' names without a word.
  if (!surveyed.ok() && surveyed.error().category == Category::kUnimplemented) {
    return Error{Category::kUnimplemented, "DAEMON_OUTDATED",
                 "this daemon cannot keep a token's labels and certificates; upgrade pudicad"};
  }
  PUDICA_TRY(surveyed);
  return mover;
}

Result<> TokenMover::survey() {
  v1::ListKeysRequest all_keys;
  all_keys.set_page_size(1000);
  PUDICA_TRY(
      for_each_page<v1::ListKeysResponse>(client_, "ListKeys", all_keys, [&](const auto& page) {
        for (const v1::Key& key : page.keys()) {
          if (key.state() == v1::KEY_STATE_DAMAGED) continue;
          if (key.state() != v1::KEY_STATE_DELETED) earlier_labels_.insert(token_label_of(key));
          remember(key);
        }
      }));
  return for_each_page<v1::ListCertificatesResponse>(
      client_, "ListCertificates", v1::ListCertificatesRequest(), [&](const auto& page) {
        for (const v1::Certificate& each : page.certificates()) {
          if (!each.damaged()) certificate_ids_.insert(each.id());
        }
      });
}

void TokenMover::remember(v1::Key key) {
  auto& chain = *key.mutable_certificate_chain();
  if (chain.size() > 1) chain.DeleteSubrange(1, chain.size() - 1);  // Issuers would only take room.
  keys_.try_emplace(key.public_key(), key);
}

Result<std::string> TokenMover::suggest_id(const std::string& wish) {
  v1::SuggestKeyIdRequest request;
  request.set_wish(wish.starts_with(options_.prefix) ? wish : options_.prefix + wish);
  return PUDICA_TRY(client_.call<v1::SuggestKeyIdResponse>("SuggestKeyId", request)).id();
}

void TokenMover::attempt(Item& item, const std::function<Result<>()>& step) {
  const Result<> done = lost_ ? Result<>(*lost_) : step();
  if (done.ok()) return;
  const Error& error = done.error();
  if (error.category == Category::kUnavailable || error.category == Category::kDeadlineExceeded) {
    lost_ = error;
  }
  const bool not_offered = error.reason == "UNSUPPORTED_KEY" || error.reason == "WEAK_KEY";
  item.settle(not_offered ? Fate::kLeft : Fate::kFailed, error.message);
}

Result<> TokenMover::add_key(Item& item, Pkey key, const Companions& companions) {
  const Object& object = *item.object;
  v1::ImportKeyRequest request;
  v1::KeySettings& settings = *request.mutable_settings();
  if (object.signs) settings.add_allowed_operations(v1::OPERATION_SIGN);
  if (object.decrypts && options_.allow_decrypt)
    settings.add_allowed_operations(v1::OPERATION_DECRYPT);
  if (settings.allowed_operations().empty()) {
    item.settle(Fate::kLeft, object.decrypts ? "it only decrypts; --allow-decrypt moves it"
                                             : "it may neither sign nor decrypt");
    return {};
  }
  if (!object.label.empty()) settings.set_pkcs11_label(object.label);
  settings.set_pkcs11_id(object.id);
  if (companions.public_key != nullptr) {
    const v1::Pkcs11Names names = names_apart(*companions.public_key->object, object);
    if (names.has_label() || names.has_id()) *settings.mutable_public_key_names() = names;
  }
  if (companions.certificate != nullptr) {
    *settings.mutable_certificate_names() = names_apart(*companions.certificate->object, object);
    settings.mutable_certificate_chain()->Assign(companions.chain.begin(), companions.chain.end());
  }
  request.set_id(PUDICA_TRY(suggest_id(object.label.empty() ? to_hex(object.id) : object.label)));

  const v1::Key stored = PUDICA_TRY(import_key(client_, std::move(key), request));
  remember(stored);
  item.fate = Fate::kMoved;
  item.key_id = stored.id();
  item.notes = differences(object, stored);
  if (earlier_labels_.contains(object.label)) {
    item.notes.emplace_back("a key that was here before has this CKA_LABEL too");
  }
  return {};
}

// A key that is here already stays as its owner has left it, but for gaining a first certificate.
Result<> TokenMover::complete_key(const v1::Key& stored, const Item& item,
                                  const Companions& companions) {
  Item& certificate = *companions.certificate;
  if (!stored.certificate_chain().empty()) {
    if (stored.certificate_chain(0) != companions.chain[0]) {
      certificate.settle(Fate::kLeft, "its key has another certificate here");
    }
    return {};
  }
  if (stored.state() == v1::KEY_STATE_DELETED) {
    certificate.settle(Fate::kLeft, "its key is deleted here");
    return {};
  }
  v1::UpdateKeyRequest request;
  request.mutable_key()->set_id(stored.id());
  request.mutable_key()->set_uid(stored.uid());
  request.mutable_certificate_chain()->mutable_certificates()->Assign(companions.chain.begin(),
                                                                      companions.chain.end());
  *request.mutable_certificate_names() = names_apart(*certificate.object, *item.object);
  PUDICA_TRY(client_.call<v1::KeyResponse>("UpdateKey", request));
  certificate.fate = Fate::kMoved;
  return {};
}

void TokenMover::move_key(const softhsm::Token& token, softhsm::Inventory& inventory, Item& item) {
  Result<Pkey> key = token.private_key(item.file);
  const Companions companions =
      inventory.companions_of(*item.object, key.ok() ? key->get() : nullptr);
  const auto found = key.ok() ? keys_.find(stored_form_of(key->get())) : keys_.end();
  if (found == keys_.end()) {
    attempt(item,
            [&]() -> Result<> { return add_key(item, PUDICA_TRY(std::move(key)), companions); });
  } else {
    key->reset();
    item.fate = Fate::kPresent;
    item.key_id = found->second.id();
    item.notes = differences(*item.object, found->second);
    if (companions.certificate != nullptr) {
      attempt(*companions.certificate,
              [&] { return complete_key(found->second, item, companions); });
    }
  }
  for (Item* companion : {companions.public_key, companions.certificate}) {
    if (companion == nullptr) continue;
    companion->key_id = item.key_id;
    if (companion->fate != Fate::kOpen) continue;
    companion->fate = item.fate;
    if (item.key_id.empty()) companion->notes = {"it stays with its private key"};
  }
}

Result<> TokenMover::add_certificate(Item& item) {
  v1::CreateCertificateRequest request;
  v1::Certificate& certificate = *request.mutable_certificate();
  certificate.set_der(to_der(i2d_X509, item.certificate.get()));
  certificate.set_pkcs11_label(item.object->label);
  certificate.set_pkcs11_id(item.object->id);
  // The next run comes to the same ID.
  const std::string digest =
      sha256(cat(sha256(certificate.der()), sha256(item.object->label), sha256(item.object->id)));
  certificate.set_id(to_hex(digest.substr(0, 16)));
  if (certificate_ids_.contains(certificate.id())) {
    item.fate = Fate::kPresent;
    return {};
  }
  if (!options_.prefix.empty()) certificate.set_owner(options_.prefix + "certificates");
  PUDICA_TRY(client_.call<v1::CertificateResponse>("CreateCertificate", request));
  certificate_ids_.insert(certificate.id());
  item.fate = Fate::kMoved;
  return {};
}

void TokenMover::move_all(const softhsm::Token& token, softhsm::Inventory& inventory) {
  const std::vector<Item*> private_keys = inventory.open_items(ObjectClass::kPrivateKey);
  ProgressMeter meter("Moving keys");
  for (size_t done = 0; done < private_keys.size(); ++done) {
    meter.show(done, private_keys.size());
    move_key(token, inventory, *private_keys[done]);
  }
  for (Item* item : inventory.open_items(ObjectClass::kCertificate)) {
    attempt(*item, [&] { return add_certificate(*item); });
  }
  for (Item& item : inventory.items()) {
    if (item.fate == Fate::kOpen) {
      item.settle(Fate::kLeft,
                  item.object->object_class == ObjectClass::kPublicKey
                      ? "Pudica keeps one public key with each private key, and none alone"
                      : "Pudica keeps key pairs and certificates only");
    }
    if (item.object && item.object->trusted && item.fate <= Fate::kPresent) {
      item.notes.emplace_back("CKA_TRUSTED is not kept");
    }
  }
}

}  // namespace pudica::cli

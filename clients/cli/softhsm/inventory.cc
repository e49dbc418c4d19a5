#include "cli/softhsm/inventory.h"

#include <algorithm>
#include <tuple>

#include "shared/base/text.h"
#include "shared/key_files/chain.h"
#include "shared/key_types/matching.h"

namespace pudica::cli::softhsm {
namespace {

Item read_item(const Token& token, const std::string& file) {
  Item item{.file = file};
  Result<Object> object = token.object(file);
  if (!object.ok()) {
    item.settle(Fate::kFailed, object.error().message);
    return item;
  }
  item.object = *std::move(object);
  if (item.object->object_class == ObjectClass::kCertificate) {
    const uint8_t* cursor = byte_data(item.object->certificate);
    item.certificate.reset(d2i_X509(nullptr, &cursor, std::ssize(item.object->certificate)));
    if (!item.certificate) item.settle(Fate::kLeft, "it is no X.509 certificate in DER");
  }
  return item;
}

bool comes_before(const Item& one, const Item& other) {
  if (!one.object || !other.object) return one.object && !other.object;
  const auto rank = [](const Object& each) {
    return std::tie(each.object_class, each.label, each.id);
  };
  return rank(*one.object) < rank(*other.object);
}

bool outlasts(const Item* one, const Item* other) {
  return ASN1_TIME_compare(X509_get0_notAfter(one->certificate.get()),
                           X509_get0_notAfter(other->certificate.get())) > 0;
}

}  // namespace

Result<Inventory> Inventory::read(const Token& token) {
  Inventory inventory;
  for (const std::string& file : PUDICA_TRY(token.files())) {
    inventory.items_.push_back(read_item(token, file));
  }
  std::ranges::stable_sort(inventory.items_, comes_before);
  return inventory;
}

std::vector<Item*> Inventory::open_items(ObjectClass object_class) {
  std::vector<Item*> found;
  for (Item& item : items_) {
    if (item.fate == Fate::kOpen && item.object->object_class == object_class)
      found.push_back(&item);
  }
  return found;
}

Companions Inventory::companions_of(const Object& private_key, const EVP_PKEY* key) {
  const auto best_of = [&](ObjectClass object_class, const auto& fits) {
    Item* best = nullptr;
    const auto shares_id = [&](const Item* item) { return item->object->id == private_key.id; };
    const auto is_better = [&](const Item* item) {
      if (shares_id(item) != shares_id(best)) return shares_id(item);
      return item->certificate && outlasts(item, best);
    };
    for (Item* item : open_items(object_class)) {
      const bool belongs =
          key != nullptr ? fits(*item) : !private_key.id.empty() && shares_id(item);
      if (belongs && (best == nullptr || is_better(item))) best = item;
    }
    return best;
  };
  const std::string mark = key != nullptr ? public_mark_of(key) : "";
  Companions found{
      .public_key = best_of(ObjectClass::kPublicKey,
                            [&](const Item& item) { return item.object->public_mark == mark; }),
      .certificate = best_of(ObjectClass::kCertificate, [&](const Item& item) {
        return certifies(item.certificate.get(), key);
      })};
  if (found.certificate == nullptr) return found;

  // An issuer may be another key's own certificate, and so be settled already.
  std::vector<X509*> pool{found.certificate->certificate.get()};
  for (const Item& item : items_) {
    if (item.certificate && &item != found.certificate) pool.push_back(item.certificate.get());
  }
  for (const X509* link : find_chain(pool, key)) found.chain.push_back(to_der(i2d_X509, link));
  return found;
}

}  // namespace pudica::cli::softhsm

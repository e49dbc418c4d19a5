#include "unseal/open_header.h"

#include <algorithm>
#include <cstring>

#include "pudica/v1/stored.pb.h"
#include "shared/base/cipher.h"
#include "shared/base/text.h"
#include "shared/envelope/sealing.h"
#include "shared/key_types/table.h"
#include "shared/secrets/input.h"
#include "store/core/formats.h"
#include "unseal/consent.h"

namespace pudica::unseal {
namespace {

namespace stored = v1::stored;

bool parse(std::string_view bytes, stored::Header& header) {
  return store::decode_header(bytes) && header.ParseFromString(std::string(bytes)) &&
         header.slots_size() <= kMaxSlots;
}

bool has_slot(std::span<const SlotInfo> slots, std::string_view name) {
  return std::ranges::find(slots, name, &SlotInfo::name) != slots.end();
}

int index_of(std::span<const SlotInfo> slots, std::string_view name) {
  return static_cast<int>(std::ranges::find(slots, name, &SlotInfo::name) - slots.begin());
}

bool is_slot_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= 63 && std::ranges::all_of(name, allowed);
}

}  // namespace

std::vector<SlotInfo> list_slots(std::string_view header) {
  stored::Header parsed;
  std::vector<SlotInfo> slots;
  if (!parse(header, parsed)) return slots;
  for (const stored::Slot& slot : parsed.slots()) slots.push_back(describe_slot(slot));
  return slots;
}

Result<> check_can_add(std::span<const SlotInfo> slots, std::string_view name) {
  if (!is_slot_name(name)) {
    return Error{
        Category::kInvalidArgument, "BAD_SLOT",
        cat(quote(name), " is no slot name; use 1 to 63 letters, digits, '.', '_' or '-'")};
  }
  if (has_slot(slots, name)) {
    return Error{Category::kAlreadyExists, "BAD_SLOT",
                 cat("there is a slot ", quote(name), " already; choose another name")};
  }
  if (slots.size() >= kMaxSlots) {
    return Error{Category::kResourceExhausted, "BAD_SLOT",
                 cat("all ", kMaxSlots, " slots are taken; remove one first")};
  }
  return {};
}

Result<> check_can_remove(std::span<const SlotInfo> slots, std::string_view name) {
  if (!has_slot(slots, name)) {
    return Error{Category::kNotFound, "BAD_SLOT",
                 cat("there is no slot ", quote(name), "; `pudica slot list` names them")};
  }
  if (slots.size() == 1) {
    return Error{Category::kFailedPrecondition, "BAD_SLOT",
                 "without its last slot the store could never be unsealed; add another first"};
  }
  return {};
}

Result<> check_can_reshare(std::span<const SlotInfo> slots, std::string_view name) {
  const auto slot = std::ranges::find(slots, name, &SlotInfo::name);
  if (slot != slots.end() && slot->split) return {};
  return Error{Category::kNotFound, "BAD_SLOT",
               cat("there is no split slot ", quote(name), "; `pudica slot list` names them")};
}

Result<> check_counts(const NewSplitSlot& slot) {
  if (slot.threshold >= kMinThreshold && slot.threshold <= slot.shares &&
      slot.shares <= kMaxShares) {
    return {};
  }
  return Error{
      Category::kInvalidArgument, "BAD_SLOT",
      cat("a slot cannot need ", slot.threshold, " of ", slot.shares, " shares; make up to ",
          kMaxShares, ", with a threshold from ", kMinThreshold, " to their number")};
}

OpenHeader::OpenHeader() : header_(std::make_shared<stored::Header>()) {}

Result<OpenHeader> OpenHeader::create(std::span<const NewSlot> slots) {
  OpenHeader created;
  created.header_->set_store_id(random_bytes(store::kIdentifierSize));
  PUDICA_TRY(created.make_keys(1));
  for (const NewSlot& slot : slots) PUDICA_TRY(created.add_slot(slot));
  created.header_->set_revision(slots.empty() ? 0 : 1);
  return created;
}

Result<OpenHeader> OpenHeader::open(std::string_view header, std::string_view secret) {
  return open(header, [&](std::string_view) { return SlotSecret{Secret::copy_of(secret)}; });
}

Result<OpenHeader> OpenHeader::open(std::string_view header, const AskSecret& ask) {
  OpenHeader opened;
  if (!parse(header, *opened.header_)) {
    return Error{Category::kDataLoss, "STORE_DAMAGED", "the header is damaged; use another backup"};
  }
  const SlotSecret given = PUDICA_TRY(ask(header));
  const std::string_view secret = given.secret.view();
  const bool is_combined = !given.shares.empty();
  // Recovery keys come first: they cost nothing to try.
  for (const bool passphrases : {false, true}) {
    for (const stored::Slot& slot : opened.header_->slots()) {
      const SlotInfo info = describe_slot(slot);
      if (info.is_passphrase != passphrases || info.split.has_value() != is_combined) continue;
      std::optional<OpenSlot> keys = PUDICA_TRY(open_slot(slot, opened.contents().context, secret));
      if (!keys) continue;
      opened.master_key_ = std::move(keys->master_key);
      opened.consent_key_ = std::move(keys->consent_key);
      opened.opening_ = {info.name, given.shares};
      return opened;
    }
  }
  if (is_combined) {
    return Error{Category::kDataLoss, "STORE_DAMAGED",
                 "the shares are right, but their slot is damaged; use another slot or a backup"};
  }
  return Error{Category::kUnauthenticated, "WRONG_SECRET",
               cat("wrong passphrase or recovery key: it opens no slot; ",
                   advice_on_wrong_password(secret))};
}

Result<> OpenHeader::make_keys(uint32_t epoch) {
  master_key_ = PUDICA_TRY(random_secret(PUDICA_MASTER_KEY_SIZE));
  const Secret check = PUDICA_TRY(
      derive(master_key(), PUDICA_LABEL_CHECK, std::string(PUDICA_IDENTIFIER_SIZE, '\0'), nullptr));
  pudica_master_info master{.epoch = epoch};
  std::memcpy(master.check, check.data(), sizeof master.check);
  header_->set_master(&master, sizeof master);

  const Pkey import_key = PUDICA_TRY(generate_key("rsa-3072"));
  const PlainRecord plain = PUDICA_TRY(to_record(import_key.get(), nullptr));
  header_->set_import_key(
      PUDICA_TRY(seal_record(plain, PUDICA_PURPOSE_IMPORT_KEY, master_key(), epoch, nullptr)));
  header_->set_import_public_key(to_der(i2d_PUBKEY, import_key.get()));

  const Secret backups = PUDICA_TRY(backup_key());
  header_->set_backup_public_key(PUDICA_TRY(x25519_public_key(backups.view())));
  return {};
}

Result<> OpenHeader::add_slot(const NewSlot& slot) {
  PUDICA_TRY(check_can_add(list_slots(encode()), slot.name));
  header_->set_revision(header_->revision() + 1);
  return make_slot(slot, contents(), *header_->add_slots());
}

Result<std::vector<Share>> OpenHeader::add_split_slot(const NewSplitSlot& slot) {
  PUDICA_TRY(check_can_add(list_slots(encode()), slot.name));
  PUDICA_TRY(check_counts(slot));
  header_->set_revision(header_->revision() + 1);
  return make_split_slot(slot, contents(), *header_->add_slots());
}

Result<std::vector<Share>> OpenHeader::reshare(const NewSplitSlot& slot) {
  const std::vector<SlotInfo> slots = list_slots(encode());
  PUDICA_TRY(check_can_reshare(slots, slot.name));
  PUDICA_TRY(check_counts(slot));
  header_->set_revision(header_->revision() + 1);
  return make_split_slot(slot, contents(), *header_->mutable_slots(index_of(slots, slot.name)));
}

Result<> OpenHeader::remove_slot(std::string_view name) {
  const std::vector<SlotInfo> slots = list_slots(encode());
  PUDICA_TRY(check_can_remove(slots, name));
  header_->mutable_slots()->DeleteSubrange(index_of(slots, name), 1);
  header_->set_revision(header_->revision() + 1);
  return {};
}

Result<std::string> OpenHeader::rotate() {
  const Secret old_key = Secret::copy_of(master_key());
  const SlotContents old{contents().context, old_key.view()};
  pudica_master_info master{};
  std::memcpy(&master, master_info().data(), sizeof master);

  PUDICA_TRY(make_keys(master.epoch + 1));
  for (stored::Slot& slot : *header_->mutable_slots()) {
    PUDICA_TRY(rewrap_slot(slot, old, contents()));
  }
  header_->set_revision(header_->revision() + 1);
  return seal_record({PUDICA_SHAPE_MASTER_KEY, master_info(), Secret::copy_of(master_key())},
                     PUDICA_PURPOSE_NEXT_MASTER, old_key.view(), master.epoch, nullptr);
}

std::string OpenHeader::encode() const { return header_->SerializeAsString(); }
const std::string& OpenHeader::store_id() const { return header_->store_id(); }
const std::string& OpenHeader::master_info() const { return header_->master(); }
SlotContents OpenHeader::contents() const { return {store_id() + master_info(), master_key()}; }

Result<std::string> OpenHeader::consent() const {
  if (consent_key_.empty()) return std::string();
  return sign_consent(consent_key_.view(), encode());
}

uint32_t OpenHeader::epoch() const {
  pudica_master_info master{};
  std::memcpy(&master, master_info().data(), sizeof master);
  return master.epoch;
}

Result<Secret> OpenHeader::backup_key() const {
  Secret key(kCipherKeySize);
  PUDICA_TRY(hkdf(master_key(), store_id(), "pudica backup key", key.span()));
  return key;
}

}  // namespace pudica::unseal

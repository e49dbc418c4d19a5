#include "keys/key_row.h"

#include <algorithm>

#include "keys/import_rules.h"
#include "keys/pkcs11_names.h"
#include "pudica/v1/stored_key.pb.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"
#include "signer/errors.h"
#include "signer/signer.h"

namespace pudica::keys {
namespace {

using store::Change;
using store::Kind;

std::string in_20_digits(uint64_t number) {
  const std::string digits = std::to_string(number);
  return std::string(20 - digits.size(), '0') + digits;
}

std::string encode(const Key& key) {
  v1::stored::Key stored;
  stored.set_uid(key.uid);
  stored.set_label(key.label);
  stored.set_disabled(key.disabled);
  stored.set_destroy_time(key.destroy_time);
  stored.set_grace_start(key.grace_start);
  stored.set_create_time(key.create_time);
  stored.set_allowed_operations(key.allowed);
  stored.set_provenance(static_cast<uint32_t>(key.provenance));
  stored.set_pkcs11_id(key.pkcs11_id);
  stored.set_pkcs11_claim(key.pkcs11_claim);
  for (const std::string& certificate : key.chain) stored.add_certificate_chain(certificate);
  stored.set_rate(key.limits.rate);
  stored.set_burst(key.limits.burst);
  stored.set_in_flight(key.limits.in_flight);
  stored.set_daily(key.limits.daily);
  stored.set_request_id(key.request_id);
  put_pkcs11_names(key, stored);
  return stored.SerializeAsString();
}

std::vector<Change> index_rows(const Key* key) {
  if (key == nullptr) return {};
  std::vector<Change> rows{{Kind::kLabel, key->label, std::nullopt, store::Contents{key->id}},
                           {Kind::kPkcs11Id, pkcs11_id_row(*key), std::nullopt, store::Contents{}}};
  const auto add_name = [&](const std::string& prefix) {
    rows.push_back({Kind::kPkcs11Name, prefix + key->id, std::nullopt, store::Contents{}});
  };
  for (const std::string& label : other_labels_of(*key)) add_name(other_label_prefix(label));
  for (const std::string& id : other_pkcs11_ids_of(*key)) add_name(other_pkcs11_id_prefix(id));
  if (key->destroy_time != 0) {
    // The first release drops the rows whose keys it cannot find, up to the one of today's date.
    const char* last = key->has_newer_type() ? "~" : "";
    rows.push_back({Kind::kDeletion, cat(last, deletion_prefix(key->destroy_time), key->id),
                    std::nullopt, store::Contents{}});
  }
  return rows;
}

auto same_row_as(const Change& row) {
  return [&row](const Change& other) { return other.kind == row.kind && other.name == row.name; };
}

}  // namespace

Result<Key> key_of_row(const store::Row& row) {
  v1::stored::Key stored;
  if (!stored.ParseFromString(row.contents.value)) return engine_error(PUDICA_BAD_KEY);
  PublicKey public_key = PUDICA_TRY(public_key_of_record(row.contents.sealed));
  const State live = stored.disabled() ? State::kDisabled : State::kEnabled;
  Key key{.id = row.name,
          .uid = stored.uid(),
          .label = stored.label(),
          .state = stored.destroy_time() != 0 ? State::kDeleted : live,
          .disabled = stored.disabled(),
          .allowed = stored.allowed_operations(),
          .provenance = static_cast<Provenance>(stored.provenance()),
          .pkcs11_id = stored.pkcs11_id(),
          .pkcs11_claim = stored.pkcs11_claim(),
          .chain = {stored.certificate_chain().begin(), stored.certificate_chain().end()},
          .limits = {stored.rate(), stored.burst(), stored.in_flight(), stored.daily()},
          .create_time = stored.create_time(),
          .destroy_time = stored.destroy_time(),
          .grace_start = stored.grace_start(),
          .request_id = stored.request_id(),
          .public_key = std::move(public_key),
          .sealed = std::make_shared<SealedKey>(row.contents.sealed),
          .version = row.version};
  take_pkcs11_names(stored, key);
  key.yielding_labels = {stored.yielding_labels().begin(), stored.yielding_labels().end()};
  return key;
}

void add_changes(const Key* before, const Key* after, std::vector<Change>& changes) {
  const Key& either = before != nullptr ? *before : *after;
  const Kind kind = either.has_newer_type() ? Kind::kNewerKey : Kind::kKey;
  changes.push_back({kind, either.id, either.version, std::nullopt});
  if (after != nullptr) changes.back().contents = {encode(*after), after->sealed->record};
  if (after == nullptr) {
    changes.push_back(recall_of(either.id, State::kDestroyed));
    keep_limits(either, changes);
  } else if (after->destroy_time != 0 || after->disabled) {
    changes.push_back(
        recall_of(either.id, after->destroy_time != 0 ? State::kDeleted : State::kDisabled));
  }

  const std::vector<Change> old_rows = index_rows(before);
  const std::vector<Change> new_rows = index_rows(after);
  for (const Change& row : old_rows) {
    if (std::ranges::none_of(new_rows, same_row_as(row)) &&
        std::ranges::none_of(changes, same_row_as(row))) {
      changes.push_back({row.kind, row.name, std::nullopt, std::nullopt});
    }
  }
  for (const Change& row : new_rows) {
    if (std::ranges::any_of(old_rows, same_row_as(row))) continue;
    std::erase_if(changes, same_row_as(row));
    changes.push_back(row);
  }
}

Change recall_of(std::string_view id, State state) {
  return {Kind::kRecall, cat(id, "/", static_cast<int>(state))};
}

std::pair<std::string_view, State> parse_recall(std::string_view name) {
  const size_t slash = name.find('/');
  return {name.substr(0, slash),
          static_cast<State>(parse_number(name.substr(slash + 1)).value_or(0))};
}

// '~' follows every character of an ID.
std::string pkcs11_id_row(const Key& key) {
  const std::string claim =
      key.pkcs11_claim == 0 ? "" : cat("~", in_20_digits(key.pkcs11_claim), "/");
  return cat(pkcs11_id_prefix(key.pkcs11_id), claim, key.id);
}

std::string pkcs11_id_prefix(std::string_view pkcs11_id) { return to_hex(pkcs11_id) + '/'; }

std::string other_label_prefix(std::string_view label) {
  return to_hex(sha256(cat("label ", label))) + '/';
}

std::string other_pkcs11_id_prefix(std::string_view pkcs11_id) {
  return to_hex(sha256(cat("id ", pkcs11_id))) + '/';
}

std::string deletion_prefix(int64_t destroy_time) { return in_20_digits(destroy_time) + '/'; }

Result<std::vector<store::Row>> rows_with_prefix(store::Store& store, Kind kind,
                                                 std::string_view prefix, std::string_view after,
                                                 size_t limit) {
  std::string just_below(prefix);
  if (!prefix.empty()) {
    --just_below.back();
    just_below += '\x7f';
  }
  std::vector<store::Row> rows =
      PUDICA_TRY(store.list(kind, std::max(just_below, std::string(after)), limit));
  std::erase_if(rows, [prefix](const store::Row& row) { return !row.name.starts_with(prefix); });
  return rows;
}

}  // namespace pudica::keys

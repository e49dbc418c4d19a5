#include "store/anchors/anchored_head.h"

#include <algorithm>
#include <array>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::store {

Result<> AnchoredHead::load() {
  // In one read, or another node could change both in between.
  const std::array names{std::string(kHeadEntry), std::string(kHeaderEntry)};
  std::vector<std::string> entries = PUDICA_TRY(backend_->read(names));
  std::string& stored_head = entries.at(0);
  const std::string& header = entries.at(1);
  Head head = decode_head(without_tag(stored_head)).value_or(Head());
  PUDICA_TRY(check_format(head.format, cat("the store ", backend_->location())));
  stored_anchor_ = PUDICA_TRY(anchor_->read());

  stored_head_ = std::move(stored_head);
  head_ = std::move(head);
  header_ = decode_header(header).value_or(Header{.bytes = header});
  anchored_ = anchor_record().head_digest == sha256(stored_head_);
  return {};
}

AnchorRecord AnchoredHead::anchor_record() const {
  return decode_anchor(stored_anchor_).value_or(AnchorRecord());
}

std::string AnchoredHead::tagged_anchor() const {
  return stored_anchor_.substr(0, kAnchorSize - PUDICA_TAG_SIZE);
}

bool AnchoredHead::anchor_allows(const Header& successor) const {
  return stored_anchor_.ends_with(check_value_of(successor));
}

bool AnchoredHead::is_blank() const {
  return stored_head_.empty() && header_.bytes.empty() && known_generation() == 0;
}

bool AnchoredHead::is_whole() const {
  return !header_.store_id.empty() && head_.store_id == header_.store_id &&
         head_.header_digest == sha256(header_.bytes);
}

Error AnchoredHead::refusal(std::string reason, std::string_view why) const {
  return {Category::kDataLoss, std::move(reason),
          cat("the store ", backend_->location(), " ", why)};
}

std::string AnchoredHead::its_anchor() const {
  return cat("its anchor, ", anchor_->location(), ",");
}

Error AnchoredHead::foreign_anchor() const {
  return refusal("ANCHOR_FOREIGN",
                 cat("cannot be checked: ", its_anchor(), " belongs to store ",
                     to_hex(anchor_record().store_id), ", not ", to_hex(head_.store_id),
                     "; give each store an anchor of its own"));
}

Result<> AnchoredHead::check_freshness() const {
  if (is_blank()) return {};
  if (stored_head_.empty() && header_.bytes.empty()) {
    return refusal("STORE_ROLLED_BACK",
                   cat("is empty, but ", its_anchor(), " is at generation ", known_generation(),
                       kRestoreAdvice, ", or remove the anchor to start a new store"));
  }
  if (!is_whole()) {
    return refusal("STORE_DAMAGED", cat("has a damaged head or header", kRestoreAdvice));
  }
  return check_anchor();
}

Result<> AnchoredHead::authenticate_head(const Authenticator& authenticator) const {
  if (PUDICA_TRY(authenticator.check(Domain::kHead, stored_head_))) return {};
  return refusal("STORE_DAMAGED", cat("has a head that is not authentic", kRestoreAdvice));
}

Result<> AnchoredHead::authenticate(const Authenticator& authenticator) const {
  PUDICA_TRY(authenticate_head(authenticator));
  return authenticate_anchor(authenticator);
}

Result<bool> AnchoredHead::is_unchanged() {
  return PUDICA_TRY(backend_->read_one(std::string(kHeadEntry))) == stored_head_ &&
         PUDICA_TRY(backend_->read_one(std::string(kHeaderEntry))) == header_.bytes &&
         PUDICA_TRY(anchor_->read()) == stored_anchor_;
}

Result<> AnchoredHead::write_anchor(const AnchorRecord& record,
                                    const Authenticator& authenticator) {
  return store_anchor(PUDICA_TRY(authenticator.tag(Domain::kAnchor, encode(record))), header_);
}

// The check value lies outside the tag, because a restore has not the key of the store it replaces.
Result<> AnchoredHead::store_anchor(std::string_view tagged, const Header& successor) {
  std::string bytes = cat(tagged, check_value_of(successor));
  anchored_ = false;
  PUDICA_TRY(anchor_->write(bytes));
  stored_anchor_ = std::move(bytes);
  return {};
}

Result<> AnchoredHead::reserve_anchor(const std::string& store_id,
                                      const Authenticator& authenticator) {
  if (anchor_record().generation != 0) return {};
  return write_anchor({store_id, 0, sha256("no head")}, authenticator);
}

Result<> AnchoredHead::anchor_head(const Authenticator& authenticator) {
  PUDICA_TRY(write_anchor({head_.store_id, head_.generation, sha256(stored_head_)}, authenticator));
  anchored_ = true;
  return {};
}

Result<> AnchoredHead::publish(Head head, Header header, Writes writes,
                               const Authenticator& authenticator) {
  PUDICA_TRY(backend_->rehearse(writes));
  if (!anchor_allows(header)) PUDICA_TRY(store_anchor(tagged_anchor(), header));
  head.store_id = header.store_id;
  head.generation = std::max(head.generation, anchor_record().generation) + 1;
  head.previous_anchor = sha256(stored_anchor_);
  head.header_digest = sha256(header.bytes);
  std::string stored_head = PUDICA_TRY(authenticator.tag(Domain::kHead, encode(head)));
  writes[std::string(kHeadEntry)] = stored_head;
  if (header.bytes != header_.bytes) writes[std::string(kHeaderEntry)] = header.bytes;

  if (stray_head_.empty()) stray_head_ = stored_head;
  PUDICA_TRY(commit(head.generation, stored_head, std::move(writes)));
  advance(std::move(stored_head), std::move(head), std::move(header));
  return {};
}

// The successor changes nothing, so it does no harm if it strays in its turn.
Result<> AnchoredHead::void_stray_head(const Authenticator& authenticator) {
  if (stray_head_.empty()) return {};
  backend_->allow(Room::kReserve);
  const Result<> published = publish(head_, header_, {}, authenticator);
  backend_->allow(Room::kFree);
  PUDICA_TRY(published);
  return anchor_head(authenticator);
}

Error AnchoredHead::retract(Error failure, const Authenticator& authenticator) {
  if (failure.reason == "HEAD_MOVED") return failure;  // The other node's head has voided it.
  // An etcd that gave no answer is tried again when it is back.
  if (failure.reason == "STORE_UNREACHABLE" || !void_stray_head(authenticator).ok()) {
    failure.message = cat("the change may or may not hold: ", failure.message);
  }
  return failure;
}

void AnchoredHead::advance(std::string stored_head, Head head, Header header) {
  stored_head_ = std::move(stored_head);
  head_ = std::move(head);
  header_ = std::move(header);
  anchored_ = false;
  forget_stray_head();
}

std::string AnchoredHead::new_space() const { return cat(space_prefix(), to_hex(random_bytes(4))); }

void AnchoredHead::remove_spaces(std::string_view from, std::string_view to) {
  if (const Result<> removed = backend_->remove_range(from, to); !removed.ok()) {
    log_warning(cat("cannot remove unused entries: ", removed.error().message));
  }
}

// '0' is the character after '/'.
void AnchoredHead::sweep() {
  const std::string prefix = space_prefix();
  const std::string end = prefix.empty() ? "0" : "/" + prefix;
  const auto keep_only = [&](std::string_view family, std::string_view space) {
    remove_spaces(cat(family, "/"), cat(family, "/", space, "/"));
    remove_spaces(cat(family, "/", space, "0"), cat(family, end));
  };
  keep_only("page", head_.page_space);
  keep_only("row", head_.row_space);
  backend_->scrub();
}

void AnchoredHead::discard(const Head& staged) {
  const auto drop = [&](std::string_view family, std::string_view space, std::string_view live) {
    if (space.empty() || space == live) return;
    remove_spaces(cat(family, "/", space, "/"), cat(family, "/", space, "0"));
  };
  drop("page", staged.page_space, head_.page_space);
  drop("row", staged.row_space, head_.row_space);
  backend_->scrub();
}

}  // namespace pudica::store

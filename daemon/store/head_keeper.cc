#include "store/head_keeper.h"

#include <algorithm>
#include <array>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::store {
namespace {

constexpr std::string_view kGoOn =
    "; put the newest database back, or go back in time on purpose with `pudica restore --force`";
constexpr std::string_view kReanchor =
    "; put it back or, if you trust that this database is the newest, run `pudica store reanchor`";

// The start of the names of the spaces that are staged upon a generation. They sort as numbers do.
std::string rank_of(uint64_t generation) {
  const std::string digits = std::to_string(std::min<uint64_t>(generation, INT64_MAX));
  return static_cast<char>('a' + digits.size()) + digits;
}

}  // namespace

Result<> HeadKeeper::load() {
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

AnchorRecord HeadKeeper::anchor_record() const {
  return decode_anchor(stored_anchor_).value_or(AnchorRecord());
}

std::string HeadKeeper::tagged_anchor() const {
  return stored_anchor_.substr(0, kAnchorSize - PUDICA_TAG_SIZE);
}

bool HeadKeeper::anchor_allows(const Header& successor) const {
  return stored_anchor_.ends_with(check_value_of(successor));
}

bool HeadKeeper::is_blank() const {
  return stored_head_.empty() && header_.bytes.empty() && anchor_record().generation == 0 &&
         trusted_root_.generation == 0;
}

bool HeadKeeper::is_whole() const {
  return !header_.store_id.empty() && head_.store_id == header_.store_id &&
         head_.header_digest == sha256(header_.bytes);
}

Error HeadKeeper::refusal(std::string reason, std::string_view why) const {
  return {Category::kDataLoss, std::move(reason),
          cat("the store ", backend_->location(), " ", why)};
}

Result<> HeadKeeper::check_freshness() const {
  if (is_blank()) return {};
  const std::string anchor = cat("its anchor, ", anchor_->location(), ",");
  const AnchorRecord record = anchor_record();
  if (stored_head_.empty() && header_.bytes.empty()) {
    return refusal("STORE_ROLLED_BACK", cat("is empty, but ", anchor, " is at generation ",
                                            std::max(record.generation, trusted_root_.generation),
                                            kGoOn, ", or remove the anchor to start a new store"));
  }
  if (!is_whole()) return refusal("STORE_DAMAGED", cat("has a damaged head or header", kGoOn));
  if (backend_->shared() != nullptr) {
    if (record.generation == 0 || record.store_id == head_.store_id) return check_descent();
  } else if (anchored_ ||
             (head_.previous_anchor == sha256(stored_anchor_) && anchor_allows(header_))) {
    return {};
  }

  if (record.generation == 0) {
    return refusal("ANCHOR_MISSING",
                   cat("cannot be checked: ", anchor, " is ",
                       stored_anchor_.empty() ? "missing" : "damaged", kReanchor));
  }
  if (record.store_id != head_.store_id) {
    return refusal("ANCHOR_FOREIGN",
                   cat("cannot be checked: ", anchor, " belongs to store ", to_hex(record.store_id),
                       ", not ", to_hex(head_.store_id), "; give each store an anchor of its own"));
  }
  if (!anchor_allows(header_)) {
    return refusal("STORE_ROLLED_BACK", cat("was rolled back or replaced: ", anchor,
                                            " names another master key", kGoOn));
  }
  const std::string generations =
      cat(": it is at generation ", head_.generation, ", and ", anchor, " at ", record.generation);
  if (record.generation < head_.generation) {
    return refusal("ANCHOR_MISSING",
                   cat("does not follow from its anchor", generations,
                       "; find the newest anchor, or if you trust this database, ",
                       "run `pudica store reanchor`"));
  }
  return refusal("STORE_ROLLED_BACK", cat("was rolled back or edited", generations, kGoOn));
}

Result<> HeadKeeper::authenticate_head(const Authenticator& authenticator) const {
  if (PUDICA_TRY(authenticator.check(Domain::kHead, stored_head_))) return {};
  return refusal("STORE_DAMAGED", cat("has a head that is not authentic", kGoOn));
}

Result<> HeadKeeper::authenticate(const Authenticator& authenticator) const {
  PUDICA_TRY(authenticate_head(authenticator));
  // There the head may have moved since it was loaded, and the anchor may be of any epoch.
  if (backend_->shared() != nullptr) {
    PUDICA_TRY(check_freshness());
    return check_master_key(authenticator);
  }
  // An unanchored head vouches for the anchor before it, which may be an earlier master key's.
  if (anchored_ && !PUDICA_TRY(authenticator.check(Domain::kAnchor, tagged_anchor()))) {
    return refusal("ANCHOR_MISSING", cat("cannot be checked: its anchor, ", anchor_->location(),
                                         ", is not authentic", kReanchor));
  }
  return {};
}

Result<bool> HeadKeeper::is_undisturbed() {
  return PUDICA_TRY(backend_->read_one(std::string(kHeadEntry))) == stored_head_ &&
         PUDICA_TRY(backend_->read_one(std::string(kHeaderEntry))) == header_.bytes &&
         PUDICA_TRY(anchor_->read()) == stored_anchor_;
}

Result<> HeadKeeper::write_anchor(const AnchorRecord& record, const Authenticator& authenticator) {
  return store_anchor(PUDICA_TRY(authenticator.tag(Domain::kAnchor, encode(record))), header_);
}

// The check value lies outside the tag, because a restore has not the key of the store it replaces.
Result<> HeadKeeper::store_anchor(std::string_view tagged, const Header& successor) {
  std::string bytes = cat(tagged, check_value_of(successor));
  anchored_ = false;
  PUDICA_TRY(anchor_->write(bytes));
  stored_anchor_ = std::move(bytes);
  return {};
}

Result<> HeadKeeper::reserve_anchor(const std::string& store_id,
                                    const Authenticator& authenticator) {
  if (anchor_record().generation != 0) return {};
  return write_anchor({store_id, 0, sha256("no head")}, authenticator);
}

Result<> HeadKeeper::anchor_head(const Authenticator& authenticator) {
  seen_ = root();
  PUDICA_TRY(write_anchor({head_.store_id, head_.generation, sha256(stored_head_)}, authenticator));
  anchored_ = true;
  return {};
}

Result<> HeadKeeper::publish(Head head, Header header, Writes writes,
                             const Authenticator& authenticator) {
  const bool shared = backend_->shared() != nullptr;
  if (shared) {
    head.generation = std::max(head.generation, std::min<uint64_t>(head_.generation, INT64_MAX));
    link_head(head, stored_head_, writes);
  }
  if (!anchor_allows(header)) PUDICA_TRY(store_anchor(tagged_anchor(), header));
  head.store_id = header.store_id;
  head.generation = std::max(head.generation, anchor_record().generation) + 1;
  head.previous_anchor = sha256(stored_anchor_);
  head.header_digest = sha256(header.bytes);
  std::string stored_head = PUDICA_TRY(authenticator.tag(Domain::kHead, encode(head)));
  writes[std::string(kHeadEntry)] = stored_head;
  if (header.bytes != header_.bytes) writes[std::string(kHeaderEntry)] = header.bytes;
  if (shared) keep_head(head.generation, stored_head, writes);

  const Result<bool> committed = backend_->commit(stored_head_, writes);
  if (shared) {
    PUDICA_TRY(confirm_commit(committed, head.generation, stored_head));
  } else if (!committed.ok()) {
    const Result<std::string> found = backend_->read_one(std::string(kHeadEntry));
    if (!found.ok() || *found != stored_head) return committed.error();
  } else if (!*committed) {
    return refusal("STORE_DAMAGED",
                   "was changed by another program while pudicad ran; restart pudicad to check it");
  }
  stored_head_ = std::move(stored_head);
  head_ = std::move(head);
  header_ = std::move(header);
  anchored_ = false;
  return {};
}

std::string HeadKeeper::new_space() const {
  return cat(backend_->shared() != nullptr ? rank_of(head_.generation) : "",
             to_hex(random_bytes(4)));
}

void HeadKeeper::remove_spaces(std::string_view from, std::string_view to) {
  if (const Result<> removed = backend_->remove_range(from, to); !removed.ok()) {
    log_warning(cat("cannot remove unused entries: ", removed.error().message));
  }
}

// Another node may be staging upon this generation or a later one. What was staged upon an earlier
// one has lost its race. '0' is the character after '/'.
void HeadKeeper::sweep() {
  const std::string end = backend_->shared() != nullptr ? "/" + rank_of(head_.generation) : "0";
  const auto keep_only = [&](std::string_view family, std::string_view space) {
    remove_spaces(cat(family, "/"), cat(family, "/", space, "/"));
    remove_spaces(cat(family, "/", space, "0"), cat(family, end));
  };
  keep_only("page", head_.page_space);
  keep_only("row", head_.row_space);
  backend_->scrub();
}

void HeadKeeper::discard(const Head& staged) {
  const auto drop = [&](std::string_view family, std::string_view space, std::string_view live) {
    if (space.empty() || space == live) return;
    remove_spaces(cat(family, "/", space, "/"), cat(family, "/", space, "0"));
  };
  drop("page", staged.page_space, head_.page_space);
  drop("row", staged.row_space, head_.row_space);
  backend_->scrub();
}

}  // namespace pudica::store

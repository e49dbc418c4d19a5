#include "store/backup/recovery.h"

#include <unistd.h>

#include <ctime>

#include "shared/base/text.h"
#include "store/anchors/local_head.h"
#include "store/backends/open_backend.h"
#include "store/replication/replicated_head.h"

namespace pudica::store {
namespace {

constexpr size_t kCachedPages = 16;

// Adds rows to a head that is not published yet.
Result<> stage_rows(Backend& backend, PageCache& cache, Head& head, std::span<CheckedRow> rows) {
  Tree::Edits edits;
  Writes writes;
  for (CheckedRow& row : rows) {
    const Binding& binding = row.binding;
    edits[{binding.kind, binding.name}] = binding;
    writes[row_entry(head.row_space, binding.kind, binding.name)] = std::move(row.entry);
    ++head.counts[binding.kind];
  }
  head.root_page = PUDICA_TRY(Tree(backend, cache, head).edit(edits, writes));
  return backend.stage(writes);
}

}  // namespace

Result<Recovery> Recovery::open(const Options& options) {
  std::unique_ptr<Backend> backend = PUDICA_TRY(open_backend(options));
  std::unique_ptr<AnchoredHead> current;
  if (backend->shared() == nullptr) {
    current = std::make_unique<LocalHead>(std::move(backend), make_anchor(options));
  } else {
    current = std::make_unique<ReplicatedHead>(std::move(backend), make_anchor(options));
  }
  PUDICA_TRY(current->load());
  return Recovery(std::move(current));
}

Result<> Recovery::check_anchor_is_for(const std::string& store_id) const {
  const AnchorRecord anchor = current_->anchor_record();
  if (anchor.generation == 0 || anchor.store_id == store_id ||
      anchor.store_id == current_->head().store_id) {
    return {};
  }
  return Error{
      Category::kFailedPrecondition, "ANCHOR_FOREIGN",
      cat(current_->anchor().location(), " is the anchor of another store, ",
          to_hex(anchor.store_id), "; use another anchor, or remove it if that store is gone")};
}

Result<> Recovery::check_can_restore(const BackupFacts& backup, bool overwrite) const {
  PUDICA_TRY(check_anchor_is_for(backup.header.store_id));
  if (overwrite || current_->is_blank()) return {};
  return Error{Category::kAlreadyExists, "STORE_EXISTS",
               cat("there is a store, or its anchor, at ", current_->backend().location(),
                   "; add --force to replace it, and lose what the backup lacks")};
}

Result<> Recovery::restore(const BackupFacts& backup, const Authenticator& authenticator,
                           const std::function<Result<>(const Reader::OnRows&)>& read) {
  Head head{.generation = backup.generation,
            .page_space = current_->new_space(),
            .row_space = current_->new_space()};
  PageCache cache(kCachedPages);
  Result<> staged = read([&](std::span<CheckedRow> rows) {
    return stage_rows(current_->backend(), cache, head, rows);
  });
  if (!staged.ok()) {
    current_->discard(head);
    return staged;
  }

  std::string detail =
      cat("the backup of ", format_time(backup.create_time), ", generation ", backup.generation,
          ", was restored at ", format_time(std::time(nullptr)));
  if (const AnchorRecord anchor = current_->anchor_record(); anchor.generation != 0) {
    detail += cat(" over generation ", anchor.generation, " of store ", to_hex(anchor.store_id));
  }
  // An earlier restore or reanchoring that no daemon has seen must not be forgotten.
  if (current_->is_whole() && current_->authenticate_head(authenticator).ok()) {
    head.events = current_->head().events;
  }
  head.events.push_back({"restore", getuid(), detail + opened_with_});
  PUDICA_TRY(take_effect(std::move(head), backup.header, authenticator));
  current_->sweep();
  return {};
}

std::string Recovery::root() const {
  if (current_->backend().shared() == nullptr) return "";
  return to_text(root_of(current_->head().generation, current_->stored_head(), current_->header()));
}

Result<> Recovery::check_can_reanchor() const {
  if (current_->is_blank()) {
    return Error{Category::kFailedPrecondition, "NOT_INITIALIZED",
                 cat("there is no store at ", current_->backend().location(), "; check the path")};
  }
  PUDICA_TRY(check_anchor_is_for(current_->head().store_id));
  Result<> fresh = current_->check_freshness();
  return fresh.ok() || fresh.error().reason == "ANCHOR_MISSING" ? Result<>() : fresh;
}

Result<> Recovery::reanchor(const Authenticator& authenticator) {
  PUDICA_TRY(check_can_reanchor());
  PUDICA_TRY(current_->authenticate_head(authenticator));
  Head head = current_->head();
  head.events.push_back(
      {"reanchor", getuid(),
       cat("generation ", head.generation, " was anchored in ", current_->anchor().location(),
           " at ", format_time(std::time(nullptr)), opened_with_)});
  return take_effect(std::move(head), current_->header(), authenticator);
}

Result<> Recovery::take_effect(Head head, const Header& header,
                               const Authenticator& authenticator) {
  // Voiding anchors the store in place, so that must be sound, and under this master key.
  const bool can_void = current_->is_anchored() && current_->check_freshness().ok() &&
                        current_->authenticate(authenticator).ok();
  PUDICA_TRY(current_->reserve_anchor(header.store_id, authenticator));
  if (Result<> put = current_->publish(std::move(head), header, {}, authenticator); !put.ok()) {
    return can_void ? current_->retract(put.error(), authenticator) : put.error();
  }
  return current_->anchor_head(authenticator);
}

}  // namespace pudica::store

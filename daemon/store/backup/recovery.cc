#include "store/backup/recovery.h"

#include <unistd.h>

#include <ctime>

#include "shared/base/text.h"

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
  HeadKeeper keeper(PUDICA_TRY(open_backend(options)), make_anchor(options));
  PUDICA_TRY(keeper.load());
  return Recovery(std::move(keeper));
}

Result<> Recovery::check_anchor_is_for(const std::string& store_id) const {
  const AnchorRecord anchor = keeper_.anchor_record();
  if (anchor.generation == 0 || anchor.store_id == store_id ||
      anchor.store_id == keeper_.head().store_id) {
    return {};
  }
  return Error{
      Category::kFailedPrecondition, "ANCHOR_FOREIGN",
      cat(keeper_.anchor().location(), " is the anchor of another store, ", to_hex(anchor.store_id),
          "; use another anchor, or remove it if that store is gone")};
}

Result<> Recovery::check_can_restore(const BackupFacts& backup, bool overwrite) const {
  PUDICA_TRY(check_anchor_is_for(backup.header.store_id));
  if (overwrite || keeper_.is_blank()) return {};
  return Error{Category::kAlreadyExists, "STORE_EXISTS",
               cat("there is a store, or its anchor, at ", keeper_.backend().location(),
                   "; add --force to replace it, and lose what the backup lacks")};
}

Result<> Recovery::restore(const BackupFacts& backup, const Authenticator& authenticator,
                           const std::function<Result<>(const Reader::OnRows&)>& read) {
  Head head{.generation = backup.generation,
            .page_space = keeper_.new_space(),
            .row_space = keeper_.new_space()};
  PageCache cache(kCachedPages);
  Result<> staged = read(
      [&](std::span<CheckedRow> rows) { return stage_rows(keeper_.backend(), cache, head, rows); });
  if (!staged.ok()) {
    keeper_.discard(head);
    return staged;
  }

  std::string detail =
      cat("the backup of ", format_time(backup.create_time), ", generation ", backup.generation,
          ", was restored at ", format_time(std::time(nullptr)));
  if (const AnchorRecord anchor = keeper_.anchor_record(); anchor.generation != 0) {
    detail += cat(" over generation ", anchor.generation, " of store ", to_hex(anchor.store_id));
  }
  // An earlier restore or reanchoring that no daemon has seen must not be forgotten.
  if (keeper_.is_whole() && keeper_.authenticate_head(authenticator).ok()) {
    head.events = keeper_.head().events;
  }
  head.events.push_back({"restore", getuid(), detail});
  PUDICA_TRY(take_effect(std::move(head), backup.header, authenticator));
  keeper_.sweep();
  return {};
}

std::string Recovery::root() const {
  return keeper_.backend().shared() != nullptr ? to_text(keeper_.root()) : "";
}

Result<> Recovery::check_can_reanchor() const {
  if (keeper_.is_blank()) {
    return Error{Category::kFailedPrecondition, "NOT_INITIALIZED",
                 cat("there is no store at ", keeper_.backend().location(), "; check the path")};
  }
  PUDICA_TRY(check_anchor_is_for(keeper_.head().store_id));
  Result<> fresh = keeper_.check_freshness();
  return fresh.ok() || fresh.error().reason == "ANCHOR_MISSING" ? Result<>() : fresh;
}

Result<> Recovery::reanchor(const Authenticator& authenticator) {
  PUDICA_TRY(check_can_reanchor());
  PUDICA_TRY(keeper_.authenticate_head(authenticator));
  Head head = keeper_.head();
  head.events.push_back(
      {"reanchor", getuid(),
       cat("generation ", head.generation, " was anchored in ", keeper_.anchor().location(), " at ",
           format_time(std::time(nullptr)))});
  return take_effect(std::move(head), keeper_.header(), authenticator);
}

Result<> Recovery::take_effect(Head head, const Header& header,
                               const Authenticator& authenticator) {
  PUDICA_TRY(keeper_.reserve_anchor(header.store_id, authenticator));
  PUDICA_TRY(keeper_.publish(std::move(head), header, {}, authenticator));
  return keeper_.anchor_head(authenticator);
}

}  // namespace pudica::store

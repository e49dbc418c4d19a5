#include "store/tree/tree.h"

#include <algorithm>

#include "shared/base/text.h"

namespace pudica::store {
namespace {

// A page is its level, 0 for a leaf, followed by items: the key's length in two bytes, the key and
// a payload. A leaf's payloads are identifiers and versions; the others' are the digests of the
// pages below, each under the first key in it.
constexpr size_t kPageSize = 4096;
constexpr size_t kPayloadSize = 32;
constexpr size_t kItemOverhead = 2 + kPayloadSize;

std::string key_of(Kind kind, std::string_view name) {
  return cat(std::string(1, static_cast<char>(kind)), name);
}

std::string payload_of(const Binding& binding) {
  return cat(binding.identifier, encode_u64(binding.version.count),
             encode_u64(binding.version.random));
}

Binding binding_of(std::string_view key, std::string_view payload) {
  return {static_cast<Kind>(key.front()),
          std::string(key.substr(1)),
          std::string(payload.substr(0, kIdentifierSize)),
          {decode_u64(payload.substr(16)), decode_u64(payload.substr(24))}};
}

// Only the master key's holder can put a page in the tree, but it may be a faulty program.
bool is_well_formed(std::string_view page) {
  size_t at = 1;
  while (at < page.size()) {
    const size_t key_size = decode_u64(page.substr(at, 2));
    if (key_size == 0) return false;
    at += key_size + kItemOverhead;
  }
  return at > 1 && at == page.size();
}

}  // namespace

struct Tree::Item {
  std::string_view key;
  std::string_view payload;
};

struct Tree::Page {
  explicit Page(PageBytes verified) : bytes(std::move(verified)), level(bytes->front()) {
    for (std::string_view rest = std::string_view(*bytes).substr(1); !rest.empty();) {
      const size_t size = decode_u64(rest.substr(0, 2));
      items.push_back({rest.substr(2, size), rest.substr(2 + size, kPayloadSize)});
      rest = rest.substr(size + kItemOverhead);
    }
  }

  // The last item that does not follow `key`, or else the first.
  [[nodiscard]] size_t position_of(std::string_view key) const {
    const auto next = std::ranges::upper_bound(items, key, {}, &Item::key);
    return next == items.begin() ? 0 : next - items.begin() - 1;
  }

  PageBytes bytes;
  int level;
  std::vector<Item> items;
};

struct Tree::Visit {
  std::string after;
  const OnBinding& on_binding;
  const OnDamage& on_damage;
};

// What a page holds after an edit: perhaps nothing, perhaps more than fits.
struct Tree::Rewrite {
  int level = 0;
  Items items;
};

Result<Tree::Page> Tree::load(std::string_view digest) {
  if (PageBytes cached = cache_.find(digest)) return Page(std::move(cached));
  auto page =
      std::make_shared<const std::string>(PUDICA_TRY(view_.read_one(page_entry(space_, digest))));
  if (sha256(*page) != digest || !is_well_formed(*page)) {
    return Error{Category::kDataLoss, "STORE_DAMAGED",
                 cat("page ", to_hex(digest.substr(0, 8)), " of the store's index is missing or ",
                     "was changed; run `pudica store verify`, and restore a backup")};
  }
  cache_.insert(digest, page);
  return Page(std::move(page));
}

Result<std::optional<Binding>> Tree::find(Kind kind, std::string_view name) {
  const std::string key = key_of(kind, name);
  for (std::string digest = root_; !digest.empty();) {
    const Page page = PUDICA_TRY(load(digest));
    const Item& item = page.items.at(page.position_of(key));
    if (page.level == 0 && item.key == key) return binding_of(key, item.payload);
    digest = page.level == 0 ? "" : item.payload;
  }
  return std::nullopt;
}

Result<> Tree::visit(const RowName& after, const OnBinding& on_binding, const OnDamage& on_damage) {
  if (root_.empty()) return {};
  PUDICA_TRY(visit_page({"", root_}, {key_of(after.first, after.second), on_binding, on_damage}));
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
Result<bool> Tree::visit_page(const Item& link, const Visit& visit) {
  const Result<Page> page = load(link.payload);
  if (!page.ok()) {
    if (page.error().category != Category::kDataLoss) return page.error();
    PUDICA_TRY(visit.on_damage(page.error()));
    return true;
  }
  for (const Item& item : std::span(page->items).subspan(page->position_of(visit.after))) {
    if (page->level == 0 && item.key <= visit.after) continue;
    const bool go_on =
        PUDICA_TRY(page->level == 0 ? visit.on_binding(binding_of(item.key, item.payload))
                                    : visit_page(item, visit));
    if (!go_on) return false;
  }
  return true;
}

Result<std::string> Tree::edit(const Edits& edits, Writes& writes) {
  std::vector<std::pair<std::string, std::string>> payloads;
  for (const auto& [row, binding] : edits) {
    payloads.emplace_back(key_of(row.first, row.second), binding ? payload_of(*binding) : "");
  }
  Rewrite top = PUDICA_TRY(rewrite(root_, payloads, writes));
  while (top.items.size() > 1 || (top.level == 0 && !top.items.empty())) {
    top = {top.level + 1, write_pages(top, writes)};
  }
  return top.items.empty() ? "" : top.items.begin()->second;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
Result<Tree::Rewrite> Tree::rewrite(std::string_view digest, ItemEdits edits, Writes& writes) {
  const Page page = digest.empty() ? Page(std::make_shared<const std::string>(1, '\0'))
                                   : PUDICA_TRY(load(digest));
  if (!digest.empty()) writes[page_entry(space_, digest)] = std::nullopt;
  cache_.erase(digest);

  Rewrite result{page.level, {}};
  for (size_t i = 0; i < page.items.size(); ++i) {
    size_t below = 0;
    while (page.level > 0 && below < edits.size() &&
           (i + 1 == page.items.size() || edits[below].first < page.items[i + 1].key)) {
      ++below;
    }
    if (below == 0) {
      result.items.emplace_hint(result.items.end(), page.items[i].key, page.items[i].payload);
      continue;
    }
    const Rewrite child = PUDICA_TRY(rewrite(page.items[i].payload, edits.first(below), writes));
    result.items.merge(write_pages(child, writes));
    edits = edits.subspan(below);
  }
  // Only a leaf has edits left.
  for (const auto& [key, payload] : edits) {
    result.items.erase(key);
    if (!payload.empty()) result.items.emplace(key, payload);
  }
  return result;
}

// Spreads the items evenly over as few pages as hold them, and returns the links to those.
Tree::Items Tree::write_pages(const Rewrite& rewritten, Writes& writes) {
  size_t total = 0;
  for (const auto& [key, payload] : rewritten.items) total += key.size() + kItemOverhead;
  const size_t target = total / (total / kPageSize + 1);

  Items links;
  for (auto item = rewritten.items.begin(); item != rewritten.items.end();) {
    const std::string& first_key = item->first;
    std::string page(1, static_cast<char>(rewritten.level));
    for (; item != rewritten.items.end() && page.size() <= target; ++item) {
      page.append(encode_u64(item->first.size()), 0, 2).append(item->first).append(item->second);
    }
    const std::string digest = sha256(page);
    cache_.insert(digest, std::make_shared<const std::string>(page));
    writes[page_entry(space_, digest)] = std::move(page);
    links.emplace(first_key, digest);
  }
  return links;
}

}  // namespace pudica::store

// The Bonsai Merkle tree: a B+ tree over the rows' bindings, in which a page is named by its hash.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/core/backend.h"
#include "store/core/formats.h"
#include "store/tree/page_cache.h"

namespace pudica::store {

// One state of the tree. A page that does not hash to its name is DATA_LOSS.
class Tree {
 public:
  // Returns whether to go on.
  using OnBinding = std::function<Result<bool>(Binding)>;
  // Given the error for a damaged page: returns it to stop, or success to skip the page.
  using OnDamage = std::function<Result<>(const Error&)>;
  // nullopt removes the binding.
  using Edits = std::map<RowName, std::optional<Binding>>;

  Tree(View& view, PageCache& cache, const Head& head)
      : view_(view), cache_(cache), space_(head.page_space), root_(head.root_page) {}

  Result<std::optional<Binding>> find(Kind kind, std::string_view name);

  // Visits the bindings that follow `after`, in order.
  Result<> visit(const RowName& after, const OnBinding& on_binding, const OnDamage& on_damage);

  // Adds to `writes` what turns this tree into the edited one, and returns that one's root.
  Result<std::string> edit(const Edits& edits, Writes& writes);

 private:
  struct Item;
  struct Page;
  struct Visit;
  struct Rewrite;
  using Items = std::map<std::string, std::string>;
  using ItemEdits = std::span<const std::pair<std::string, std::string>>;

  Result<Page> load(std::string_view digest);
  Result<bool> visit_page(const Item& link, const Visit& visit);
  Result<Rewrite> rewrite(std::string_view digest, ItemEdits edits, Writes& writes);
  Items write_pages(const Rewrite& rewritten, Writes& writes);

  View& view_;
  PageCache& cache_;
  std::string space_;
  std::string root_;
};

}  // namespace pudica::store

#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace pudica::store {

using PageBytes = std::shared_ptr<const std::string>;

// The verified pages that were used last. They are found by their digest, so none is ever stale.
class PageCache {
 public:
  explicit PageCache(size_t capacity) : capacity_(std::max<size_t>(capacity, 1)) {}

  // Null if the page must be loaded.
  PageBytes find(std::string_view digest) {
    const auto found = by_digest_.find(digest);
    if (found == by_digest_.end()) {
      ++misses_;
      return nullptr;
    }
    by_use_.splice(by_use_.begin(), by_use_, found->second);
    return found->second->second;
  }

  void insert(std::string_view digest, PageBytes page) {
    erase(digest);
    by_use_.emplace_front(digest, std::move(page));
    by_digest_[by_use_.front().first] = by_use_.begin();
    if (size() > capacity_) erase(by_use_.back().first);
  }

  void erase(std::string_view digest) {
    if (const auto node = by_digest_.extract(digest)) by_use_.erase(node.mapped());
  }

  [[nodiscard]] size_t size() const { return by_use_.size(); }
  [[nodiscard]] uint64_t misses() const { return misses_; }

 private:
  using List = std::list<std::pair<std::string, PageBytes>>;

  size_t capacity_;
  uint64_t misses_ = 0;
  List by_use_;
  std::unordered_map<std::string_view, List::iterator> by_digest_;
};

}  // namespace pudica::store

// A cache of bounded weight that forgets what was used longest ago.
#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace pudica {

// Not thread-safe.
template <typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // The pointer lasts until the cache next changes.
  const Value* find(std::string_view name) {
    const auto found = places_.find(name);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  void put(std::string_view name, Value value, size_t weight = 1) {
    erase(name);
    entries_.push_front({std::string(name), std::move(value), weight});
    places_.emplace(entries_.front().name, entries_.begin());
    weight_ += weight;
    while (weight_ > capacity_) erase(entries_.back().name);
  }

  void erase(std::string_view name) {
    const auto found = places_.find(name);
    if (found == places_.end()) return;
    const auto entry = found->second;
    weight_ -= entry->weight;
    places_.erase(found);
    entries_.erase(entry);
  }

  void clear() {
    places_.clear();
    entries_.clear();
    weight_ = 0;
  }

 private:
  struct Entry {
    std::string name;
    Value value;
    size_t weight;
  };

  size_t capacity_;
  size_t weight_ = 0;
  std::list<Entry> entries_;  // The most recently used is first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> places_;
};

}  // namespace pudica

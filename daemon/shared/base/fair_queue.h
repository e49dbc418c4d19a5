// A bounded queue that shares one resource among clients by cost: start-time fair queueing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pudica {

// Each client's items leave in order, unless they leave in a group, and the client that has been
// served least goes next. A client gains no credit while it is idle. Not thread-safe.
template <typename Item>
class FairQueue {
 public:
  explicit FairQueue(size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] uint64_t cost() const { return cost_; }

  // A client may hold as much as stays free, so that there is always room for a newcomer.
  [[nodiscard]] bool has_room(const std::string& name, size_t size) const {
    const auto found = clients_.find(name);
    const size_t held = found == clients_.end() ? 0 : found->second.size;
    return size_ + size + held <= capacity_;
  }

  // The cost that would be served before an item that this client pushed now, roughly: every
  // waiting client catches up with the clock, and gets this one's backlog and one item more. Its
  // debt lets newcomers pass as well, who may bring as much again as waits now.
  [[nodiscard]] uint64_t cost_ahead(const std::string& name) const {
    if (empty()) return 0;
    const auto found = clients_.find(name);
    const bool known = found != clients_.end();
    const uint64_t backlog = known ? found->second.cost : 0;
    const uint64_t debt = known ? std::max(found->second.served, clock_) - clock_ : 0;
    const uint64_t lag = clock_ - std::min(clock_, waiting_.begin()->first);
    const size_t others = waiting_.size() - (backlog != 0 ? 1 : 0);
    return std::min(cost_, (backlog + cost_ / size_) * waiting_.size() + lag * others) +
           std::min(cost_, debt * others);
  }

  // `size` is the item's share of the capacity. The clock needs costs far above the number of
  // clients.
  void push(const std::string& name, Item item, uint64_t cost, size_t size = 1) {
    Client& client = clients_[name];
    if (client.entries.empty()) {
      client.served = std::max(client.served, clock_);
      waiting_.emplace(client.served, &client);
    }
    client.entries.push_back({std::move(item), cost, size});
    client.cost += cost;
    client.size += size;
    cost_ += cost;
    size_ += size;
  }

  // These three need a queue that is not empty.
  [[nodiscard]] const Item& front() const { return waiting_.begin()->second->entries.front().item; }

  Item pop() {
    Item item = serve(waiting_.begin(), 0);
    forget_idle_clients();
    return item;
  }

  // Appends up to `most` items that `joins` accepts, which must include front(). Clients still take
  // turns and pay for each item. One takes part only if its oldest item does, and only until it has
  // been served `lead` more than the first, so that groups starve neither an item nor a client.
  template <typename Predicate>
  void pop_group(std::vector<Item>& group, size_t most, uint64_t lead, Predicate joins) {
    const uint64_t horizon = waiting_.begin()->first + lead;
    ++groups_;
    size_t misses = 0;
    Waiting passed_over;
    while (most > 0 && misses < kMostMisses && !empty()) {
      Client& client = *waiting_.begin()->second;
      if (client.served > horizon && !passed_over.empty()) break;
      const bool takes_part = client.group == groups_;
      if (!takes_part) client.skipped = 0;
      if (client.skipped < client.entries.size() && joins(client.entries[client.skipped].item)) {
        client.group = groups_;
        group.push_back(serve(waiting_.begin(), client.skipped));
        --most;
        continue;
      }
      ++misses;
      if (!takes_part || ++client.skipped >= std::min(client.entries.size(), kMostMisses / 2)) {
        passed_over.insert(waiting_.extract(waiting_.begin()));
      }
    }
    // Back in front of their equals, as they were.
    while (!passed_over.empty()) {
      auto place = passed_over.extract(std::prev(passed_over.end()));
      waiting_.insert(waiting_.lower_bound(place.key()), std::move(place));
    }
    forget_idle_clients();
  }

  // Takes out the items that match. Their clients are not charged for them.
  template <typename Predicate>
  std::vector<Item> extract_if(Predicate matches) {
    std::vector<Item> items;
    std::erase_if(waiting_, [&](const auto& place) {
      Client& client = *place.second;
      std::erase_if(client.entries, [&](const Entry& entry) {
        if (!matches(entry.item)) return false;
        items.push_back(entry.item);
        release(client, entry);
        return true;
      });
      return client.entries.empty();
    });
    return items;
  }

 private:
  struct Entry {
    Item item;
    uint64_t cost;
    size_t size;
  };
  struct Client {
    std::deque<Entry> entries;
    uint64_t served = 0;  // On clock_'s scale.
    uint64_t cost = 0;
    size_t size = 0;
    uint64_t group = 0;  // The last one that it had an item in.
    size_t skipped = 0;  // Its oldest entries that did not suit that group.
  };
  using Waiting = std::multimap<uint64_t, Client*>;

  // It bounds the search for a group.
  static constexpr size_t kMostMisses = 128;

  Item serve(typename Waiting::iterator turn, size_t index) {
    auto place = waiting_.extract(turn);
    Client& client = *place.mapped();
    Entry entry = std::move(client.entries[index]);
    if (index == 0) {
      client.entries.pop_front();
    } else {
      client.entries.erase(client.entries.begin() + static_cast<ptrdiff_t>(index));
    }
    release(client, entry);

    // The clock runs on, or a stream of newcomers would starve whoever has been served once.
    clock_ = std::max(clock_, client.served) + entry.cost / (waiting_.size() + 2);
    client.served += entry.cost;
    if (!client.entries.empty()) {
      place.key() = client.served;
      waiting_.insert(std::move(place));
    }
    return std::move(entry.item);
  }

  void release(Client& client, const Entry& entry) {
    client.cost -= entry.cost;
    client.size -= entry.size;
    cost_ -= entry.cost;
    size_ -= entry.size;
  }

  // An idle client keeps its debt while others wait, or one costly item at a time would beat them.
  void forget_idle_clients() {
    if (waiting_.empty() && clients_.size() == 1) {
      clients_.begin()->second.served = 0;  // It keeps its memory, since it may well be the next.
    } else if (waiting_.empty()) {
      clients_.clear();
    } else if (clients_.size() > 2 * waiting_.size() + 64) {
      std::erase_if(clients_, [](const auto& named) { return named.second.entries.empty(); });
    }
  }

  size_t capacity_;
  std::unordered_map<std::string, Client> clients_;
  Waiting waiting_;  // Clients with entries, by `served`.
  uint64_t clock_ = 0;
  uint64_t groups_ = 0;
  uint64_t cost_ = 0;
  size_t size_ = 0;
};

}  // namespace pudica

#include "keys/session_keys.h"

#include <utility>

#include "shared/base/text.h"

namespace pudica::keys {
namespace {

bool may_be_open(const HangUp& connection) { return !connection || !*connection; }

}  // namespace

Result<> SessionKeys::check_room_locked(const SessionClient& client) const {
  const auto held = counts_.find(client.identity);
  const bool has_too_many = held != counts_.end() && held->second >= kMostForIdentity;
  if (!has_too_many && (client.is_owner || entries_.size() < kMostInAll)) return {};
  return Error{Category::kResourceExhausted, "TOO_MANY_SESSION_KEYS",
               cat(has_too_many ? cat(printable(client.identity), " has ", kMostForIdentity)
                                : cat("this node has ", kMostInAll),
                   " session keys; destroy some, which `pudica key list --session` shows")};
}

Result<> SessionKeys::check_room(const SessionClient& client) {
  const std::lock_guard lock(mutex_);
  return check_room_locked(client);
}

Result<> SessionKeys::add(Key key, const SessionClient& client) {
  const std::lock_guard lock(mutex_);
  PUDICA_TRY(check_room_locked(client));
  const auto recall = std::make_shared<std::atomic<State>>(State::kEnabled);
  key.recall = recall;
  const auto shared = std::make_shared<const Key>(std::move(key));
  const Clock::time_point now = Clock::now();
  entries_[shared->id] = {shared, recall, client.connection, client.connection, now, now};
  ++counts_[client.identity];
  return {};
}

KeyPointer SessionKeys::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  return entry != entries_.end() ? entry->second.key : nullptr;
}

std::vector<Key> SessionKeys::list(std::string_view prefix, std::string_view after, size_t limit) {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  auto entry = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
  for (; entry != entries_.end() && entry->first.starts_with(prefix) && keys.size() < limit;
       ++entry) {
    keys.push_back(*entry->second.key);
  }
  return keys;
}

void SessionKeys::note_use(std::string_view id, const HangUp& connection) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  entry.used = entry.connected = Clock::now();
  entry.last_connection = connection;
  if (!may_be_open(entry.first_connection)) entry.first_connection = connection;
}

void SessionKeys::follow(const Key& stored) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, entry] : entries_) {
    if (entry.key->stored_as || entry.key->public_key.der != stored.public_key.der) continue;
    Key follower = *entry.key;
    follower.stored_as = KeyRef{.name = stored.id, .uid = stored.uid};
    entry.key = std::make_shared<const Key>(std::move(follower));
  }
}

SessionKeys::Entries::iterator SessionKeys::erase(Entries::iterator entry) {
  *entry->second.recall = State::kDestroyed;
  const auto count = counts_.find(*entry->second.key->session_of);
  if (--count->second == 0) counts_.erase(count);
  return entries_.erase(entry);
}

void SessionKeys::remove(std::string_view id) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(id); entry != entries_.end()) erase(entry);
}

void SessionKeys::displace(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return;
  displaced_.push_back({entry->second.key, "session key whose ID a stored key has taken"});
  erase(entry);
}

void SessionKeys::clear() {
  const std::lock_guard lock(mutex_);
  while (!entries_.empty()) erase(entries_.begin());
}

std::vector<SessionKeys::Expiry> SessionKeys::expire(Clock::time_point now,
                                                     Clock::duration idle_limit) {
  const std::lock_guard lock(mutex_);
  std::vector<Expiry> expired = std::exchange(displaced_, {});
  for (auto place = entries_.begin(); place != entries_.end();) {
    Entry& entry = place->second;
    if (may_be_open(entry.first_connection) || may_be_open(entry.last_connection)) {
      entry.connected = now;
    }
    const bool abandoned = now - entry.connected >= kReconnectTime;
    if (!abandoned && now - entry.used < idle_limit) {
      ++place;
      continue;
    }
    expired.push_back({entry.key, abandoned ? "session key of a client that has gone"
                                            : "session key that was idle too long"});
    place = erase(place);
  }
  return expired;
}

}  // namespace pudica::keys

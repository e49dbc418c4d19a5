// Keys that last only as long as the client that made them. They are sealed as any other, but lie
// in this node's memory alone.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "keys/key.h"
#include "shared/base/deadline.h"

namespace pudica::keys {

// Safe to call from any thread. Nothing here waits for the store.
class SessionKeys {
 public:
  static constexpr size_t kMostForIdentity = 256;
  static constexpr size_t kMostInAll = 8192;  // The daemon's owner is not held to it.

  Result<> check_room(const SessionClient& client);
  // Its ID must be free.
  Result<> add(Key key, const SessionClient& client);

  // Null if there is no such key.
  KeyPointer find(std::string_view id);
  // Up to `limit` keys whose IDs start with `prefix` and follow `after`.
  std::vector<Key> list(std::string_view prefix, std::string_view after, size_t limit);

  // The key is still wanted, by the client on this connection.
  void note_use(std::string_view id, const HangUp& connection);

  // Sets `stored_as` in each key that lacks it and has the same private key as `stored`.
  void follow(const Key& stored);

  void remove(std::string_view id);
  // A stored key has taken this ID. The next expire() reports the session key that had it.
  void displace(std::string_view id);
  void clear();

  struct Expiry {
    KeyPointer key;
    std::string_view cause;
  };
  // Removes the keys whose clients have hung up, and those unused for `idle_limit`.
  std::vector<Expiry> expire(Clock::time_point now, Clock::duration idle_limit);

 private:
  // Time for a client to come back on a new connection, or for a forked one to carry on.
  static constexpr std::chrono::seconds kReconnectTime{5};

  struct Entry {
    KeyPointer key;
    std::shared_ptr<std::atomic<State>> recall;
    // The first, so that a child that uses the key and exits does not take it from its parent.
    HangUp first_connection;
    HangUp last_connection;
    Clock::time_point used;
    Clock::time_point connected;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  // These need `mutex_`.
  [[nodiscard]] Result<> check_room_locked(const SessionClient& client) const;
  Entries::iterator erase(Entries::iterator entry);

  std::mutex mutex_;
  Entries entries_;
  std::map<std::string, size_t> counts_;  // by identity
  std::vector<Expiry> displaced_;
};

}  // namespace pudica::keys

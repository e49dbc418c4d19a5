#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "store/core/row.h"

namespace pudica::store {

// Told after each commit, before it returns, with no lock of the store held. Must not throw.
struct Listener {
  std::function<void(Kind, std::string_view name)> changed;
  std::function<void()> reset;  // sealed, unsealed or rotated: forget every cached row
};

class Listeners {
 public:
  void add(Listener listener) { listeners_.push_back(std::move(listener)); }

  void notify_change(Kind kind, std::string_view name) const {
    for (const Listener& listener : listeners_) {
      if (listener.changed) listener.changed(kind, name);
    }
  }

  void notify_reset() const {
    for (const Listener& listener : listeners_) {
      if (listener.reset) listener.reset();
    }
  }

 private:
  std::vector<Listener> listeners_;
};

}  // namespace pudica::store

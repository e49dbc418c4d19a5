// The one way in which a function reports failure.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace pudica {

// What a caller can do about an error. The values are gRPC's status codes.
enum class Category : uint8_t {
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// "NOT_FOUND", as gRPC spells it.
std::string_view name_of(Category category);

struct [[nodiscard]] Error {
  Category category = Category::kInternal;
  std::string reason;   // Stable, for programs: "KEY_DISABLED". Listed in docs/reference/errors.md.
  std::string message;  // One line, for people: the cause and the way out.
  std::chrono::milliseconds retry_after{0};  // Zero if waiting is not known to help.
};

// A failed system call, as "<what>: <strerror>". A full disk is RESOURCE_EXHAUSTED.
Error system_error(std::string_view what, int error_number);

// A value or an Error. `Result<>` carries no value, and `return {};` is its success.
// Taking the side that is absent ends the program.
template <typename T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() requires std::is_same_v<T, std::monostate> : value_(std::in_place) {}
  // Being cold, it has the compiler move every path that fails out of the way of the others.
  [[gnu::cold]] Result(Error error) : error_(std::make_shared<const Error>(std::move(error))) {}
  template <typename U = T>
  requires std::is_convertible_v<U, T> Result(U&& value)
      : value_(std::in_place, std::forward<U>(value)) {}

  [[nodiscard]] bool ok() const { return value_.has_value(); }
  [[gnu::cold]] [[nodiscard]] const Error& error() const {
    if (!error_) std::abort();
    return *error_;
  }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

 private:
  std::optional<T> value_;
  std::shared_ptr<const Error> error_;
};

}  // namespace pudica

// Yields a Result's value, or returns its error from the calling function:
//   auto text = PUDICA_TRY(read_file(path, limit));
#define PUDICA_TRY(...) PUDICA_TRY_NUMBERED(__COUNTER__, __VA_ARGS__)
#define PUDICA_TRY_NUMBERED(number, ...) PUDICA_TRY_NAMED(number, __VA_ARGS__)
#define PUDICA_TRY_NAMED(number, ...)                        \
  ({                                                         \
    auto tried_##number = (__VA_ARGS__);                     \
    if (!tried_##number.ok()) return tried_##number.error(); \
    *std::move(tried_##number);                              \
  })

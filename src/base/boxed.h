#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Fields that most records leave empty. Each takes one word until it holds something.
namespace onnxtrim {

// Stands in for std::optional<T>.
template <class T>
class Boxed {
 public:
  Boxed() = default;
  Boxed(const Boxed& other) : held_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) = default;
  Boxed(std::optional<T> value) : held_(value ? std::make_unique<T>(std::move(*value)) : nullptr) {}
  Boxed(T value) : held_(std::make_unique<T>(std::move(value))) {}
  Boxed& operator=(Boxed other) {
    held_ = std::move(other.held_);
    return *this;
  }

  explicit operator bool() const { return held_ != nullptr; }
  T& operator*() const { return *held_; }
  T* operator->() const { return held_.get(); }
  std::optional<T> copy() const { return held_ ? std::optional(*held_) : std::nullopt; }
  T value_or(T fallback) const { return held_ ? *held_ : std::move(fallback); }
  T& emplace(T value = {}) { return *(held_ = std::make_unique<T>(std::move(value))); }
  void reset() { held_.reset(); }
  friend bool operator==(const Boxed& a, const Boxed& b) { return a && b ? *a == *b : !a == !b; }

 private:
  std::unique_ptr<T> held_;
};

// Stands in for std::string.
class BoxedString {
 public:
  BoxedString& operator=(std::string_view text) {
    held_ = text.empty() ? Boxed<std::string>() : Boxed(std::string(text));
    return *this;
  }

  operator std::string_view() const { return held_ ? std::string_view(*held_) : ""; }
  std::string str() const { return held_.value_or({}); }
  bool empty() const { return !held_; }
  friend bool operator==(const BoxedString& a, std::string_view b) { return std::string_view(a) == b; }
  friend bool operator==(const BoxedString&, const BoxedString&) = default;

 private:
  Boxed<std::string> held_;
};

}  // namespace onnxtrim

#pragma once

// Visitors throw to leave a description, and that would end the program if the description is `noexcept`.

#include <cstddef>
#include <exception>
#include <type_traits>

#include <ferry/detail/describe.hpp>

namespace ferry::detail {

/// Stands before another visitor. It holds back the first exception, and ignores the calls that follow it.
class noexcept_adapter final : public visitor {
 public:
  explicit noexcept_adapter(visitor& behind)
      : visitor(behind.wants_details(), behind.watches_counts()), behind_(&behind) {}
  noexcept_adapter(const noexcept_adapter&) = delete;
  noexcept_adapter& operator=(const noexcept_adapter&) = delete;
  ~noexcept_adapter() = default;

  void list(const listing& call) override;
  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override;
  void report(const mistake& found) override;
  std::size_t measure(const void* slot, const sentinel& end, location where) override;
  identity identify(const void* slot, const hierarchy& candidates, location where) override;
  void relisted(const void* slot) override;
  void mend_range(const void* first_slot, const void* last_slot) override;
  void listed_hidden(const void* owner, std::size_t bytes) override;
  void enter(const void* object, const element_type& type) override;
  void read_count(const void* count, std::size_t bytes) override;

  void rethrow() const {
    if (held_) std::rethrow_exception(held_);
  }

  /// The calling thread is answering a `noexcept` description, which will run on whatever is thrown.
  static bool is_answering();

 private:
  template <class Call>
  void forward(const Call& call);

  visitor* behind_;
  std::exception_ptr held_;
  bool entered_ = false;
};

template <class T, class Description>
void run_noexcept(members& m, const T& object, const Description& description) {
  scope& outer = access::scope_of(m);
  noexcept_adapter listener(outer.listener());
  within<true>(listener, object, outer.owned(), description);
  listener.rethrow();
  outer.admit(__builtin_addressof(object), sizeof(T), location{});
}

template <class Each, class U>
concept noexcept_each = std::is_nothrow_invocable_v<const Each&, members&, const U&, std::size_t> ||
                        (!std::is_invocable_v<const Each&, members&, const U&, std::size_t> &&
                         std::is_nothrow_invocable_v<const Each&, members&, const U&>);

template <class U, class Each>
struct adapted_each {
  void operator()(members& m, const U& element, [[maybe_unused]] std::size_t index) const {
    detail::run_noexcept(m, element, [&](members& inner) {
      if constexpr (std::is_invocable_v<const Each&, members&, const U&, std::size_t>) {
        (*each)(inner, element, index);
      } else {
        (*each)(inner, element);
      }
    });
  }

  const Each* each;
};

}  // namespace ferry::detail

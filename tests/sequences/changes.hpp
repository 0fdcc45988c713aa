#pragma once

// What the host or a kernel does between calls. Each changes the structure that the picture was taken of.

#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "sequences/generator.hpp"
#include "sequences/survey.hpp"
#include "support/dice.hpp"

namespace ferry::test::sequences {

inline int& number_at(const Field& field) { return *reinterpret_cast<int*>(bytes_at(field.at)); }

inline void change_values(const Picture& picture, Dice& dice) {
  const std::size_t share = dice.one_of({3, 30, 100});
  for (const Field& field : picture.fields) {
    if (field.role == Role::value && dice.percent(share)) number_at(field) = some_value(dice);
  }
}

/// A union's tag that has moved alone may show an old pointer as numbers, and those differ between the sides' views.
inline void initialise_leftovers(const Picture& picture) {
  for (const Field& field : picture.fields) {
    if (field.role == Role::value && (field.value < 1 || field.value > largest_value)) number_at(field) = 1;
  }
}

/// Makes one change of shape. It may leave a count out of bounds, which the caller must undo.
class Reshaper {
 public:
  Reshaper(const Picture& picture, Dice& dice, bool on_host) : picture_(&picture), dice_(&dice), on_host_(on_host) {}

  void run() {
    if (picture_->parts.empty() || dice_->percent(30)) {
      change_a_length();
    } else {
      std::visit([&](auto* part) { change_or_swap(*part); }, dice_->pick(picture_->parts));
    }
  }

 private:
  void change_a_length() {
    std::vector<Field> lengths;
    for (const Field& field : picture_->fields) {
      if (field.role == Role::length && field.value != 0) lengths.push_back(field);
    }
    if (!lengths.empty()) number_at(dice_->pick(lengths)) += dice_->percent(75) ? -1 : 1;
  }

  template <class T>
  T& another() {
    std::vector<T*> all;
    for (const Part& part : picture_->parts) {
      if (T* const* const found = std::get_if<T*>(&part)) all.push_back(*found);
    }
    return *dice_->pick(all);
  }

  /// The end of an array that something else has too.
  Row shared_row() {
    if (picture_->value_arrays.empty()) return {};
    const Row whole = dice_->pick(picture_->value_arrays);
    const int skipped = dice_->between(0, whole.count - 1);
    return {whole.values + skipped, whole.count - skipped};
  }

  template <class T>
  void change_or_swap(T& part) {
    if constexpr (!std::is_same_v<T, Table> && !std::is_same_v<T, Opaque>) {
      if (dice_->percent(25)) {
        T& other = another<T>();
        if (&other != &part) std::swap(part, other);
        return;
      }
    }
    change(part);
  }

  void change(Row& r) { r = dice_->percent(70) ? shared_row() : Row{}; }
  void change(Grid& g) { std::swap(g.height, g.width); }
  void change(Csr& a) { a = another<Csr>(); }
  void change(Hybrid& h) { h.is_indirect = h.is_indirect != 0 ? 0 : 1; }
  void change(Recording& r) { r.lengths = another<Recording>().lengths; }
  void change(Task& t) { t.next = dice_->percent(70) ? &another<Task>() : nullptr; }
  void change(Queue& q) { q.first = q.first != nullptr ? q.first->next : another<Queue>().first; }

  /// Keys are ten apart, so the tree stays in order, as if the host had extracted a node and inserted it again.
  void change(Table& t) { const_cast<int&>(t.entries.begin()->first) ^= 1; }

  void change(Opaque& o) {
    static const int caches[2] = {};
    if (on_host_) o.cache = dice_->percent(70) ? &dice_->pick(caches) : nullptr;
  }

  template <class Alternatives>
  void change(Alternatives& x) {
    choose(x, *dice_, [&] { return shared_row(); });
  }

  const Picture* picture_;
  Dice* dice_;
  bool on_host_;
};

}  // namespace ferry::test::sequences

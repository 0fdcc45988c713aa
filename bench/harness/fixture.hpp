#pragma once

// A shape is a class with
//   std::vector<root> roots;               what is uploaded
//   Shape(std::size_t count, heap&);       builds the structure, but for its values
//   static void values(roots, part, f);    see checksum.hpp
// It has `parts()` if a part is not a root, and `entries(copy)` if `values` starts from elsewhere than the roots.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "harness/checksum.hpp"
#include "harness/device.hpp"
#include "harness/heap.hpp"

namespace bench {

template <class Shape>
using builder = Shape (*)(std::size_t count, heap& memory);

/// A built structure, its checksum, and the buffers that baselines share. A `copy` is a mirror or a device pointer.
template <class Shape>
class fixture {
  heap heap_;
  std::uint64_t expected_ = 0;

 public:
  using root = typename decltype(Shape::roots)::value_type;

  Shape shape;
  buffer pinned{nullptr, nullptr};
  buffer device{nullptr, nullptr};
  std::size_t reserved = 0;

  fixture(builder<Shape> build, std::size_t count, age state) : heap_(state), shape(build(count, heap_)) {
    heap_.settle();
    sum_on_host(parts(), job<fill>(shape.roots.data()));
    expected_ = host_checksum(shape.roots.data(), parts());
  }

  void reserve(std::size_t bytes) {
    reserved = bytes;
    pinned = pinned_buffer(bytes);
    device = device_buffer(bytes);
  }

  [[nodiscard]] std::size_t parts() const {
    if constexpr (requires { shape.parts(); }) {
      return shape.parts();
    } else {
      return shape.roots.size();
    }
  }

  std::uint64_t host_checksum(root* roots, std::size_t count) { return sum_on_host(count, job<digest>(roots)); }

  template <class Copy>
  std::uint64_t device_checksum(const Copy& copy, std::size_t count) {
    return sum_on_device(count, job<digest>(copy));
  }

  /// Changes every value of a device copy.
  template <class Copy>
  void spoil(const Copy& copy) {
    run_on_device(parts(), job<advance>(copy));
  }

  template <class Copy>
  void check_on_device(const Copy& copy) {
    require(device_checksum(copy, parts()) == expected_, "the device copy differs from the host's structure");
  }

  /// Checks a device copy and then spoils it, because the next upload is likely to get the same memory.
  template <class Copy>
  void check_upload(const Copy& copy) {
    check_on_device(copy);
    spoil(copy);
  }

  /// Checks that the host's structure now equals a device copy.
  template <class Copy>
  void check_pull(const Copy& copy) {
    expected_ = host_checksum(shape.roots.data(), parts());
    check_on_device(copy);
  }

  template <class Copy>
  void check_download(const root* snapshot, const Copy& copy) {
    require(host_checksum(const_cast<root*>(snapshot), parts()) == device_checksum(copy, parts()),
            "the snapshot differs from the device copy");
  }

 private:
  template <class Copy>
  auto* entries(const Copy& copy) {
    if constexpr (requires { shape.entries(copy); }) {
      return shape.entries(copy);
    } else if constexpr (std::is_pointer_v<Copy>) {
      return copy;
    } else {
      return copy.get();
    }
  }

  template <class Visitor, class Copy>
  auto job(const Copy& copy) {
    auto* const start = entries(copy);
    return over_parts<Shape, Visitor, std::remove_const_t<decltype(start)>>{start};
  }
};

}  // namespace bench

#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

namespace ferry::test {

struct Row {
  int value;
  int count;
  int* items;
  const char** name;
};

inline void describe(members& m, const Row& row) {
  m.array(row.items, row.count);
  m.object(row.name, [](members& inner, const char* const& name) { inner.string(name); });
}

/// Adds one to all the numbers of a row.
struct Increment {
  Row* rows;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    ++rows[i].value;
    for (int k = 0; k != rows[i].count; ++k) ++rows[i].items[k];
  }
};

/// Whether a table's arrays have gaps between them. Those that touch take the merging layout.
enum class Spacing : std::uint8_t { apart, touching };

/// A structure for tests of how calls behave, rather than of what they carry. Its numbers count up from a base.
class Table {
 public:
  explicit Table(std::size_t size, Spacing spacing = Spacing::apart) : items_(size * most_items), names_(2 * size) {
    int* next = items_.data();
    for (std::size_t i = 0; i != size; ++i) {
      const int count = static_cast<int>(i * 7 % (most_items - 1)) + 1;
      names_[2 * i] = spacing == Spacing::touching ? "shared" : nullptr;
      rows.push_back({0, count, next, &names_[2 * i]});
      next += spacing == Spacing::touching ? count : most_items;
    }
    shape_ = rows;
    fill(0);
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() = default;

  /// Also puts the rows back in their first order.
  void fill(int base) {
    for (std::size_t i = 0; i != rows.size(); ++i) {
      rows[i] = shape_[i];
      rows[i].value = base + static_cast<int>(i);
      for (int k = 0; k != rows[i].count; ++k) rows[i].items[k] = rows[i].value + k;
    }
  }

  /// Succeeds if every pointer and count is as it was made, and every number is as `fill(base)` or `fill(other)` sets
  /// it.
  [[nodiscard]] testing::AssertionResult holds(int base, int other) const {
    for (std::size_t i = 0; i != rows.size(); ++i) {
      if (rows[i].items != shape_[i].items || rows[i].name != shape_[i].name)
        return testing::AssertionFailure() << "row " << i << " has another pointer";
    }
    return is_copied_in(rows.data(), base, other);
  }
  [[nodiscard]] testing::AssertionResult holds(int base) const { return holds(base, base); }

  /// The same for a copy in host memory, which has its own pointers.
  [[nodiscard]] testing::AssertionResult is_copied_in(const Row* copy, int base, int other) const {
    for (std::size_t i = 0; i != rows.size(); ++i) {
      const auto fits = [&](int number) {
        return number - static_cast<int>(i) == base || number - static_cast<int>(i) == other;
      };
      bool same = copy[i].count == shape_[i].count && fits(copy[i].value);
      for (int k = 0; same && k != copy[i].count; ++k) same = fits(copy[i].items[k] - k);
      if (!same) return testing::AssertionFailure() << "row " << i << " (" << copy[i].value << ") is not from " << base;
    }
    return testing::AssertionSuccess();
  }
  [[nodiscard]] testing::AssertionResult is_copied_in(const Row* copy, int base) const {
    return is_copied_in(copy, base, base);
  }

  /// The positions of every second row.
  [[nodiscard]] std::vector<std::size_t> half(std::size_t first) const {
    std::vector<std::size_t> positions;
    for (std::size_t i = first; i < rows.size(); i += 2) positions.push_back(i);
    return positions;
  }

  std::vector<Row> rows;

 private:
  static constexpr int most_items = 24;

  std::vector<int> items_;
  std::vector<const char*> names_;
  std::vector<Row> shape_;
};

/// Uploads, pushes and pulls a new table, with no kernel.
inline testing::AssertionResult round_trip(const options& settings, std::size_t size,
                                           Spacing spacing = Spacing::apart) {
  Table table(size, spacing);
  auto copy = upload(table.rows, settings);
  table.fill(1);
  copy.pull();
  if (auto uploaded = table.holds(0); !uploaded) return uploaded;
  table.fill(2);
  copy.push();
  table.fill(3);
  copy.pull();
  return table.holds(2);
}

/// Makes every call on a table's mirror, and expects each to move the right numbers. They count up from `base`.
inline void use_every_call(Table& table, mirror<Row>& copy, int base = 1) {
  table.fill(base);
  copy.push();
  table.fill(0);
  copy.pull(&Row::value, &Row::items);
  EXPECT_TRUE(table.holds(base));

  table.fill(++base);
  copy.push(&Row::value, &Row::items);
  table.fill(0);
  copy.pull(relink);
  EXPECT_TRUE(table.holds(base));

  table.fill(++base);
  copy.update(only(table.half(0)));
  copy.push(only(table.half(1)));
  table.fill(0);
  copy.pull(only(table.half(0)));
  copy.pull(only(table.half(1)), &Row::value, &Row::items);
  EXPECT_TRUE(table.holds(base));

  table.fill(++base);
  copy.update();
  table.fill(0);
  copy.pull();
  EXPECT_TRUE(table.holds(base));
  EXPECT_TRUE(table.is_copied_in(download(copy).get(), base));
  EXPECT_EQ(copy.root().value, base);
  EXPECT_EQ(copy.device_address(table.rows.data()), copy.get());
}

}  // namespace ferry::test

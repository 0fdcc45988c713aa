// Kernels that read ferry's copy, beside the flat arrays that one would build for them by hand.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "harness/checksum.hpp"
#include "harness/device.hpp"
#include "harness/heap.hpp"
#include "harness/registry.hpp"
#include "harness/timing.hpp"

namespace bench {
namespace {

constexpr std::size_t element_count = 4'000'000;
constexpr std::size_t key_count = 2'000'000;
constexpr std::size_t queries_for_a_key = 8;

/// A different number for each `i`, in no order.
FERRY_HOST_DEVICE std::uint32_t scatter(std::size_t i) {
  std::uint32_t bits = static_cast<std::uint32_t>(i) * 0x9E3779B1U;
  bits = (bits ^ (bits >> 15)) * 0x85EBCA6BU;
  return bits ^ (bits >> 13);
}

/// The key of a query: one of the first `keys` that `scatter` gives.
FERRY_HOST_DEVICE std::uint32_t wanted_key(std::size_t query, std::size_t keys) {
  return scatter(scatter(query) % static_cast<std::uint32_t>(keys));
}

template <class T>
std::shared_ptr<const T> flat_copy(const std::vector<T>& elements) {
  const std::shared_ptr<std::byte> memory = device_buffer(elements.size() * sizeof(T));
  copy_up(memory.get(), elements.data(), elements.size() * sizeof(T));
  return {memory, reinterpret_cast<const T*>(memory.get())};
}

template <class Job>
struct store_result {
  Job job;
  std::uint32_t* results;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const { results[i] = job(i); }
};

struct read_result {
  const std::uint32_t* results;

  FERRY_HOST_DEVICE std::uint64_t operator()(std::size_t i) const { return std::uint64_t{results[i]} * (i + 1); }
};

/// Times a kernel that stores `job(i)` for each i. Each result must be `right(i)`.
template <class Job, class Right, class Kept>
trial time_kernel(std::size_t count, Job job, const Right& right, Kept kept) {
  const std::uint64_t expected = sum_on_host(count, [&](std::size_t i) { return std::uint64_t{right(i)} * (i + 1); });
  const std::shared_ptr<std::byte> memory = device_buffer(count * sizeof(std::uint32_t));
  return [=, kept = std::make_shared<Kept>(std::move(kept))] {
    auto* const results = reinterpret_cast<std::uint32_t*>(memory.get());
    const double time = seconds([&] { run_on_device(count, store_result<Job>{job, results}); });
    require(sum_on_device(count, read_result{results}) == expected, "a kernel's results are wrong");
    return sample{time};
  };
}

/// A problem has `on_copy()` and `on_flat()`, which give the trials.
template <class Problem>
void add_problem(const std::string& shape, age state, std::size_t count) {
  const auto built = [=]() -> Problem& {
    static std::map<age, Problem> problems;
    heap memory(state);
    return problems.try_emplace(state, shrunk(count), memory).first->second;
  };
  const auto add_way = [&](const char* way, trial (Problem::*start)()) {
    add({.name = shape + "/large/" + name_of(state) + "/kernel/" + way,
         .runs = {7, true},
         .build = [=] { built(); },
         .reserve = [] {},
         .start = [=] { return (built().*start)(); }});
  };
  add_way("flat", &Problem::on_flat);
  add_way("ferry", &Problem::on_copy);
}

struct short_row {
  unsigned count;
  std::uint32_t* values;
};

void describe(ferry::members& m, const short_row& r) { m.array(r.values, r.count); }

FERRY_HOST_DEVICE std::uint32_t add_up(const std::uint32_t* values, unsigned count) {
  std::uint32_t sum = 0;
  for (unsigned k = 0; k < count; ++k) sum += values[k];
  return sum;
}

struct sum_row {
  const short_row* rows;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const { return add_up(rows[i].values, rows[i].count); }
};

struct sum_csr_row {
  const unsigned* starts;
  const std::uint32_t* values;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    return add_up(values + starts[i], starts[i + 1] - starts[i]);
  }
};

struct row_sums {
  std::vector<short_row> rows;

  row_sums(std::size_t count, heap& memory) : rows(count) {
    for (short_row& r : rows) memory.request(r.values, r.count = memory.between(0U, 32U));
    memory.settle();
    for (const short_row& r : rows) std::generate_n(r.values, r.count, [&] { return memory.between(0U, 1000U); });
  }

  trial on_copy() {
    auto gpu = ferry::upload(rows, default_options());
    const sum_row job{gpu.get()};
    return time_kernel(rows.size(), job, sum_row{rows.data()}, std::move(gpu));
  }

  trial on_flat() {
    std::vector<unsigned> starts = {0};
    std::vector<std::uint32_t> values;
    for (const short_row& r : rows) {
      values.insert(values.end(), r.values, r.values + r.count);
      starts.push_back(static_cast<unsigned>(values.size()));
    }
    const std::pair copies(flat_copy(starts), flat_copy(values));
    return time_kernel(rows.size(), sum_csr_row{copies.first.get(), copies.second.get()}, sum_row{rows.data()}, copies);
  }
};

struct tree_node {
  tree_node* children[2];
  std::uint64_t values[2];
};

void describe(ferry::members& m, const tree_node& n) {
  for (tree_node* const& child : n.children) m.object(child);
}

struct indexed_node {
  std::uint32_t children[2];  ///< 0 for none.
  std::uint64_t values[2];
};

/// The bits of a query choose the way down.
struct descend {
  const tree_node* root;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    std::uint64_t sum = 0;
    std::uint32_t way = scatter(i);
    for (const tree_node* at = root; at != nullptr; at = at->children[way & 1], way >>= 1) sum += at->values[0];
    return static_cast<std::uint32_t>(sum);
  }
};

struct descend_by_index {
  const indexed_node* nodes;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    std::uint64_t sum = nodes[0].values[0];
    std::uint32_t way = scatter(i);
    for (std::uint32_t at = 0; (at = nodes[at].children[way & 1]) != 0; way >>= 1) sum += nodes[at].values[0];
    return static_cast<std::uint32_t>(sum);
  }
};

/// A complete binary tree. The flat one is in breadth-first order.
struct tree_descent {
  std::vector<tree_node*> nodes;

  tree_descent(std::size_t count, heap& memory) : nodes(count) {
    for (tree_node*& n : nodes) memory.request(n, 1);
    memory.settle();
    for (std::size_t i = 0; i < count; ++i) {
      const auto child = [&](std::size_t side) { return child_of(i, side) != 0 ? nodes[child_of(i, side)] : nullptr; };
      *nodes[i] = {{child(0), child(1)}, {scatter(i), 0}};
    }
  }

  [[nodiscard]] std::uint32_t child_of(std::size_t i, std::size_t side) const {
    return (2 * i) + 1 + side < nodes.size() ? static_cast<std::uint32_t>((2 * i) + 1 + side) : 0;
  }

  trial on_copy() {
    auto gpu = ferry::upload(*nodes.front(), default_options());
    const descend job{gpu.get()};
    return time_kernel(4 * nodes.size(), job, descend{nodes.front()}, std::move(gpu));
  }

  trial on_flat() {
    std::vector<indexed_node> flat(nodes.size());
    for (std::size_t i = 0; i < flat.size(); ++i) flat[i] = {{child_of(i, 0), child_of(i, 1)}, {scatter(i), 0}};
    const auto copy = flat_copy(flat);
    return time_kernel(4 * nodes.size(), descend_by_index{copy.get()}, descend{nodes.front()}, copy);
  }
};

struct flat_entry {
  std::uint32_t key;
  std::uint32_t value;  ///< 0 in an empty place of a hash table.
};

FERRY_HOST_DEVICE std::uint32_t value_for(std::uint32_t key) { return scatter(key) | 1; }

template <class Map>
struct find_in_map {
  const Map* map;
  std::size_t keys;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    return *ferry::view(*map).find(wanted_key(i, keys));
  }
};

struct find_in_sorted {
  const flat_entry* entries;
  std::size_t keys;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    const std::uint32_t key = wanted_key(i, keys);
    const flat_entry* first = entries;
    for (auto count = static_cast<std::uint32_t>(keys); count > 1; count -= count / 2)
      first += first[count / 2].key <= key ? count / 2 : 0;
    return first->value;
  }
};

/// Linear probing in a table that is at most half full. The keys are scattered already.
struct find_in_open_table {
  const flat_entry* entries;
  std::size_t keys;
  std::uint32_t mask;

  FERRY_HOST_DEVICE std::uint32_t operator()(std::size_t i) const {
    const std::uint32_t key = wanted_key(i, keys);
    std::uint32_t at = key & mask;
    while (entries[at].key != key) at = (at + 1) & mask;
    return entries[at].value;
  }
};

template <class Map>
struct finds {
  Map map;

  finds(std::size_t count, heap& /*memory*/) {
    for (std::size_t i = 0; i < count; ++i) map.emplace(scatter(i), value_for(scatter(i)));
  }

  template <class Job, class Kept>
  [[nodiscard]] trial time(Job job, Kept kept) const {
    const auto right = [keys = map.size()](std::size_t i) { return value_for(wanted_key(i, keys)); };
    return time_kernel(queries_for_a_key * map.size(), job, right, std::move(kept));
  }

  trial on_copy() {
    auto gpu = ferry::upload(map, default_options());
    const find_in_map<Map> job{gpu.get(), map.size()};
    return time(job, std::move(gpu));
  }

  trial on_flat() {
    std::vector<flat_entry> entries;
    if constexpr (requires { map.key_comp(); }) {
      for (const auto& [key, value] : map) entries.push_back({key, value});
      const auto copy = flat_copy(entries);
      return time(find_in_sorted{copy.get(), map.size()}, copy);
    } else {
      entries.resize(std::bit_ceil(2 * map.size()));
      const auto mask = static_cast<std::uint32_t>(entries.size() - 1);
      for (const auto& [key, value] : map) {
        std::uint32_t at = key & mask;
        while (entries[at].value != 0) at = (at + 1) & mask;
        entries[at] = {key, value};
      }
      const auto copy = flat_copy(entries);
      return time(find_in_open_table{copy.get(), map.size(), mask}, copy);
    }
  }
};

const bool added = [] {
  add_problem<row_sums>("row-sums", age::fresh, element_count);
  add_problem<row_sums>("row-sums", age::aged, element_count);
  add_problem<tree_descent>("tree-descent", age::fresh, element_count);
  add_problem<tree_descent>("tree-descent", age::shuffled, element_count);
  add_problem<finds<std::map<std::uint32_t, std::uint32_t>>>("map-find", age::fresh, key_count);
  add_problem<finds<std::unordered_map<std::uint32_t, std::uint32_t>>>("unordered-map-find", age::fresh, key_count);
  return true;
}();

}  // namespace
}  // namespace bench

#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/targets.hpp"

namespace ferry::test {

struct Material {
  int id;
  std::vector<int> table;
};

struct Cell {
  int energy;
  std::vector<int> particles;
  std::vector<int> leaving;
  std::shared_ptr<Material> material;
};

inline void describe(members& m, const Cell& cell) {
  m.member(cell.particles, cell.material);
  m.growable(cell.leaving, 8);
}

/// Cell i has energy i, and the particles from 100 i on.
inline std::vector<Cell> make_cells(std::size_t count) {
  std::vector<Cell> cells(count);
  for (std::size_t i = 0; i != count; ++i) {
    cells[i].energy = static_cast<int>(i);
    cells[i].particles.resize(1 + (i % 5));
    std::iota(cells[i].particles.begin(), cells[i].particles.end(), static_cast<int>(100 * i));
  }
  return cells;
}

/// Adds 1000 to each cell's energy and particles.
struct Heat {
  Cell* cells;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    cells[i].energy += 1000;
    for (int& particle : view(cells[i].particles)) particle += 1000;
  }
};

/// Thread i offers i to cell i modulo `count`.
struct Offer {
  Cell* cells;
  std::size_t count;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    static_cast<void>(grow(cells[i % count].leaving).try_push_back(static_cast<int>(i)));
  }
};

/// Counts what it passes on to one of ferry's own.
struct CountingResource final : memory_resource {
  explicit CountingResource(memory_resource* next) : upstream(next) {}

  void* allocate(std::size_t bytes, std::size_t alignment, stream_t stream) override {
    if (live_bytes + bytes > most_bytes) return nullptr;
    ++calls;
    live_bytes += bytes;
    return upstream->allocate(bytes, alignment, stream);
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment, stream_t stream) noexcept override {
    live_bytes -= bytes;
    upstream->deallocate(memory, bytes, alignment, stream);
  }

  [[nodiscard]] memory_kind kind() const noexcept override { return upstream->kind(); }

  memory_resource* upstream;
  std::size_t calls = 0;
  std::size_t live_bytes = 0;
  std::size_t most_bytes = SIZE_MAX;
};

using Ints = std::vector<int>;

}  // namespace ferry::test

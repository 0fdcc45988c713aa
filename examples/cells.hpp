#pragma once

// Particles in a grid of cells, carried round a whirl that draws them into its arms. Kernels move them, and hand those
// that cross a border to the next cell. Nothing here knows which side it runs on.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <ferry/ferry.hpp>

namespace whirl {

/// The grid has this many cells along each side, and a cell is 1 wide.
inline constexpr int side = 96;

struct Particle {
  float x, y;
  std::uint32_t id;
};

// [cell]
struct Cell {
  std::vector<Particle> particles;
  std::vector<Particle> leaving;  // on their way to another cell, or waiting for room there
  std::size_t room;
};

inline void describe(ferry::members& m, const Cell& cell) {
  m.growable(cell.particles, cell.room);
  m.growable(cell.leaving, cell.room);
}
// [/cell]

/// The cells that were full when a particle came, perhaps more than once each.
struct Report {
  std::vector<std::uint32_t> full;
};

inline void describe(ferry::members& m, const Report& report) { m.growable(report.full, side * side); }

FERRY_HOST_DEVICE inline std::uint32_t cell_of(const Particle& particle) {
  return (static_cast<std::uint32_t>(particle.y) * side) + static_cast<std::uint32_t>(particle.x);
}

/// It turns about the centre, more slowly where it is in an arm, and so never leaves the circle that it starts in.
FERRY_HOST_DEVICE inline Particle advanced(Particle particle) {
  constexpr float centre = side / 2.0F;
  const float dx = particle.x - centre;
  const float dy = particle.y - centre;
  const float radius = sqrtf((dx * dx) + (dy * dy));
  const float angle = atan2f(dy, dx);
  const float turned = angle + (0.05F * (1 + (0.9F * sinf((2 * angle) - (radius / 5)))));
  return {centre + (radius * cosf(turned)), centre + (radius * sinf(turned)), particle.id};
}

// [kernels]
/// A particle that finds `leaving` full waits where it is for the next step.
FERRY_HOST_DEVICE inline void move(std::size_t i, Cell* cells) {
  const auto particles = ferry::view(cells[i].particles);
  std::size_t staying = 0;
  for (const Particle before : particles) {
    const Particle after = advanced(before);
    if (cell_of(after) == i) {
      particles[staying++] = after;
    } else if (!ferry::grow(cells[i].leaving).try_push_back(after)) {
      particles[staying++] = before;
    }
  }
  ferry::grow(cells[i].particles).try_resize(staying);
}

/// Many threads append to one cell, so none reads `particles` here.
FERRY_HOST_DEVICE inline void deliver(std::size_t i, Cell* cells, Report* report) {
  const auto leaving = ferry::view(cells[i].leaving);
  std::size_t waiting = 0;
  for (const Particle particle : leaving) {
    if (ferry::grow(cells[cell_of(particle)].particles).try_push_back(particle)) continue;
    leaving[waiting++] = particle;
    static_cast<void>(ferry::grow(report->full).try_push_back(cell_of(particle)));  // if not, at the next try
  }
  ferry::grow(cells[i].leaving).try_resize(waiting);
}
// [/kernels]

}  // namespace whirl

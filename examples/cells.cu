// A simulation whose shapes change. Kernels move particles between cells, and the host only steps in to give a full
// cell more room: it pulls and updates that cell alone. It checks that no particle is lost, and draws the end.
//
// CELLS_STEPS sets the number of steps. The picture goes to cells.png, or to the file or folder that is named.

#include <stb/stb_image_write.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "cells.hpp"
#include "support/example.hpp"

namespace {

using whirl::Cell;
using whirl::Particle;

constexpr std::uint32_t particle_count = 60000;

/// Spread evenly over a disc, with little room to spare in any cell.
std::vector<Cell> scatter() {
  std::vector<Cell> cells(std::size_t{whirl::side} * whirl::side);
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed): the same at each run
  std::uniform_real_distribution<float> fraction;
  for (std::uint32_t id = 0; id != particle_count; ++id) {
    const float radius = 0.49F * whirl::side * std::sqrt(fraction(dice));
    const float angle = 2 * std::numbers::pi_v<float> * fraction(dice);
    const Particle particle{(whirl::side / 2.0F) + (radius * std::cos(angle)),
                            (whirl::side / 2.0F) + (radius * std::sin(angle)), id};
    cells[whirl::cell_of(particle)].particles.push_back(particle);
  }
  for (Cell& cell : cells) cell.room = cell.particles.size() + 8;
  return cells;
}

/// Prints a line about once a second.
class Progress {
 public:
  void at(int step, int steps, std::size_t regrown) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::seconds(1)) return;
    last_ = now;
    std::cout << "step " << step << " of " << steps << ": " << regrown << " cells regrown so far\n" << std::flush;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

void expect_all_particles(const std::vector<Cell>& cells) {
  std::vector<int> seen(particle_count);
  for (std::size_t i = 0; i != cells.size(); ++i) {
    example::expect(cells[i].leaving.empty(), "every particle has arrived");
    for (const Particle& particle : cells[i].particles) {
      example::expect(whirl::cell_of(particle) == i, "each particle is in its own cell");
      ++seen.at(particle.id);
    }
  }
  example::expect(std::ranges::count(seen, 1) == particle_count, "no particle is lost or doubled");
}

/// The particles are light, on cells that are the bluer the more room they have been given.
void draw(const std::vector<Cell>& cells, const std::filesystem::path& file) {
  constexpr std::size_t zoom = 8;
  constexpr std::size_t width = zoom * whirl::side;
  using Pixel = std::array<unsigned char, 3>;
  const auto byte = [](std::size_t value) { return static_cast<unsigned char>(std::min<std::size_t>(value, 255)); };
  std::vector<Pixel> pixels(width * width);
  for (std::size_t i = 0; i != pixels.size(); ++i) {
    const std::size_t room = cells[(i / width / zoom * whirl::side) + (i % width / zoom)].room;
    pixels[i] = {8, byte(8 + (room / 2)), byte(16 + room)};
  }
  for (const Cell& cell : cells) {
    for (const Particle& particle : cell.particles) {
      Pixel& pixel =
          pixels[(static_cast<std::size_t>(particle.y * zoom) * width) + static_cast<std::size_t>(particle.x * zoom)];
      pixel = {byte(pixel[0] + 170U), byte(pixel[1] + 120U), byte(pixel[2] + 30U)};
    }
  }
  example::expect(stbi_write_png(file.c_str(), width, width, 3, pixels.data(), 0) != 0,
                  file.string() + " can be written");
}

void simulate(const example::Run& run) {
  const char* const asked = std::getenv("CELLS_STEPS");
  const int steps = asked != nullptr ? std::stoi(asked) : 40;
  std::vector<Cell> cells = scatter();
  whirl::Report report;
  std::size_t regrown = 0;
  Progress progress;

  // [steps]
  auto gpu = ferry::upload(cells, run.options);
  auto news = ferry::upload(report, run.options);
  for (int step = 0; step < steps; ++step) {
    run.launch<whirl::move>(gpu.size(), gpu.get());
    while (true) {
      run.launch<whirl::deliver>(gpu.size(), gpu.get(), news.get());
      news.pull();
      if (report.full.empty()) break;

      const std::set<std::uint32_t> full(report.full.begin(), report.full.end());
      gpu.pull(ferry::only(full));  // an update sends the host's values, so get the device's first
      for (const std::uint32_t i : full) cells[i].room += cells[i].room / 2;
      gpu.update(ferry::only(full));  // the other cells stay as they are
      regrown += full.size();
      report.full.clear();
      news.push();
    }
    progress.at(step, steps, regrown);
  }
  gpu.pull();
  // [/steps]

  expect_all_particles(cells);
  const std::filesystem::path picture = run.data_file("cells.png");
  draw(cells, picture);
  std::cout << "after " << steps << " steps all " << particle_count << " particles are there, and cells were regrown "
            << regrown << " times; see " << picture.string() << '\n';
}

}  // namespace

int main(int argc, char** argv) { return example::main(argc, argv, simulate); }

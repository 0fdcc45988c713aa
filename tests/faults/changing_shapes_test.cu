// Fails each allocation and each CUDA call in turn, in the calls that serve shapes which change.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "faults/backends.hpp"
#include "faults/injection.hpp"
#include "updates/cells.hpp"

namespace ferry::test {
namespace {

struct Contents {
  int energy;
  Ints particles;
  Ints leaving;
  Ints table;

  friend bool operator==(const Contents&, const Contents&) = default;
};

template <class Cells>
std::vector<Contents> contents_of(const Cells& cells) {
  std::vector<Contents> all;
  for (const Cell& cell : cells)
    all.push_back({cell.energy, cell.particles, cell.leaving, cell.material ? cell.material->table : Ints()});
  return all;
}

struct Pointing {
  const Cell* cell;
};

void describe(members& m, const Pointing& one) { m.link(one.cell); }

/// Cells whose values differ between the sides, and of which 1 and 2 share a material.
struct Grid {
  Grid(const options& chosen, bool is_spread) : settings(chosen) {
    cells[1].material = cells[2].material = std::make_shared<Material>(Material{1, {2, 3}});
    cells[1].leaving = {4, 5, 6};
    copy = upload(cells, settings);
    if (is_spread) {
      cells[4].particles.resize(40);
      copy.update(only({4}));
    }
    cells[1].leaving = Ints{7};
    for (Cell& cell : cells) cell.energy += 50;
  }

  void reshape() {
    cells[1].particles.resize(300, 8);
    cells[3].particles.clear();
    cells[3].leaving.resize(20, 9);
  }

  options settings;
  std::vector<Cell> cells = make_cells(6);
  mirror<Cell> copy;
  root_choice some = only({1, 3});
};

struct Step {
  const char* name;
  bool reshapes;
  bool is_whole;
  void (*run)(Grid&);
};

const std::vector<Step> grid_steps = {
    {"update", true, true, [](Grid& grid) { grid.copy.update(); }},
    {"update some", true, false, [](Grid& grid) { grid.copy.update(grid.some); }},
    {"push", false, true, [](Grid& grid) { grid.copy.push(); }},
    {"push some", false, false, [](Grid& grid) { grid.copy.push(grid.some); }},
    {"push members of some", false, false,
     [](Grid& grid) { grid.copy.push(grid.some, &Cell::energy, &Cell::leaving); }},
    {"pull", false, true, [](Grid& grid) { grid.copy.pull(); }},
    {"pull some", false, false, [](Grid& grid) { grid.copy.pull(grid.some); }},
    {"pull members of some", false, false,
     [](Grid& grid) { grid.copy.pull(grid.some, &Cell::energy, &Cell::leaving); }},
    {"link and push", false, true,
     [](Grid& grid) {
       const Pointing one{&grid.cells[4]};
       options linked = grid.settings;
       linked.links_into = {grid.copy};
       if (upload(one, linked).root().cell == grid.copy.get() + 4 && grid.copy.arena_stats().used == 0)
         grid.copy.push();
     }},
};

class FailingUpdates : public OnBackend {
 protected:
  void fail_in_turn(Call kind, bool lasting = false) {
    long failures = 0;
    for (const bool is_spread : {false, true}) {
      for (const Step& step : grid_steps) {
        for (long nth = 1; !HasFailure(); nth = following(nth), ++failures) {
          SCOPED_TRACE(testing::Message() << step.name << (is_spread ? ", spread" : "") << ", call " << nth);
          trial(step, is_spread, kind, nth, lasting);
          EXPECT_EQ(counted.live, 0);
          if (Failure::victim() == nullptr) break;
        }
      }
    }
    EXPECT_GT(failures, 0);
  }

 private:
  void trial(const Step& step, bool is_spread, Call kind, long nth, bool lasting) {
    Grid grid({&counted, is_spread ? stream : nullptr, 2, 64}, is_spread);
    if (step.reshapes) grid.reshape();
    const std::vector<Contents> host = contents_of(grid.cells);
    const std::vector<Contents> device = contents_of(download(grid.copy));
    const std::optional<errc> code = run_failing(kind, nth, lasting, [&] { step.run(grid); });
    if (code == errc::out_of_memory) {
      EXPECT_TRUE(contents_of(grid.cells) == host && contents_of(download(grid.copy)) == device);
    }
    if (code) {
      ASSERT_NO_THROW(step.run(grid));
    }

    const std::vector<Contents> there = contents_of(download(grid.copy));
    for (std::size_t i = 0; i != there.size(); ++i)
      EXPECT_TRUE(there[i] == (step.is_whole || i == 1 || i == 3 ? contents_of(grid.cells)[i] : device[i])) << i;
    ASSERT_NO_THROW(grid.copy.update(only({0, 1})));
    ASSERT_NO_THROW(grid.copy.pull());
  }
};

using UpdatesFailingOnHost = FailingUpdates;
INSTANTIATE_TEST_SUITE_P(, UpdatesFailingOnHost, testing::Values(Backend::host, Backend::simulated), backend_name);

TEST_P(UpdatesFailingOnHost, EachOperatorNew) { fail_in_turn(Call::operator_new); }
TEST_P(UpdatesFailingOnHost, OperatorNewFromEachCallOn) { fail_in_turn(Call::operator_new, true); }

#ifdef __CUDACC__
using UpdatesFailingInCuda = FailingUpdates;
INSTANTIATE_TEST_SUITE_P(, UpdatesFailingInCuda, testing::Values(Backend::simulated, Backend::gpu), backend_name);

TEST_P(UpdatesFailingInCuda, EachCall) { fail_in_turn(Call::cuda); }
#endif

}  // namespace
}  // namespace ferry::test

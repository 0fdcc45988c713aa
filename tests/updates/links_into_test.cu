#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "updates/cells.hpp"

namespace ferry::test {
namespace {

FERRY_SUITE(LinksInto);

static_assert(std::is_trivially_copyable_v<options>);

struct Ray {
  const Material* material;
  const int* entry;
  int score;
};

void describe(members& m, const Ray& ray) {
  m.link(ray.material);
  m.link(ray.entry);
}

struct Shade {
  Ray* rays;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    rays[i].score = view(rays[i].material->table)[0] + rays[i].entry[-1];
  }
};

struct Scenery {
  std::vector<Material> materials = {{0, {10, 20}}, {1, {30, 40}}};
  Ints extra = {5};
  std::vector<Ray> rays = {{&materials[1], &materials[0].table[1], 0}, {materials.data(), extra.data() + 1, 0}};
};

TEST_P(LinksInto, LinksLeadIntoOtherMirrorsInEveryCall) {
  Scenery scene;
  auto tables = upload(scene.materials, settings());
  const auto more = upload(scene.extra, settings());
  EXPECT_TRUE(throws(errc::bad_link,
                     [&] { return upload(scene.rays, {.memory = settings().memory, .links_into = {tables}}); }));
  const options linked = {.memory = settings().memory, .links_into = {tables, more}};
  EXPECT_TRUE(audit(scene.rays, linked).empty());
  EXPECT_FALSE(audit(scene.rays, settings()).empty());

  auto batch = upload(scene.rays, linked);
  EXPECT_LE(batch.stats().device_bytes, 256U);
  launch(2, Shade{batch.get()});
  batch.pull();
  EXPECT_EQ(std::pair(scene.rays[0].score, scene.rays[1].score), std::pair(40, 15));
  EXPECT_EQ(download(batch)[0].material, tables.get() + 1);

  scene.rays[1].material = &scene.materials[1];
  batch.update(only({1}));
  launch(2, Shade{batch.get()});
  batch.pull(only({1}));
  EXPECT_EQ(scene.rays[1].score, 35);

  poke(&batch.get()->material, tables.get());
  batch.pull(relink);
  EXPECT_EQ(scene.rays[0].material, scene.materials.data());
  scene.rays.push_back(scene.rays[0]);
  batch.update();
  batch.push();
  EXPECT_EQ(peek(&batch.get()[2].material), tables.get());
}

TEST_P(LinksInto, TheirMemoryLivesAsLongAsTheLinksAndCannotBeUpdated) {
  CountingResource counted(settings().memory);
  Scenery scene;
  scene.rays.pop_back();
  auto tables = upload(scene.materials, {.memory = &counted});
  const options linked = {.memory = settings().memory, .links_into = {tables}};
  scene.materials[1].table = {50, 60, 70};
  tables.update(only({1}));

  auto batch = upload(scene.rays, linked);
  EXPECT_TRUE(throws(errc::in_use, [&] { tables.update(); }));
  EXPECT_TRUE(throws(errc::in_use, [&] { tables.update(only({0})); }));
  tables.push();
  batch = {};
  tables.update();

  batch = upload(scene.rays, linked);
  tables = {};
  launch(1, Shade{batch.get()});
  batch.pull();
  EXPECT_EQ(scene.rays[0].score, 60);
  EXPECT_NE(counted.live_bytes, 0U);
  batch = {};
  EXPECT_EQ(counted.live_bytes, 0U);
}

TEST_P(LinksInto, TakesOnlySoManyMirrorsAndNoneFromAnotherTarget) {
  Scenery scene;
  const auto tables = upload(scene.materials, {.memory = host_memory()});
  options linked = settings();
  linked.links_into = {tables};
  if (on_gpu()) {
    EXPECT_TRUE(throws(errc::bad_link, [&] { return upload(scene.extra, linked); }, {"another device"}));
  }
  for (std::size_t i = 0; i != link_targets::most; ++i) linked.links_into.push_back(tables);
  EXPECT_TRUE(throws(errc::bad_count, [&] { return upload(scene.extra, linked); }, {"the most is 32"}));
}

}  // namespace
}  // namespace ferry::test

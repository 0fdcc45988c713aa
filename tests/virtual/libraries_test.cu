// Virtual objects that another shared library made.

#include <array>
#include <cstddef>
#include <new>
#include <vector>

#include <ferry/ferry.hpp>

#include "describe/polymorphic.hpp"
#include "library/tools.hpp"
#include "support/library.hpp"
#include "support/targets.hpp"

inline void describe(ferry::members& /*m*/, const Hammer& /*hammer*/) {}
inline void describe(ferry::members& /*m*/, const Saw& /*saw*/) {}

template <>
struct ferry::derived<Tool> : ferry::types<Hammer, Saw> {};

namespace ferry::test {
namespace {

struct Hook {
  Tool* tool;
  int weight;
};

void describe(members& m, const Hook& hook) { m.object(hook.tool); }

struct Weigh {
  Hook* hooks;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const { hooks[i].weight = hooks[i].tool->weight(); }
};

Tool* make_here(void* place, bool saw) {
  if (saw) return new (place) Saw;
  return new (place) Hammer;
}

/// Hammers and saws in turn, a pair from each maker in turn.
struct Wall {
  Wall(std::size_t count, const std::vector<MakeTool*>& makers) : places(count) {
    for (std::size_t i = 0; i != count; ++i)
      hooks.push_back({makers[i / 2 % makers.size()](&places[i], i % 2 != 0), 0});
  }

  std::vector<std::array<void*, 4>> places;
  std::vector<Hook> hooks;
};

int weight_of(std::size_t i) { return i % 2 != 0 ? 20 : 5; }

FERRY_SUITE(Libraries);

TEST_P(Libraries, ObjectsWithOtherVtablesMakeTheRoundTrip) {
  const Library hidden("tools_hidden");
  const Library own_runtime("tools_own_runtime");
  Wall wall(60, {own_runtime.function<MakeTool>("make_tool"), make_here, hidden.function<MakeTool>("make_tool")});
  EXPECT_TRUE(audit(wall.hooks, settings()).empty()) << audit(wall.hooks, settings());
  auto gpu = upload(wall.hooks, settings());
  launch(gpu.size(), Weigh{gpu.get()});
  gpu.pull();
  const snapshot<Hook> brought = download(gpu);
  for (std::size_t i = 0; i != wall.hooks.size(); ++i) {
    EXPECT_EQ(wall.hooks[i].weight, weight_of(i));
    EXPECT_EQ(wall.hooks[i].tool->weight(), weight_of(i));
    EXPECT_EQ(brought[i].tool->weight(), weight_of(i));
  }

  // Each is examined once, however the makers alternate.
  for (const Hook& hook : {wall.hooks[0], wall.hooks[2], wall.hooks[4]}) {
    const detail::vtable_layout* copy = detail::virtual_class_of<Hammer>.layout;
    while (copy != nullptr && copy->pointers.front().host != detail::load_word(hook.tool)) copy = copy->next_copy;
    EXPECT_NE(copy, nullptr);
  }
}

TEST_P(Libraries, NothingIsReadInOneThatHasBeenUnloaded) {
  mirror<Hook> gpu;
  {
    const Library hidden("tools_hidden");
    Wall wall(2, {hidden.function<MakeTool>("make_tool")});
    static_cast<void>(upload(wall.hooks, settings()));
  }
  Wall wall(2, {make_here});
  gpu = upload(wall.hooks, settings());
  EXPECT_EQ(download(gpu)[1].tool->weight(), weight_of(1));
}

TEST_P(Libraries, ObjectsWithNoTypeInformationGetANamedError) {
  const Library no_rtti("tools_no_rtti");
  Wall wall(2, {no_rtti.function<MakeTool>("make_tool")});
  EXPECT_TRUE(throws(errc::unknown_type, [&] { return upload(wall.hooks, settings()); }, {"-fno-rtti", "Hook[0]"}));
  const findings found = audit(wall.hooks, settings());
  ASSERT_FALSE(found.empty());
  EXPECT_EQ(found[0].code, errc::unknown_type);
}

TEST_P(Libraries, AWordThatIsNoVtablePointerGetsANamedError) {
  const std::array<void*, 8> zeros = {};
  for (const void* const word : {static_cast<const void*>(nullptr), static_cast<const void*>(&zeros[4])}) {
    std::array<const void*, 4> dead = {word};
    Hook hook{reinterpret_cast<Tool*>(dead.data()), 0};
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { return upload(hook, settings()); }, {"no vtable pointer"}));
  }
}

}  // namespace
}  // namespace ferry::test

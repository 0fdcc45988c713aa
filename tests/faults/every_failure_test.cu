// Fails each allocation and each CUDA call in turn, in every operation.

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "faults/backends.hpp"
#include "faults/injection.hpp"
#include "support/pages.hpp"
#include "support/table.hpp"

namespace ferry::test {
namespace {

// They differ in one byte, so that a number which is half written is still one or the other.
constexpr int device_base = 1 << 16;
constexpr int host_base = 2 << 16;

/// A table and its mirror, whose numbers differ.
struct Scene {
  Scene(std::size_t rows, Spacing spacing, const options& chosen) : settings(chosen), table(rows, spacing) {
    table.fill(device_base);
    copy = upload(table.rows, settings);
    // So that some member transfers are first calls, and some reuse what an earlier one worked out.
    if (settings.stream == nullptr && spacing == Spacing::touching) {
      copy.push(&Row::value, &Row::items);
      copy.pull(&Row::value, &Row::items);
    }
    table.fill(host_base);
  }

  options settings;
  Table table;
  mirror<Row> copy;
  snapshot<Row> downloaded;
  bool right_answer = true;
};

/// A ring, with sharing, links and containers: the parts of the engine that a table leaves out.
struct Town {
  std::map<int, std::string> streets;
  std::shared_ptr<std::vector<int>> census;
  Town* next;
  const Town* capital;
  int* totals;
};

void describe(members& m, const Town& town) {
  m.member(town.streets, town.census);
  m.object(town.next);
  m.link(town.capital);
  m.output(town.totals, 1);
}

Town& ring() {
  static std::array<Town, 3> towns;
  static std::array<int, 3> totals;
  const Exemption not_ferrys;
  if (towns[0].next != nullptr) return towns[0];
  const auto census = std::make_shared<std::vector<int>>(5, 7);
  for (std::size_t i = 0; i != towns.size(); ++i) {
    towns[i] = {{{1, "Quay"}, {2, std::string(40, 'x')}}, census, &towns[(i + 1) % 3], towns.data(), &totals[i]};
  }
  return towns[0];
}

void carry_the_ring(Scene& scene) {
  auto copy = upload(ring(), scene.settings);
  copy.pull();
  const snapshot<Town> towns = download(copy);
  scene.right_answer = towns->next->next->next == towns.get() && towns->next->streets.at(1) == "Quay" &&
                       towns->next->census->at(4) == 7 && ring().census->at(4) == 7;
}

/// Failures may also strike while another error is being reported.
void upload_a_mistake(Scene& scene) {
  const auto negative = [](members& m, const Row& row) {
    m.array(row.items, row.value == host_base + 3 ? -1 : 1);
    m.keep(row.name);
  };
  try {
    static_cast<void>(upload(scene.table.rows, negative, scene.settings));
  } catch (const error& thrown) {
    if (thrown.code() != errc::bad_count) throw;
    return;
  }
  scene.right_answer = false;
}

enum class Effect : std::uint8_t { sends, fetches, relinks, downloads, answers };

struct Operation {
  const char* name;
  Effect effect;
  void (*run)(Scene&);
};

const std::vector<Operation> operations = {
    {"upload", Effect::sends, [](Scene& s) { s.copy = upload(s.table.rows, s.settings); }},
    {"push", Effect::sends, [](Scene& s) { s.copy.push(); }},
    {"push members", Effect::sends, [](Scene& s) { s.copy.push(&Row::value, &Row::items); }},
    {"pull", Effect::fetches, [](Scene& s) { s.copy.pull(); }},
    {"pull members", Effect::fetches, [](Scene& s) { s.copy.pull(&Row::value, &Row::items); }},
    {"relink", Effect::relinks, [](Scene& s) { s.copy.pull(relink); }},
    {"download", Effect::downloads, [](Scene& s) { s.downloaded = download(s.copy); }},
    {"download by address", Effect::downloads,
     [](Scene& s) { s.downloaded = download(s.copy.get(), s.copy.size(), s.settings); }},
    {"root", Effect::answers, [](Scene& s) { s.right_answer = s.copy.root().value == device_base; }},
    {"device_address", Effect::answers,
     [](Scene& s) { s.right_answer = s.copy.device_address(&s.table.rows[1]) == s.copy.get() + 1; }},
    {"stats", Effect::answers, [](Scene& s) { s.right_answer = s.copy.stats().by_type.size() >= 3; }},
    {"audit", Effect::answers, [](Scene& s) { s.right_answer = audit(s.table.rows, s.settings).empty(); }},
    {"a ring", Effect::answers, carry_the_ring},
    {"a mistake", Effect::answers, upload_a_mistake},
    {"destruction", Effect::answers, [](Scene& s) { s.copy = {}; }},
};

struct Shape {
  const char* name;
  std::size_t rows;
  Spacing spacing;
  bool on_stream;
  bool shrunk;
};

constexpr std::array shapes = {Shape{"small", 5, Spacing::apart, false, false},
                               Shape{"small, touching, on a stream", 5, Spacing::touching, true, false},
                               Shape{"shrunk, on a stream", 24, Spacing::apart, true, true},
                               Shape{"shrunk, touching", 24, Spacing::touching, false, true}};

/// Takes all the pages that ferry has kept, so that it must map new ones.
std::vector<detail::pages> take_kept_pages() {
  std::vector<detail::pages> taken;
  const Failure no_more(Call::mmap, 1);
  try {
    while (true) taken.emplace_back(1);
  } catch (const std::bad_alloc&) {
    return taken;
  }
}

long device_allocations() {
#ifdef __CUDACC__
  return ledger.live_allocations;
#else
  return 0;
#endif
}

class Failing : public OnBackend {
 protected:
  /// Fails the first call of each operation, then the second, and so on until there are no more.
  void fail_in_turn(Call kind, bool lasting = false) {
    long failures = 0;
    for (const Shape& shape : shapes) {
      detail::tuned = {};
      if (shape.shrunk) shrink_blocks();
      const long allocations = device_allocations();
      for (const Operation& operation : operations) {
        for (long nth = 1;; nth = following(nth), ++failures) {
          SCOPED_TRACE(testing::Message() << operation.name << " (" << shape.name << "), call " << nth);
          expect_no_leak([&] { trial(shape, operation, kind, nth, lasting); });
          if (HasFailure() || Failure::victim() == nullptr) break;
        }
        if (HasFailure()) return;
      }
      // With no stream, the default resource may keep blocks for the next upload.
      EXPECT_TRUE(!shape.on_stream || device_allocations() == allocations) << shape.name;
    }
    EXPECT_GT(failures, 0);
  }

 private:
  /// Caches and workers grow now and then, but a leak shows every time.
  void expect_no_leak(const std::function<void()>& steps) {
    for (int attempt = 0; attempt != 8; ++attempt) {
      const long before = live_blocks();
      steps();
      EXPECT_EQ(counted.live, 0);
      if (HasFailure() || live_blocks() <= before) return;
    }
    ADD_FAILURE() << "host memory leaks";
  }

  void trial(const Shape& shape, const Operation& operation, Call kind, long nth, bool lasting) {
    Scene scene(shape.rows, shape.spacing, {&counted, shape.on_stream ? stream : nullptr, 3, 64});
    if (operation.effect == Effect::relinks) swap_first_rows(scene.copy);
    const auto kept = kind == Call::mmap ? take_kept_pages() : std::vector<detail::pages>();

    const std::optional<errc> code = run_failing(kind, nth, lasting, [&] { operation.run(scene); });
    SCOPED_TRACE(Failure::victim() != nullptr ? Failure::victim() : "nothing");
#ifdef __CUDACC__
    if (GetParam() != Backend::host) {
      EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    }
#endif
    if (code) {
      expect_intact(scene, operation.effect, *code);
      ASSERT_NO_THROW(operation.run(scene));
    }
    expect_done(scene, operation.effect);
  }

  static void swap_first_rows(const mirror<Row>& copy) {
    std::array<Row, 2> rows{};
    copy_bytes(rows.data(), copy.get(), sizeof(rows));
    std::swap(rows[0], rows[1]);
    copy_bytes(copy.get(), rows.data(), sizeof(rows));
  }

  /// Only `errc::cuda` may strike once values have begun to move.
  static void expect_intact(Scene& scene, Effect effect, errc code) {
    const bool partial = code == errc::cuda;
    std::vector<Row>& rows = scene.table.rows;
    if (partial && effect == Effect::relinks && rows[0].items > rows[1].items) {
      // Pointers are written last, so the failure came after all of it.
      expect_done(scene, effect);
      std::swap(rows[0], rows[1]);
      return;
    }
    const bool writes_host = effect == Effect::fetches || effect == Effect::relinks;
    EXPECT_TRUE(scene.table.holds(host_base, partial && writes_host ? device_base : host_base));
    if (effect == Effect::sends) {
      EXPECT_TRUE(scene.table.is_copied_in(download(scene.copy).get(), device_base, partial ? host_base : device_base));
    }
  }

  static void expect_done(Scene& scene, Effect effect) {
    if (effect == Effect::relinks) std::swap(scene.table.rows[0], scene.table.rows[1]);
    EXPECT_TRUE(scene.table.holds(effect == Effect::fetches || effect == Effect::relinks ? device_base : host_base));
    EXPECT_TRUE(scene.right_answer);
    if (effect == Effect::sends) scene.downloaded = download(scene.copy);
    if (effect == Effect::sends || effect == Effect::downloads) {
      EXPECT_TRUE(scene.table.is_copied_in(scene.downloaded.get(), effect == Effect::sends ? host_base : device_base));
    }
  }
};

using FailingHost = Failing;
INSTANTIATE_TEST_SUITE_P(, FailingHost, testing::Values(Backend::host, Backend::simulated), backend_name);

TEST_P(FailingHost, EachOperatorNew) { fail_in_turn(Call::operator_new); }
TEST_P(FailingHost, OperatorNewFromEachCallOn) { fail_in_turn(Call::operator_new, true); }
TEST_P(FailingHost, EachMmap) { fail_in_turn(Call::mmap); }

#ifdef __CUDACC__
using FailingCuda = Failing;
INSTANTIATE_TEST_SUITE_P(, FailingCuda, testing::Values(Backend::simulated, Backend::gpu), backend_name);

TEST_P(FailingCuda, EachCall) { fail_in_turn(Call::cuda); }
#endif

}  // namespace
}  // namespace ferry::test

#include "download/assemble.hpp"

#include <cstring>
#include <utility>
#include <vector>

#include <ferry/detail/std/libstdcxx.hpp>

#include "download/faults.hpp"
#include "download/placement.hpp"
#include "support/trace.hpp"
#include "support/tuning.hpp"

namespace ferry::detail::downloading {
namespace {

/// One thread's way from device addresses to the snapshot's.
class translator {
 public:
  /// `adopted`: the source's copies are the snapshot. Otherwise the lines have been closed up.
  translator(const placement& places, source& from, bool adopted)
      : places_(&places), copies_(from), adopted_(adopted) {}

  /// The counterpart of a pointer into, or one past, what was reached; 0 for any other.
  address translate(address device) {
    if (const placement::page* const holder = places_->page_with(device)) return place_of(*holder, device);
    const placement::page* const holder = places_->page_with(device - 1);
    return holder != nullptr ? place_of(*holder, device - 1) + 1 : 0;
  }

 private:
  address place_of(const placement::page& holder, address device) {
    return adopted_ ? device + copies_.look({device, device + 1}).shift : places_->place_of(holder, device);
  }

  const placement* places_;
  reader copies_;
  bool adopted_;
};

void copy_reached(const placement& places, source& from, team& workers) {
  places.for_each_page(workers, [&](const placement::page& holder) {
    reader bytes(from);
    for_each_run(*holder.reached, holder.first, [&](interval run) {
      // A run may go on into the next allocation.
      while (run.size() != 0) {
        const interval piece = clip(run, bytes.look({run.begin, run.begin + 1}).allocation);
        const address shift = bytes.look(piece).shift;
        std::memcpy(bytes_at(places.place_of(holder, piece.begin)), bytes_at(piece.begin + shift), piece.size());
        run.begin = piece.end;
      }
    });
  });
}

/// Writes the patches into the snapshot.
class patcher {
 public:
  patcher(findings& found, const std::shared_ptr<storage>& owner)
      : found_(&found), control_block_(load_word(bytes_at(address_of(&owner) + control_offset))) {}

  void apply(const std::vector<std::vector<patch>>& lists, const translator& model, team& workers) {
    std::size_t count = 0;
    for (const auto& list : lists) count += list.size();
    if (count == 0) return;
    const auto apply_list = [&](std::size_t i) {
      translator places = model;
      for (const patch& change : lists[i]) apply(change, places);
    };
    workers.for_each(lists.size(), apply_list, count / tuned.thread_edges);
  }

  /// Whether a link to this address is one to an empty array.
  [[nodiscard]] bool is_empty_array(address place) const {
    return place <= address_mask && linked_empties_.contains({place, place + 1});
  }

 private:
  static constexpr std::size_t control_offset = offsetof(libstdcxx::shared_words<void>, control);

  /// A pointer that one description finds unused stays if another follows it.
  [[nodiscard]] bool is_followed(address slot) const { return found_->pointers.contains({slot, slot + 1}); }

  void apply(const patch& change, translator& places) {
    std::byte* const place = bytes_at(places.translate(change.at));
    switch (change.is) {
      case patch::kind::word:
        store_word(place, change.value);
        break;
      case patch::kind::zeros:
        if (change.value != sizeof(address) || !is_followed(change.at)) std::memset(place, 0, change.value);
        break;
      case patch::kind::unused: {
        const bool linked =
            change.value <= address_mask && found_->link_targets.contains({change.value, change.value + 1});
        if (linked) linked_empties_.add(change.value, company::shared);
        if (!is_followed(change.at)) store_word(place, linked ? places.translate(change.value) : 0);
        break;
      }
      case patch::kind::control_block:
        store_word(place, control_block_);
        break;
    }
  }

  findings* found_;
  address control_block_;
  byte_set linked_empties_{found_->memory};
};

void translate_pointers(const findings& found, const placement& places, const patcher& patched, const translator& model,
                        team& workers) {
  std::vector<std::pair<address, const page_bitmap*>> with_slots;
  found.pointers.pages().for_each(
      [&](address first, const page_bitmap& slots) { with_slots.emplace_back(first, &slots); });
  const auto translate_page = [&](std::size_t i) {
    const auto [first, slots] = with_slots[i];
    translator of_slots = model;
    translator of_targets = model;
    for_each_byte(*slots, first, [&](address slot) {
      std::byte* const place = bytes_at(of_slots.translate(slot));
      const address device = load_word(place);
      const address host = of_targets.translate(device);
      if (host == 0 && device != 0 && !patched.is_empty_array(device)) throw stray_link(bytes_at(slot), {}, device);
      store_word(place, host);
    });
  };
  workers.for_each(with_slots.size(), translate_page, places.threads_worth());
}

}  // namespace

std::unique_ptr<snapshot_memory> assemble(findings& found, source& from, team& workers) {
  const trace phase("assemble snapshot");
  auto result = std::make_unique<snapshot_memory>();
  placement places(found, workers);

  // What was fetched is not copied again if most of it is reached.
  const auto spans = [&](address at) { return places.page_with(at - 1) != nullptr && places.page_with(at) != nullptr; };
  result->bytes = from.surrender({.most_bytes = 2 * places.bytes(), .alignment = places.alignment(), .spans = spans});
  const bool adopted = result->bytes != nullptr;
  if (!adopted) {
    require_host_room(places.bytes());
    result->bytes = std::make_shared<storage>();
    places.close_up(result->bytes->take<std::byte>(places.bytes(), places.alignment()).data(), workers);
    copy_reached(places, from, workers);
  }
  translator to_host(places, from, adopted);
  patcher patches(found, result->bytes);
  patches.apply(found.patches, to_host, workers);
  patches.apply(found.substitutes, to_host, workers);
  translate_pointers(found, places, patches, to_host, workers);
  result->root = bytes_at(to_host.translate(found.root));
  return result;
}

}  // namespace ferry::detail::downloading

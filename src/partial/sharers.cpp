#include "partial/sharers.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "partial/chosen_roots.hpp"

namespace ferry::detail {
namespace {

/// A pointer by which other roots reached a doubtful array.
struct witness {
  address host_slot;
  entry_id array;
};

/// The roots that reach these arrays, but for the chosen.
std::vector<interval> find_owners(const inventory& known, const footprint& chosen, std::span<const entry_id> arrays) {
  std::vector<inventory::place> slots;
  for (const entry_id array : arrays) {
    known.for_each_pointer_to(array, [&](entry_id id) {
      if (chosen.others_hold(id)) slots.push_back({known.pointer(id).host_slot, known.pointer(id).device_slot});
    });
  }
  const address first = known.array(inventory::roots).device.begin;
  std::vector<interval> owners;
  for (const interval run : known.roots_that_reach(std::move(slots))) {
    for (std::size_t position = run.begin; position != run.end; ++position) {
      if (chosen.is_chosen(first + (position * known.root_bytes()))) continue;
      if (owners.empty() || owners.back().end != position) owners.push_back({position, position});
      ++owners.back().end;
    }
  }
  return owners;
}

/// What the owners now say of the doubtful arrays.
class testimony {
 public:
  testimony(const inventory& known, const footprint& chosen, std::span<const entry_id> doubtful) : known_(&known) {
    for (const entry_id array : doubtful) {
      doubtful_bytes_.push_back(known.array(array).host);
      known.for_each_pointer_to(array, [&](entry_id id) {
        // One that lies in a chosen root says what that does.
        const known_pointer& one = known.pointer(id);
        if (chosen.others_hold(id) && !chosen.is_chosen(one.device_slot)) witnesses_.push_back({one.host_slot, array});
      });
    }
    join_meeting(doubtful_bytes_);
    std::ranges::sort(witnesses_, {}, &witness::host_slot);
    is_confirmed_ = std::vector<std::atomic<bool>>(witnesses_.size());
  }

  void hear(const block& in, const std::vector<interval>& sent) {
    std::vector<interval> used;
    for (const slice& held : in.slices) {
      for (const edge& listed : in.edges_of(held)) {
        const std::optional<listed_pointer> now = present_pointer_of(in, held, listed);
        if (now && is_outgrown(*now, in.bytes_of(listed), sent)) has_outgrown_ = true;
        if (!now || now->kind == array_kind::none || now->host.size() == 0 || !any_meets(doubtful_bytes_, now->host))
          continue;
        for (const witness& one : std::ranges::equal_range(witnesses_, now->host_slot, {}, &witness::host_slot)) {
          if (known_->array(one.array).host == now->host)
            is_confirmed_[static_cast<std::size_t>(&one - witnesses_.data())] = true;
        }
        const bool is_sent = any_meets(sent, {now->host_slot, now->host_slot + 1});
        if (!is_sent && any_meets(sent, now->host) && (used.empty() || used.back() != now->host))
          used.push_back(now->host);
      }
    }
    const std::scoped_lock lock(mutex_);
    still_used_.insert(still_used_.end(), used.begin(), used.end());
  }

  /// Adds the arrays that all have let go of to `stale`. Returns one of which that is neither true nor plainly false.
  entry_id judge(std::vector<entry_id>& stale) {
    join_meeting(still_used_);
    std::vector<entry_id> confirmed;
    for (std::size_t i = 0; i != witnesses_.size(); ++i) {
      std::vector<entry_id>& list = is_confirmed_[i] ? confirmed : stale;
      if (list.empty() || list.back() != witnesses_[i].array) list.push_back(witnesses_[i].array);
    }
    std::ranges::sort(confirmed);
    std::ranges::sort(stale);
    stale.erase(std::ranges::unique(stale).begin(), stale.end());
    const auto unclear = std::ranges::find_if(stale, [&](entry_id id) {
      return std::ranges::binary_search(confirmed, id) ||
             (is_copied(known_->array(id).kind) && any_meets(still_used_, known_->array(id).host));
    });
    if (unclear != stale.end()) return *unclear;
    // The new length may lie in what is shared, and so reach the device without its array.
    const auto shared = std::ranges::find_if(confirmed, [&](entry_id id) { return is_copied(known_->array(id).kind); });
    return has_outgrown_ && shared != confirmed.end() ? *shared : no_entry;
  }

 private:
  /// Whether an array that is not sent is longer than its room. Ranges and strings keep their length beside them.
  [[nodiscard]] bool is_outgrown(const listed_pointer& now, std::size_t bytes,
                                 const std::vector<interval>& sent) const {
    const bool is_counted =
        now.as->does == role::verb::array || now.as->does == role::verb::rows || now.as->does == role::verb::scratch;
    if (!is_counted || now.as->may_be_inline || now.is_inner || now.kind == array_kind::none ||
        any_meets(sent, {now.host_slot, now.host_slot + 1}))
      return false;
    const address slot = known_->device_of(now.host_slot);
    if (slot == 0) return false;
    std::size_t room = 0;
    known_->for_each_pointer_in({slot, slot + 1}, [&](entry_id id) {
      const entry_id array = known_->pointer(id).array;
      if (array != no_entry) room = std::max(room, known_->array(array).device.size());
    });
    return bytes > room;
  }

  const inventory* known_;
  std::vector<interval> doubtful_bytes_;
  std::vector<witness> witnesses_;
  std::vector<std::atomic<bool>> is_confirmed_;
  std::atomic<bool> has_outgrown_ = false;
  std::mutex mutex_;
  std::vector<interval> still_used_;
};

}  // namespace

std::vector<entry_id> find_stale(const partial_job& job, const footprint& chosen, std::span<const entry_id> doubtful,
                                 const std::vector<interval>& sent,
                                 const std::function<address(entry_id)>& element_with) {
  if (doubtful.empty()) return {};
  const auto refuse = [&](entry_id array) {
    return explain_changed_sharers(job.known, chosen, array, element_with(array));
  };
  testimony heard(job.known, chosen, doubtful);
  if (std::vector<interval> positions = find_owners(job.known, chosen, doubtful); !positions.empty()) {
    chosen_roots owners(job.all_roots, job.known, std::move(positions));
    record walked;
    try {
      walk(owners.for_walk(), job.where, job.workers, walked);
    } catch (const fault&) {
      throw refuse(doubtful.front());
    }
    for_each_block(walked, job.workers, [&](const block& in) { heard.hear(in, sent); });
  }
  std::vector<entry_id> stale;
  if (const entry_id unclear = heard.judge(stale); unclear != no_entry) throw refuse(unclear);
  return stale;
}

fault explain_changed_sharers(const inventory& known, const footprint& chosen, entry_id array, address element) {
  return {errc::shape_changed, element, location{},
          "the chosen roots reach memory that was also that of " + name_roots(find_owners(known, chosen, {&array, 1})) +
              ", which the host has changed since",
          "Choose those roots too"};
}

fault explain_moving_shared(const inventory& known, const footprint& chosen, entry_id array, address element) {
  return {errc::shape_changed, element, location{},
          "the update would move or free memory that is pointed into by " +
              name_roots(find_owners(known, chosen, {&array, 1})),
          "Choose those roots too"};
}

std::string name_roots(std::span<const interval> positions) {
  constexpr std::size_t most_named = 64;
  if (positions.empty()) return "other roots";
  std::string text = positions.size() == 1 && positions.front().size() == 1 ? "root " : "roots ";
  std::size_t unnamed = 0;
  for (std::size_t i = 0; i != positions.size(); ++i) {
    const auto [first, end] = positions[i];
    if (i >= most_named) {
      unnamed += end - first;
      continue;
    }
    text += (i == 0 ? "" : ", ") + std::to_string(first);
    if (end - first > 1) text += (end - first == 2 ? ", " : " to ") + std::to_string(end - 1);
  }
  return unnamed == 0 ? text : text + " and " + std::to_string(unnamed) + " more";
}

}  // namespace ferry::detail

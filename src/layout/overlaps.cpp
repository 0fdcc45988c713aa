#include "layout/overlaps.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "describe/fault.hpp"
#include "support/intervals.hpp"
#include "support/tile_bins.hpp"

namespace ferry::detail {
namespace {

/// Where a slice or a payload array starts or ends, or a listed member in a slice.
struct mark {
  enum class event : std::uint8_t { end, start, member };

  std::uint64_t position;
  block_id in;
  std::uint32_t edge_index;

  mark() = default;
  mark(address host, event what, block_id id = 0, std::size_t index = 0)
      : position((host << 2) | static_cast<address>(what)), in(id), edge_index(static_cast<std::uint32_t>(index)) {}

  [[nodiscard]] std::uint64_t key() const { return position; }
  [[nodiscard]] address host() const { return position >> 2; }
  [[nodiscard]] event what() const { return static_cast<event>(position & 3); }
};

void add_marks(const block& in, const std::vector<interval>& overlapping, tile_bins<mark>::filler& marks) {
  const auto add = [&](const mark& made) { marks.add(made.host(), made); };
  const auto add_bounds = [&](interval host) {
    if (host.size() == 0 || !any_meets(overlapping, host)) return false;
    add({host.begin, mark::event::start});
    add({host.end, mark::event::end});
    return true;
  };
  for (const slice& held : in.slices) {
    const bool involved = add_bounds(held.host_bytes());
    for (const edge& listed : in.edges_of(held)) {
      if (is_payload(listed.how())) add_bounds({listed.target(), listed.target() + in.bytes_of(listed)});
      if (involved && listed.slot != edge::no_slot)
        add({held.host_of(listed.slot), mark::event::member, in.id, in.index_of(listed)});
    }
  }
}

/// Goes through the marks in order of address, knowing how many slices and arrays cover each.
class reconciler {
 public:
  reconciler(const record& walked, layout& output) : walked_(&walked), output_(&output) {}

  void run(std::span<mark> marks) {
    for (std::size_t first = 0, end = 0; first != marks.size(); first = end) {
      while (end != marks.size() && marks[end].key() == marks[first].key()) ++end;
      const std::span<mark> group = marks.subspan(first, end - first);
      const mark& at = group.front();
      if (pointer_ != nullptr && at.host() > pointer_->host() && at.host() < pointer_->host() + sizeof(address))
        disagree(*pointer_);
      if (at.what() == mark::event::end) {
        cover_ -= group.size();
      } else if (at.what() == mark::event::start) {
        cover_ += group.size();
        keep_skipped_bytes(at.host());
      } else {
        settle(group);
      }
    }
  }

 private:
  [[nodiscard]] const block& block_of(const mark& at) const { return walked_->decoded()[at.in]; }
  [[nodiscard]] const edge& edge_of(const mark& at) const { return block_of(at).edges[at.edge_index]; }
  [[nodiscard]] std::size_t bytes_of(const mark& at) const { return block_of(at).bytes_of(edge_of(at)); }
  [[nodiscard]] ruling& ruling_on(const mark& at) const { return output_->ruling_on(block_of(at), edge_of(at)); }

  [[noreturn]] void disagree(const mark& at) const {
    throw fault{errc::bad_pointer, at.host(), block_of(at).site_of(edge_of(at)).where,
                "this pointer's own bytes are also copied by a description that sees no pointer there",
                "Describe memory that holds pointers by one type, and point into it with m.link(p)"};
  }

  /// One slice may list a member more than once.
  [[nodiscard]] std::size_t count_slices(std::span<mark> group) const {
    const auto member = [this](const mark& at) { return std::pair(at.in, edge_of(at).slot); };
    std::ranges::sort(group, {}, member);
    std::size_t count = 1;
    for (std::size_t i = 1; i != group.size(); ++i)
      count += static_cast<std::size_t>(member(group[i]) != member(group[i - 1]));
    return count;
  }

  /// Following a pointer beats leaving it as it is, which beats the largest scratch array, which beats null.
  [[nodiscard]] std::pair<int, std::size_t> strength(const mark& at) const {
    switch (edge_of(at).how()) {
      case placement::skip:
        return {0, 0};
      case placement::null:
        return {1, 0};
      case placement::scratch:
        return {2, bytes_of(at)};
      case placement::as_is:
      case placement::vtable:
        return {3, 0};
      default:
        return {4, 0};
    }
  }

  [[nodiscard]] ruling value_of(const mark& winner) const {
    const edge& listed = edge_of(winner);
    if (listed.how() == placement::as_is || listed.how() == placement::vtable) return ruling::hosts_bytes;
    if (listed.how() == placement::null) return ruling::null;
    if (const ruling earlier = ruling_on(winner); earlier != ruling::none) return earlier;
    const auto delta = static_cast<address>(block_of(winner).site_of(listed).delta);
    return ruling{output_->map->translate(listed.target(), delta)};
  }

  void settle(std::span<mark> group) {
    const bool unanimous = count_slices(group) == cover_;
    const mark& winner = *std::ranges::max_element(group, {}, [this](const mark& at) { return strength(at); });
    if (edge_of(winner).how() == placement::skip) {
      skipped_ = group;
      if (!unanimous) keep_skipped_bytes(winner.host());
      return;
    }
    if (!unanimous) disagree(winner);
    pointer_ = &winner;
    for (const mark& at : group) {
      const placement how = edge_of(at).how();
      if (how == placement::scratch && &at != &winner) --output_->arrays;
      if (how == placement::skip && bytes_of(at) != sizeof(address)) disagree(winner);
      const bool yields = how == placement::skip || how == placement::null || how == placement::scratch;
      if (yields && &at != &winner) ruling_on(at) = value_of(winner);
    }
  }

  /// A skipped member goes up after all, if something else copies the byte at `host` in it.
  void keep_skipped_bytes(address host) {
    for (const mark& at : skipped_) {
      if (host - at.host() < bytes_of(at)) ruling_on(at) = ruling::hosts_bytes;
    }
    skipped_ = {};
  }

  const record* walked_;
  layout* output_;
  std::size_t cover_ = 0;
  const mark* pointer_ = nullptr;
  std::span<const mark> skipped_;
};

}  // namespace

void reconcile_overlaps(const record& walked, std::vector<interval> overlapping, team& workers, layout& output) {
  join_meeting(overlapping);
  walked.decode_all(workers);
  storage memory;
  const auto produce = [&](std::size_t id, std::nullptr_t /*unused*/, tile_bins<mark>::filler& marks) {
    add_marks(walked.decoded()[id], overlapping, marks);
  };
  reconciler(walked, output)
      .run(sorted_by_address<mark, std::nullptr_t>(walked.blocks.size(), workers, memory, produce));
}

}  // namespace ferry::detail

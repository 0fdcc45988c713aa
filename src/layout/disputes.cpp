#include "layout/disputes.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "describe/fault.hpp"
#include "layout/buckets.hpp"
#include "support/intervals.hpp"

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

void add_marks(const block& in, block_id id, const std::vector<interval>& disputed, growing_array<mark>& marks) {
  const auto add_bounds = [&](interval host) {
    if (host.size() == 0 || !any_meets(disputed, host)) return false;
    marks.push_back({host.begin, mark::event::start});
    marks.push_back({host.end, mark::event::end});
    return true;
  };
  for (const slice& held : in.slices) {
    const bool involved = add_bounds(held.host_bytes());
    for (const edge& listed : in.edges_of(held)) {
      if (is_payload(listed.how())) add_bounds({listed.target(), listed.target() + in.bytes_of(listed)});
      if (involved && listed.slot != edge::no_slot)
        marks.push_back({held.host_of(listed.slot), mark::event::member, id, in.index_of(listed)});
    }
  }
}

/// Goes through the marks in order of address, knowing how many slices and arrays cover each.
class referee {
 public:
  referee(const record& walked, layout& output) : walked_(&walked), output_(&output) {}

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
  [[nodiscard]] const block& block_of(const mark& at) const { return walked_->blocks[at.in]; }
  [[nodiscard]] const edge& edge_of(const mark& at) const { return block_of(at).edges[at.edge_index]; }
  [[nodiscard]] std::size_t bytes_of(const mark& at) const { return block_of(at).bytes_of(edge_of(at)); }
  [[nodiscard]] place& place_of(const mark& at) const {
    return output_->places[output_->first_place[at.in] + at.edge_index];
  }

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

  [[nodiscard]] place value_of(const mark& winner) const {
    const block& in = block_of(winner);
    const edge& listed = edge_of(winner);
    if (listed.how() == placement::as_is || listed.how() == placement::vtable) return layout::hosts_bytes;
    if (listed.how() == placement::null) return layout::undisputed;
    if (listed.how() != placement::self) return place_of(winner) + static_cast<std::size_t>(in.site_of(listed).delta);
    const slice& own = in.slice_of(listed);
    const auto index = static_cast<std::size_t>(&own - in.slices.data());
    return output_->places[output_->first_place[winner.in] + in.edges.size() + index] + (listed.target() - own.host);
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
    const place value = value_of(winner);
    for (const mark& at : group) {
      const placement how = edge_of(at).how();
      if (how == placement::scratch && &at != &winner) --output_->arrays;
      if (how == placement::skip && bytes_of(at) != sizeof(address)) disagree(winner);
      if (how == placement::skip || how == placement::null || how == placement::scratch) place_of(at) = value;
    }
  }

  /// A skipped member goes up after all, if something else copies the byte at `host` in it.
  void keep_skipped_bytes(address host) {
    for (const mark& at : skipped_) {
      if (host - at.host() < bytes_of(at)) place_of(at) = layout::hosts_bytes;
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

void settle_disputes(const record& walked, std::vector<interval> disputed, team& workers, layout& output) {
  join_meeting(disputed);
  const buckets<mark> marks(
      workers, walked.blocks.size(), [&](std::size_t id) { return walked.blocks[id].edges.size(); },
      [&](std::size_t id, growing_array<mark>& found) {
        add_marks(walked.blocks[id], static_cast<block_id>(id), disputed, found);
      });
  storage memory;
  referee(walked, output).run(marks.sorted(memory));
}

}  // namespace ferry::detail

#include "shape/host_access.hpp"

#include <algorithm>
#include <mutex>

#include "support/intervals.hpp"
#include "support/mapped_memory.hpp"

namespace ferry::detail {
namespace {

/// Goes through the arrays of one block, and notes the mappings that they need.
class block_scan {
 public:
  block_scan(const mapped_memory& memory, flow direction)
      : memory_(&memory),
        direction_(direction),
        readable_(memory, permission::read),
        writable_(memory, permission::write) {}

  std::optional<fault> run(const block& in) {
    for (const edge& listed : in.edges) {
      if (!has_host_array(listed.how())) continue;
      const site& from = in.site_of(listed);
      const bool moves = includes(from.as->moves, direction_);
      // Descriptions read the elements that have one, whichever way they travel.
      if (!moves && listed.how() != placement::holders) continue;
      const interval host = in.host_array(listed);
      if (!allows(host, moves && direction_ == flow::down ? permission::write : permission::read))
        return explain_obstacle(memory_->allows(host, permission::read), in.element_of(listed), from.where);
    }
    return std::nullopt;
  }

  std::vector<mapping> needed;

 private:
  bool allows(interval host, permission wanted) {
    mapping_window& window = wanted == permission::write ? writable_ : readable_;
    if (window.shows(host.begin, host.size()) || window.recalls(host.begin, host.size())) return true;
    if (!window.allows(host.begin, host.size())) return false;
    needed.push_back({window.last(), wanted});
    return true;
  }

  const mapped_memory* memory_;
  flow direction_;
  mapping_window readable_;
  mapping_window writable_;
};

}  // namespace

std::optional<fault> host_access::find_obstacle(const record& walked, flow direction, team& workers) {
  std::optional<std::vector<mapping>>& known = direction == flow::up ? for_push_ : for_pull_;
  const mapped_memory memory;
  const auto still_serves = [&](const mapping& one) {
    const permission at_first = direction == flow::up ? permission::read : permission::write;
    return memory.allows(one.addresses, known ? one.allows : at_first);
  };
  if (std::ranges::all_of(known ? *known : walked.mappings, still_serves)) return std::nullopt;

  std::vector<mapping> needed;
  std::optional<fault> obstacle;
  std::mutex mutex;
  for_each_block(walked, workers, [&](const block& in) {
    block_scan scan(memory, direction);
    std::optional<fault> found = scan.run(in);
    const std::scoped_lock lock(mutex);
    needed.insert(needed.end(), scan.needed.begin(), scan.needed.end());
    if (found && !obstacle) obstacle = std::move(found);
  });
  if (obstacle) return obstacle;
  join_meeting(needed, &mapping::addresses, &mapping::allows);
  known = std::move(needed);
  return std::nullopt;
}

fault explain_obstacle(bool is_readable, address element, location where) {
  if (is_readable) {
    return {errc::bad_pointer, element, where, "pull would write to memory that is read-only",
            "List the array with m.input(p, n), or point at it with a pointer to const"};
  }
  return {errc::bad_pointer, element, where, "an array that was uploaded is now in unmapped memory",
          "Keep the host's arrays alive for as long as the mirror is pushed or pulled"};
}

}  // namespace ferry::detail

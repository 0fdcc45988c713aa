#include "partial/chosen_roots.hpp"

#include <string>
#include <utility>

#include "record/trail.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

/// Hears the one listing of the caller's argument.
template <class Use>
class root_listener final : public visitor {
 public:
  explicit root_listener(Use use) : use_(std::move(use)) {}

  void list(const listing& call) override { use_(call); }

 private:
  Use use_;
};

/// The roots' `each`, for a run of them that does not begin with the first.
struct shifted_each {
  const each_call* each;
  std::size_t skipped;

  static void describe(visitor& listener, const void* first, std::size_t count, const void* context,
                       std::size_t index) {
    const auto& self = *static_cast<const shifted_each*>(context);
    self.each->describe(listener, first, count, self.each->context, self.skipped + index);
  }
};

void require_same_roots(root& all, const inventory& known) {
  const known_array& roots = known.array(inventory::roots);
  root_listener compare([&](const listing& call) {
    std::string change;
    if (call.count != known.root_count()) {
      change = "the number of roots, from " + std::to_string(known.root_count()) + " to " + std::to_string(call.count);
    } else if (call.as != &known.root_role() ||
               (roots.kind != array_kind::none && address_of(call.target) != roots.host.begin)) {
      change = "where the roots are";
    } else {
      return;
    }
    throw fault{errc::shape_changed, 0, call.where, "since the upload, the host has changed " + change,
                "Save the device's results with ferry::download, and then call update() for all roots"};
  });
  try {
    all.describe(compare);
  } catch (const fault& found) {
    throw found.at("the root");
  }
}

}  // namespace

std::vector<interval> positions_of(const root_choice& choice, std::size_t count) {
  std::vector<interval> positions;
  positions.reserve(choice.runs().size());
  for (const auto [first, length] : choice.runs()) {
    if (first < 0 || length < 0 || std::cmp_greater(first, count) ||
        std::cmp_greater(length, count - static_cast<std::size_t>(first))) {
      const std::string what = length == 1 ? "root " : std::to_string(length) + " roots from ";
      throw error(errc::bad_count, "ferry::only chooses " + what + std::to_string(first) + ", and the mirror has " +
                                       std::to_string(count) + "\n  fix: Choose positions from 0 to size() - 1.");
    }
    if (length != 0) positions.push_back({static_cast<address>(first), static_cast<address>(first + length)});
  }
  join_meeting(positions);
  return positions;
}

chosen_roots::chosen_roots(root& all, const inventory& known, std::vector<interval> positions)
    : all_(&all),
      first_root_(known.array(inventory::roots).host.begin),
      positions_(std::move(positions)),
      is_all_(positions_.size() == 1 && positions_.front().size() == known.root_count()) {
  require_same_roots(all, known);
  const address device = known.array(inventory::roots).device.begin;
  on_device_.reserve(positions_.size());
  for (const auto [begin, end] : positions_)
    on_device_.push_back({device + (begin * known.root_bytes()), device + (end * known.root_bytes())});
}

void chosen_roots::describe(visitor& listener) {
  root_listener cut([&](const listing& whole) {
    for (const interval run : positions_) {
      listing part = whole;
      part.slot = static_cast<const void*>(&first);
      part.target = first = bytes_at(first_root_ + (run.begin * whole.as->type->size));
      part.count = run.size();
      const shifted_each context{whole.each, run.begin};
      each_call each{};
      if (whole.each != nullptr) {
        each = *whole.each;
        each.describe = &shifted_each::describe;
        each.context = &context;
        part.each = &each;
      }
      listener.list(part);
    }
  });
  all_->describe(cut);
}

void chosen_roots::walk_into(record& output, const target& where, team& workers, const room_finder& room_of) {
  output.first_root = first_root_;
  with_paths(output, [&] { walk(for_walk(), where, workers, output, {.room_of = room_of, .is_spread = true}); });
}

}  // namespace ferry::detail

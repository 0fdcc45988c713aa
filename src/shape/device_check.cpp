#include "shape/device_check.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include "describe/anatomy.hpp"
#include "describe/fault.hpp"
#include "shape/restore_pointers.hpp"
#include "shape/value_check.hpp"
#include "support/prefetch.hpp"
#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/holders.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {
namespace {

/// Compares a block's strip with the host's slices in their order, in which parents come first. While they are equal,
/// the host therefore still has the next.
class host_comparison {
 public:
  host_comparison(const block& in, const std::byte* strip) : in_(&in), strip_(strip), next_(in.slices.data()) {}

  /// The slices before `end` are equal, but for what may be tags.
  bool is_alike_before(const slice* end) {
    constexpr std::size_t stretch = 1024;
    std::size_t tags = tags_;
    address odd = odd_bits_;
    const slice* held = next_;
    for (; odd == 0 && held < end; ++held) {
      if (end - held > std::ptrdiff_t{prefetch_distance}) prefetch_line(held[prefetch_distance].host);
      const std::byte* const device = strip_ + held->strip;
      const std::byte* const host = bytes_at(held->host);
      const auto compare_words = [&](std::size_t at, std::size_t stop) {
        for (; at != stop; at += sizeof(address)) {
          const address differing = load_word(device + at) ^ load_word(host + at);
          tags += differing >> 63U;
          odd |= differing ^ (tag_bits & -(differing >> 63U));
        }
      };
      const std::size_t rest = held->bytes % sizeof(address);
      const std::size_t words = held->bytes - rest;
      if (rest != 0 && std::memcmp(device + words, host + words, rest) != 0) odd = 1;
      for (std::size_t at = 0; at < words && odd == 0; at += stretch) compare_words(at, std::min(words, at + stretch));
    }
    next_ = held;
    tags_ = tags;
    odd_bits_ = odd;
    return odd == 0;
  }

  /// A value may differ as a tag would, so they are counted.
  bool is_equal(std::size_t tags) { return is_alike_before(in_->slices.data() + in_->slices.size()) && tags_ == tags; }

 private:
  const block* in_;
  const std::byte* strip_;
  const slice* next_;
  std::size_t tags_ = 0;
  address odd_bits_ = 0;
};

/// Brings blocks down. Most are checked in the staging buffer. Those that an `each` described are needed while their
/// parents are, and a huge element does not fit, so these are first copied to ordinary memory.
class device_check final : public stager {
 public:
  device_check(const plan& whole, root& roots, team& workers, const dependence& known, experiment* trying,
               const device_sizes& sizes)
      : plan_(&whole),
        roots_(&roots),
        workers_(&workers),
        is_local_(known.is_local()),
        trying_(trying),
        sizes_(&sizes),
        values_(whole),
        changed_(whole.walked.blocks.size()) {}
  device_check(const device_check&) = delete;
  device_check& operator=(const device_check&) = delete;
  ~device_check() = default;

  /// The host must be checked a wave at a time. The device's side need not be, so it waits for a wave that is large
  /// enough to keep the link and the threads busy, and is done with the host's there, while the block is in cache.
  device_changes run(channel& bus) {
    set_blocks_aside(bus);
    const std::vector<std::vector<block_id>>& waves = plan_->walked.waves;
    std::vector<request> waiting;
    for (const std::vector<block_id>& wave : waves) {
      const bool together = std::cmp_greater_equal(wave.size(), 2 * workers_->size()) || &wave == &waves.back();
      const std::vector<block_id> host_only = divide(wave, together, waiting);
      for_each_block(plan_->walked, host_only, *workers_, [&](const block& in) { check_host(in); });
      if (together) bring_down(bus, std::exchange(waiting, {}));
    }
    for_each_block(plan_->walked, set_aside_, *workers_, [&](const block& in) { restored(in); });
    values_.settle(*roots_, *workers_);

    device_changes found{.blocks = {}, .in_inputs = inputs_changed_};
    for (block_id id = 0; id != changed_.size(); ++id) {
      if (changed_[id] != 0) found.blocks.push_back(id);
    }
    return found;
  }

  void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const override {
    const auto id = static_cast<block_id>(part.index);
    locate_holders(*plan_, id, own.reader.slices(plan_->walked, id), part.bytes, staged, true, extents);
  }

  void handle(const request& part, std::byte* staged, workbench& own) override {
    const auto id = static_cast<block_id>(part.index);
    if (part.kind == set_aside) {
      std::memcpy(copies_[id].strip + part.bytes.begin, staged, part.bytes.size());
      return;
    }
    const block& in = own.reader.read(plan_->walked, id);
    const bool tagged = !tags_of(in).empty();
    // The same bytes have the same description, unless an `each` ties them to other elements. So one run serves both
    // sides: on the copy if it has tags, and otherwise on the host.
    const bool copy_may_serve = part.kind == both_sides && tagged && in.nested.empty();
    if (part.kind == both_sides && !copy_may_serve) check_host(in);
    std::byte* const strip = is_set_aside(id) ? restored(in) : staged - part.bytes.begin;
    if (!is_set_aside(id)) compare(in, strip, copy_may_serve);

    if (tagged && (is_local_ || changed_[id] == 0)) {
      copies<experiment::observer> on_device(*this, in, strip, *trying_);
      replay(plan_->walked, in, *roots_, *workers_, on_device);
      if (trying_->is_spoilt()) throw unforeseen{};
    } else if (is_local_ && (changed_[id] != 0 || !in.nested.empty())) {
      copies<kernel_blamer> on_device(*this, in, strip);
      replay(plan_->walked, in, *roots_, *workers_, on_device);
    }
  }

 private:
  static constexpr std::uint8_t set_aside = 0;
  static constexpr std::uint8_t device_side = 1;
  static constexpr std::uint8_t both_sides = 2;
  static constexpr std::size_t edge_effort = 64;

  struct copy {
    std::byte* strip = nullptr;
    std::mutex mutex;
    std::atomic<bool> restored = false;
    std::exception_ptr failure;
  };

  class kernel_blamer : public replay_observer {
   protected:
    ~kernel_blamer() = default;
    void differs(const difference& found) override { throw_shape_changed(found, side::device); }
  };

  template <class Observer>
  class copies final : public Observer {
   public:
    template <class... Arguments>
    copies(device_check& check, const block& outermost, std::byte* staged, Arguments&... arguments)
        : Observer(arguments...), check_(&check), outermost_(&outermost), staged_(staged) {
      for (const slice_kind kind : outermost.kinds) {
        if (kind.type != nullptr && anatomy_of(*kind.type).is_bare_node) bare_node_ = kind.type;
      }
    }

   private:
    const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
      if (in.kind_of(held).type == bare_node_) return nullptr;
      if (&in == outermost_) return staged_ + held.strip;
      return check_->restored(in) + held.strip;
    }

    [[nodiscard]] std::optional<replay_observer::whole_block> all_elements() const override {
      return replay_observer::whole_block{staged_, bare_node_};
    }

    device_check* check_;
    const block* outermost_;
    std::byte* staged_;
    const element_type* bare_node_ = nullptr;
  };

  [[nodiscard]] const block_tags& tags_of(const block& in) const {
    return trying_ != nullptr ? trying_->known().tags_of(in) : no_tags_;
  }

  /// With `host_waits`, it checks the host unless that is equal to the strip.
  void compare(const block& in, std::byte* strip, bool host_waits = false) {
    const block_id id = in.id;
    const block_tags& tags = tags_of(in);
    const auto settle_host = [&] {
      if (std::exchange(host_waits, false)) check_host(in);
    };
    if (host_waits && id == 0) {
      in_place_observer on_host(all_, side::host);
      replay_roots(plan_->walked, *roots_, *workers_, on_host);
    }
    host_comparison with_host(in, strip);
    const auto before_reading = [&](const slice& held) {
      if (host_waits && !with_host.is_alike_before(&held)) settle_host();
    };
    sizes_->read(id, strip);
    std::size_t tagged = 0;
    try {
      tagged = restore_pointers(*plan_, in, strip, tags, std::cref(before_reading));
    } catch (const fault&) {
      settle_host();
      throw;
    }
    const bool has_inputs = !is_local_ && std::ranges::any_of(in.kinds, [](slice_kind kind) {
      return kind.type != nullptr && !kind.pulled;
    });
    if (tags.empty()) {
      find_changes(in, strip, has_inputs);
    } else if (!with_host.is_equal(tagged)) {
      changed_[id] = 1;
      if (has_inputs) inputs_changed_ = true;
      settle_host();
    }
    if (values_.concerns(in)) values_.compare(in, strip);
    sizes_->write(id, strip);
    if (tags.has_unlisted) trying_->tag_unlisted(in, in.slices, address_of(strip));
  }

  void find_changes(const block& in, const std::byte* strip, bool has_inputs) {
    const block_id id = in.id;
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      const std::byte* const device = strip + held.strip;
      const bool is_input = has_inputs && !in.kind_of(held).pulled;
      if ((changed_[id] == 0 || is_input) && std::memcmp(device, bytes_at(held.host), held.bytes) != 0) {
        changed_[id] = 1;
        if (is_input) inputs_changed_ = true;
        if (!has_inputs) return;
      }
    }
  }

  void bring_down(channel& bus, std::vector<request> requests) {
    std::size_t edges = 0;
    for (const request& one : requests)
      edges += one.kind == set_aside ? 0 : plan_->walked.blocks[one.index].compact_edges.size();
    order_by_address(*plan_, requests);
    staging_hints hints = hints_for(*plan_);
    hints.effort = edges * edge_effort;
    fetch(bus, *workers_, requests, *this, hints);
  }

  void set_blocks_aside(channel& bus) {
    const std::vector<block_summary>& blocks = plan_->walked.blocks;
    std::vector<request> requests;
    for (block_id id = 0; id != blocks.size(); ++id) {
      const block_summary& in = blocks[id];
      if (in.owner == id && in.strip.end <= tuned.load_bytes) continue;
      if (copies_.empty()) copies_ = std::vector<copy>(blocks.size());
      copies_[id].strip = memory_.take<std::byte>(in.strip.end, staging_buffer::alignment).data();
      requests.push_back({in.strip, id, in.compact_slices.size(), set_aside});
      set_aside_.push_back(id);
    }
    bring_down(bus, std::move(requests));
  }

  /// Adds a wave's checks of the device to `requests`, and returns the blocks whose host side is not checked with them.
  std::vector<block_id> divide(std::span<const block_id> wave, bool together, std::vector<request>& requests) const {
    std::vector<block_id> host_only;
    for (const block_id id : wave) {
      const block_summary& in = plan_->walked.blocks[id];
      const bool staged = !is_set_aside(id) && in.strip.size() != 0;
      const bool both = staged && together;
      if (!both) host_only.push_back(id);
      requests.push_back(
          {staged ? in.strip : interval{}, id, in.compact_slices.size(), both ? both_sides : device_side, false});
    }
    return host_only;
  }

  void check_host(const block& in) const {
    in_place_observer on_host(all_, side::host);
    replay(plan_->walked, in, *roots_, *workers_, on_host);
  }

  [[nodiscard]] bool is_set_aside(block_id id) const { return !copies_.empty() && copies_[id].strip != nullptr; }

  /// Not before the host's check has passed, since it reads the host's elements.
  std::byte* restored(const block& in) {
    copy& kept = copies_[in.id];
    if (!kept.restored) {
      const std::scoped_lock lock(kept.mutex);
      if (kept.failure) std::rethrow_exception(kept.failure);
      try {
        if (!kept.restored) compare(in, kept.strip);
      } catch (...) {
        kept.failure = std::current_exception();
        throw;
      }
      kept.restored = true;
    }
    return kept.strip;
  }

  const plan* plan_;
  root* roots_;
  team* workers_;
  bool is_local_;
  experiment* trying_;
  const device_sizes* sizes_;
  check_scope all_;
  block_tags no_tags_;
  value_check values_;
  std::vector<std::uint8_t> changed_;
  std::atomic<bool> inputs_changed_ = false;
  std::vector<block_id> set_aside_;
  std::vector<copy> copies_;
  storage memory_;
};

}  // namespace

device_changes check_both_shapes(const plan& whole, root& roots, channel& bus, team& workers, dependence& known,
                                 bool tags, const device_sizes& sizes) {
  const trace phase("check shape");
  if (!tags) return device_check(whole, roots, workers, known, nullptr, sizes).run(bus);
  const fault_guard keeps_handlers_installed;
  experiment pass(known);
  try {
    device_changes found = device_check(whole, roots, workers, known, &pass, sizes).run(bus);
    if (pass.conclude(workers)) return found;
  } catch (const unforeseen&) {
    pass.conclude(workers);
  }
  throw unforeseen{};
}

}  // namespace ferry::detail

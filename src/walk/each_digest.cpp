#include "walk/each_digest.hpp"

#include <bit>

#include "describe/each_depth.hpp"
#include "describe/fault.hpp"

namespace ferry::detail {
namespace {

/// Each step is a bijection of the state and of the value, so one changed value always changes the result.
std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
  constexpr std::uint64_t odd_constant = 0x9E3779B97F4A7C15;
  return std::rotl((state ^ value) * odd_constant, 29) * odd_constant;
}

class digester final : public visitor {
 public:
  struct mistaken {};

  digester(mapping_window& readable, std::size_t depth) : readable_(&readable), depth_(depth) {}
  digester(const digester&) = delete;
  digester& operator=(const digester&) = delete;
  ~digester() = default;

  void run(const listing& call, std::size_t index, std::size_t count) {
    require_stack_for_each(depth_++, address_of(call.slot), call.where);
    const std::size_t size = call.as->type->size;
    const address first = address_of(call.target) + (index * size);
    if (!readable_->allows(first, count * size)) throw mistaken{};
    state_ = mix(mix(state_, first), static_cast<std::uint64_t>(call.as->moves));
    call.each->describe(*this, bytes_at(first), count, call.each->context, index);
    --depth_;
  }

  void list(const listing& call) override {
    const bool followed = call.as->type == nullptr || (call.count != 0 && call.as->does != role::verb::scratch);
    state_ = mix(mix(mix(state_, address_of(call.as)), address_of(call.slot)), call.count);
    if (followed) state_ = mix(state_, address_of(call.target));
    if (call.each != nullptr && call.as->type != nullptr && array_bytes(call) != 0) run(call, 0, call.count);
  }

  void list_growable(const listing& room, std::size_t /*size*/) override {
    list({room.as, room.slot, nullptr, room.as->grows->is_vector() ? 0 : room.count, room.where});
  }

  void report(const mistake& /*found*/) override { throw mistaken{}; }

  std::size_t measure(const void* slot, const sentinel& end, location /*where*/) override {
    const address first = load_word(slot);
    if (!readable_->allows(first, end.type->size)) return 1;  // It may be in device memory.
    return end.find(bytes_at(first), (readable_->last().end - first) / end.type->size, end.context) + 1;
  }

  [[nodiscard]] std::uint64_t state() const { return state_; }

 private:
  bool may_read(const void* slot, location /*where*/) override {
    return readable_->allows(load_word(slot), sizeof(address)) ? true : throw mistaken{};
  }

  mapping_window* readable_;
  std::size_t depth_;
  std::uint64_t state_ = 0;
};

}  // namespace

std::uint64_t digest_of_each(const listing& call) {
  const each_call& each = *call.each;
  std::uint64_t state = mix(mix(reinterpret_cast<address>(each.describe), 0), address_of(each.function));
  state = mix(mix(state, address_of(call.as)), static_cast<std::uint64_t>(call.extra));
  return mix(state, each.takes_index ? address_of(call.target) : address_of(call.target) % call.as->type->size);
}

std::optional<std::uint64_t> digest_of_listings(const listing& call, std::size_t index, std::size_t count,
                                                mapping_window& readable, std::size_t depth) {
  digester listener(readable, depth);
  try {
    listener.run(call, index, count);
  } catch (const digester::mistaken&) {
    return std::nullopt;
  }
  return listener.state();
}

}  // namespace ferry::detail

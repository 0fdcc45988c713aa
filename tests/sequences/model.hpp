#pragma once

// What each call may do. It gives the right values, or an error with nothing written, and it must succeed where
// nothing stands in its way. A new call needs one `check_` function here, and a step in sequences_test.cu.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "sequences/survey.hpp"
#include "sequences/trial.hpp"

namespace ferry::test::sequences {

inline std::vector<Field> with_roles(std::vector<Field> fields, std::initializer_list<Role> roles) {
  std::erase_if(fields, [&](const Field& f) { return std::ranges::find(roles, f.role) == roles.end(); });
  return fields;
}

/// Only values differ.
inline bool same_shape(const Picture& a, const Picture& b) {
  const auto shape = [](const Picture& p) {
    return with_roles(p.fields, {Role::length, Role::tag, Role::key, Role::host_only});
  };
  return a.links == b.links && a.idle_pointers == b.idle_pointers && shape(a) == shape(b);
}

/// Beside an address that no description lists, ferry cannot tell a number from a container's size.
inline bool has_unlisted_address(const Picture& p) {
  return std::ranges::any_of(p.fields, [](const Field& f) { return f.role == Role::host_only && f.value != 0; });
}

/// By offset in the pool.
inline std::vector<bool> chosen_bytes(const Pool& pool, std::initializer_list<const Picture*> pictures) {
  std::vector<bool> marks(pool.used().size());
  for (const Picture* const picture : pictures) {
    for (const interval bytes : picture->chosen_bytes) {
      for (address at = bytes.begin; at != bytes.end; ++at) marks[pool.offset_of(at)] = true;
    }
  }
  return marks;
}

/// One call, with both sides as they were before and after it.
class Outcome {
 public:
  template <class Call>
  Outcome(Trial& trial, const Call& call, std::span<const Member> chosen = {})
      : before(trial.state(chosen)), pool_(&trial.pool), agreed_(&trial.agreed) {
    try {
      call();
    } catch (const error& thrown) {
      refusal_ = thrown;
    }
    after = trial.state(chosen);
  }

  [[nodiscard]] bool host_kept_shape() const { return same_shape(before.host.picture, agreed_->host.picture); }
  [[nodiscard]] bool both_kept_shape() const {
    return host_kept_shape() && same_shape(before.device.picture, agreed_->device.picture);
  }

  /// If the call threw, checks that it had the right to, and wrote nothing.
  [[nodiscard]] bool was_refused(bool must_succeed, std::initializer_list<errc> codes = {errc::shape_changed}) const {
    if (!refusal_) return false;
    EXPECT_FALSE(must_succeed) << refusal_->what();
    EXPECT_TRUE(std::ranges::find(codes, refusal_->code()) != codes.end()) << refusal_->what();
    expect_host_untouched();
    expect_device_untouched();
    return true;
  }

  void expect_host_untouched() const { expect_written_only(before.host, after.host, {}); }
  void expect_device_untouched() const { EXPECT_TRUE(after.raw_device == before.raw_device) << "wrote to the device"; }

  void expect_planned(const Side& side) const {
    EXPECT_TRUE(side.picture.links == agreed_->host.picture.links) << "a changed shape went unnoticed";
  }

  /// A member transfer may leave a side in a shape that it already had, but must take it no further from the plan.
  void expect_no_new_shape(const Side& old, const Side& now) const {
    const auto has = [](const Side& side, const Link& l) { return std::ranges::binary_search(side.picture.links, l); };
    for (const Link& link : now.picture.links)
      EXPECT_TRUE(has(old, link) || has(agreed_->host, link)) << "made " << text_of(link);
    for (const Link& link : old.picture.links)
      EXPECT_TRUE(has(now, link) || !has(agreed_->host, link)) << "lost " << text_of(link);
  }

  void expect_arrived(const Side& source, const Side& target) const {
    const std::vector<Field>& sent = source.picture.chosen_fields;
    const std::vector<Field>& got = target.picture.chosen_fields;
    ASSERT_EQ(got.size(), sent.size()) << "the sides hold different things";
    const auto [wrong, right] = std::mismatch(got.begin(), got.end(), sent.begin());
    EXPECT_TRUE(wrong == got.end()) << "byte " << offset(wrong->at) << " has " << wrong->value << ", but byte "
                                    << offset(right->at) << " had " << right->value;
  }

  void expect_written_only(const Side& old, const Side& now, std::initializer_list<const Picture*> chosen) const {
    if (old.memory == now.memory) return;
    const std::vector<bool> allowed = chosen_bytes(*pool_, chosen);
    for (std::size_t i = 0; i != allowed.size(); ++i) {
      if (!allowed[i] && old.memory[i] != now.memory[i]) FAIL() << "wrote byte " << i;
    }
  }

  void expect_hosts_own_kept() const {
    for (const Field& field : with_roles(before.host.picture.fields, {Role::key, Role::host_only}))
      EXPECT_TRUE(same_number(before.host, after.host, field)) << "overwrote byte " << offset(field.at);
  }

  /// For what a kernel has unlinked.
  void expect_unreached_arrived() const {
    const std::vector<bool> reached = chosen_bytes(*pool_, {&after.host.picture});
    for (const Field& field : with_roles(before.host.picture.fields, {Role::value})) {
      EXPECT_TRUE(reached[offset(field.at)] || same_number(before.device, after.host, field))
          << "dropped byte " << offset(field.at);
    }
  }

  State before, after;

 private:
  [[nodiscard]] std::size_t offset(address at) const { return pool_->offset_of(at); }

  [[nodiscard]] std::string text_of(const Link& link) const {
    const bool is_wild = !pool_->has_in_one_array({link.target, link.target + link.bytes});
    return std::string(is_wild ? "an out-of-bounds" : "an") + " array of " + std::to_string(link.bytes) +
           " bytes, from the pointer at byte " + std::to_string(offset(link.slot));
  }

  [[nodiscard]] bool same_number(const Side& a, const Side& b, const Field& field) const {
    return std::memcmp(&a.memory[offset(field.at)], &b.memory[offset(field.at)], sizeof(int)) == 0;
  }

  const Pool* pool_;
  const State* agreed_;
  std::optional<error> refusal_;
};

inline void check_pushed(const Outcome& o) {
  o.expect_host_untouched();
  o.expect_arrived(o.before.host, o.after.device);
  o.expect_no_new_shape(o.before.device, o.after.device);
}

inline void check_pulled(const Outcome& o) {
  o.expect_device_untouched();
  o.expect_arrived(o.before.device, o.after.host);
  o.expect_hosts_own_kept();
}

inline bool pull_must_succeed(const Trial& trial, const Outcome& o) {
  return o.both_kept_shape() && !has_unlisted_address(trial.agreed.host.picture);
}

inline void check_upload(const Trial& trial) {
  EXPECT_TRUE(trial.agreed.device.picture.fields == trial.agreed.host.picture.fields);
  EXPECT_TRUE(trial.agreed.device.picture.links == trial.agreed.host.picture.links);
}

inline void check_push(Trial& trial) {
  const Outcome o(trial, [&] { trial.gpu.push(); });
  if (o.was_refused(o.host_kept_shape())) return;
  check_pushed(o);
  o.expect_planned(o.after.host);
  o.expect_planned(o.after.device);
  trial.agreed = o.after;
}

inline void check_pull(Trial& trial) {
  const Outcome o(trial, [&] { trial.gpu.pull(); });
  if (o.was_refused(pull_must_succeed(trial, o))) return;
  check_pulled(o);
  for (const Side* const side : {&o.before.host, &o.before.device, &o.after.host}) o.expect_planned(*side);
  o.expect_written_only(o.before.host, o.after.host, {&o.after.host.picture});
  trial.agreed = o.after;
}

/// Some members, and the calls that move them.
struct Selection {
  const char* name;
  std::vector<Member> members;
  void (*push)(mirror<World>&);
  void (*pull)(mirror<World>&);
};

inline void check_member_push(Trial& trial, const Selection& chosen) {
  const Outcome o(trial, [&] { chosen.push(trial.gpu); }, chosen.members);
  if (o.was_refused(o.both_kept_shape())) return;
  check_pushed(o);
  o.expect_written_only(o.before.device, o.after.device, {&o.after.device.picture});
}

inline void check_member_pull(Trial& trial, const Selection& chosen) {
  const Outcome o(trial, [&] { chosen.pull(trial.gpu); }, chosen.members);
  if (o.was_refused(pull_must_succeed(trial, o))) return;
  check_pulled(o);
  o.expect_no_new_shape(o.before.host, o.after.host);
  o.expect_written_only(o.before.host, o.after.host, {&o.after.host.picture});
}

/// Kernels have kept within the planned arrays, and there is nothing that the manual says cannot follow them.
inline bool relink_must_succeed(const Trial& trial, const Outcome& o) {
  if (pull_must_succeed(trial, o)) return true;
  const Picture& planned = trial.agreed.host.picture;
  const Picture& device = o.before.device.picture;
  return o.host_kept_shape() && !has_unlisted_address(planned) && !has_unlisted_address(device) &&
         planned.idle_pointers.empty() && device.idle_pointers.empty() &&
         with_roles(planned.fields, {Role::key}).empty() &&
         chosen_bytes(trial.pool, {&planned}) == chosen_bytes(trial.pool, {&planned, &device});
}

inline void check_relink(Trial& trial) {
  const Outcome o(trial, [&] { trial.gpu.pull(relink); });
  if (o.was_refused(relink_must_succeed(trial, o), {errc::shape_changed, errc::bad_link})) return;
  check_pulled(o);
  o.expect_planned(o.before.host);
  EXPECT_TRUE(o.after.host.picture.links == o.before.device.picture.links) << "the host lacks the device's shape";
  o.expect_unreached_arrived();
  o.expect_written_only(o.before.host, o.after.host, {&o.before.host.picture, &o.after.host.picture});
  trial.agreed = o.after;
}

inline void check_download(Trial& trial) {
  Picture copy;
  const Outcome o(trial, [&] {
    const snapshot<World> result = download(trial.gpu);
    copy = Survey::of({result.get(), result.size()}, nullptr);
  });
  if (o.was_refused(true)) return;
  o.expect_host_untouched();
  o.expect_device_untouched();
  const auto same_elsewhere = [](const Field& a, const Field& b) { return a.role == b.role && a.value == b.value; };
  EXPECT_TRUE(std::ranges::equal(copy.fields, o.before.device.picture.fields, same_elsewhere));
  EXPECT_EQ(copy.links.size(), o.before.device.picture.links.size());
}

}  // namespace ferry::test::sequences

#include "shape/restore_pointers.hpp"

#include <cstring>

namespace ferry::detail {

void restore_pointers(const plan& whole, block_id id, std::byte* image) {
  const block& in = whole.walked.blocks[id];
  const auto restore = [&in, image](const slice& held, const edge& /*listed*/, const setting& set) {
    if (set.is_pointer()) {
      store_word(image + set.offset, in_copy(in, held, set.offset, set.host, image + held.image));
    } else {
      std::memcpy(image + set.offset, bytes_at(held.host_of(set.offset)), set.bytes);
    }
  };
  const auto check = [&in, image](const slice& held, const edge& listed, const setting& set) {
    if (set.is_pointer()) check_pointer(in, held, listed, set, image + set.offset);
  };
  if (whole.walked.relisted.empty()) {
    for_each_setting(whole, id, [=](const slice& held, const edge& listed, const setting& set) {
      check(held, listed, set);
      restore(held, listed, set);
    });
  } else {
    // A pointer that is listed twice must be compared twice before it is replaced.
    for_each_setting(whole, id, check);
    for_each_setting(whole, id, restore);
  }
}

}  // namespace ferry::detail

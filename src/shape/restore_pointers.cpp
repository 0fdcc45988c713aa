#include "shape/restore_pointers.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

/// Gives a growable the host's words, and says how many it has tagged.
std::size_t restore_growable(const slice& held, const edge& listed, const setting& set, const std::uint16_t* by_site,
                             std::byte* words) {
  const bool tags = by_site != nullptr && (by_site[listed.site_index()] & bit_of(listed.how())) != 0;
  const std::byte* const host = bytes_at(held.host_of(set.offset));
  for (std::size_t at = 0; at != set.bytes; at += sizeof(address))
    store_word(words + at, load_word(host + at) | (tags ? tag_bits : 0));
  return tags ? set.bytes / sizeof(address) : 0;
}

template <bool Tags>
std::size_t restore_block(const plan& whole, const block& in, std::byte* strip, const std::uint16_t* by_site,
                          const std::function<void(const slice&)>& before_reading) {
  std::size_t tagged = 0;
  const auto restore = [&in, &tagged, &before_reading, strip, by_site](const slice& held, const edge& listed,
                                                                       const setting& set) {
    std::byte* const copy = strip + held.strip;
    if (!set.is_pointer()) {
      before_reading(held);
      if (set.is == setting::nature::growable) {
        tagged += restore_growable(held, listed, set, Tags ? by_site : nullptr, strip + set.offset);
      } else {
        std::memcpy(strip + set.offset, bytes_at(held.host_of(set.offset)), set.bytes);
      }
    } else if (Tags) {
      const address word = block_tags::in_tagged_copy(by_site, in, held, listed, set.offset, set.host, copy);
      tagged += word >> 63U;
      store_word(strip + set.offset, word);
    } else {
      store_word(strip + set.offset, in_copy(in, held, set.offset, set.host, copy));
    }
  };
  const auto check = [&in, strip](const slice& held, const edge& listed, const setting& set) {
    if (set.is_checked()) check_pointer(in, held, listed, set, strip + set.offset);
  };
  if (whole.walked.relisted.empty()) {
    for_each_setting(whole, in, [=](const slice& held, const edge& listed, const setting& set) {
      check(held, listed, set);
      restore(held, listed, set);
    });
  } else {
    // A pointer that is listed twice must be compared twice before it is replaced.
    for_each_setting(whole, in, check);
    for_each_setting(whole, in, [&](const slice& held, const edge& listed, const setting& set) {
      if (Tags && set.is_checked() && is_tagged(load_word(strip + set.offset))) tagged -= set.bytes / sizeof(address);
      restore(held, listed, set);
    });
  }
  return tagged;
}

}  // namespace

std::size_t restore_pointers(const plan& whole, const block& in, std::byte* strip, const block_tags& tags,
                             const std::function<void(const slice&)>& before_reading) {
  return (tags.empty() ? restore_block<false> : restore_block<true>)(whole, in, strip, tags.by_site.data(),
                                                                     before_reading);
}

}  // namespace ferry::detail

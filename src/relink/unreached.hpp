#pragma once

#include "layout/plan.hpp"
#include "relink/translation.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {

/// The host still owns the elements that kernels unlinked, so they come back too. They are in place already, with every
/// word that looked like a device address translated. This asks their descriptions which of those are pointers, and
/// throws a `bad_link` fault if one leads out of the mirror.
void settle_unreached(const plan& before, const plan& after, const translation& words, const lens& uploaded,
                      team& workers);

[[noreturn]] void throw_outside(address element, location where);

}  // namespace ferry::detail

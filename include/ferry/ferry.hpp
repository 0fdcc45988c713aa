#pragma once

// All of ferry.

#include <ferry/arena.hpp>
#include <ferry/audit.hpp>
#include <ferry/download.hpp>
#include <ferry/error.hpp>
#include <ferry/grow.hpp>
#include <ferry/members.hpp>
#include <ferry/memory_resource.hpp>
#include <ferry/mirror.hpp>
#include <ferry/only.hpp>
#include <ferry/options.hpp>
#include <ferry/snapshot.hpp>
#include <ferry/stats.hpp>
#include <ferry/traits.hpp>
#include <ferry/upload.hpp>
#include <ferry/view.hpp>

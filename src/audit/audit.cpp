#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <ferry/audit.hpp>

#include "audit/auditor.hpp"
#include "audit/finding_log.hpp"
#include "audit/quick_pass.hpp"
#include "describe/host_memory_errors.hpp"
#include "layout/layout.hpp"
#include "layout/linked_mirrors.hpp"
#include "memory/target.hpp"
#include "record/trail.hpp"
#include "support/team.hpp"
#include "support/trace.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {
namespace {

/// With no usable GPU no pointer can be to device memory, and the host target takes the same view.
std::unique_ptr<target> open_any(const options& settings) {
  try {
    return target::open(settings);
  } catch (const error&) {
    return open_host(*host_memory());
  }
}

struct refusal {
  fault why;
  std::string path;
};

/// Only the engine's own stages can tell whether overlapping descriptions agree, and whether an array can fit.
std::optional<refusal> rehearse_upload(root& roots, const target& where, const address_lookup& outside, team& workers) {
  record walked;
  layout placed;
  try {
    lay_out(walked, walk(roots, where, workers, walked), outside, workers, placed);
  } catch (const fault& found) {
    return refusal{found, path_to(walked, found.element)};
  }
  return std::nullopt;
}

}  // namespace

findings audit_root(root& roots, const options& settings) {
  return reporting_host_memory([&] {
    const trace whole("audit");
    const std::unique_ptr<target> where = open_any(settings);
    team workers(settings.threads);
    const linked_mirrors linked(settings.links_into);
    const auto context = std::make_unique<audit_context>(*where, linked.to_device(workers));
    const verdict quick = run_quick_pass(roots, *context, workers);
    if (quick == verdict::clean) return findings();
    if (quick == verdict::up_to_engine && !rehearse_upload(roots, *where, context->outside, workers)) return findings();

    // Whatever is reported is found on one thread, so that it does not depend on their number.
    finding_log log;
    const bool sound = std::make_unique<auditor>(*context, log)->run(roots);
    if (sound && (quick == verdict::up_to_engine || rehearse_upload(roots, *where, context->outside, workers))) {
      team alone(1);
      if (const std::optional<refusal> found = rehearse_upload(roots, *where, context->outside, alone))
        log.add(found->why, found->path);
    }
    return std::move(log).result();
  });
}

}  // namespace ferry::detail

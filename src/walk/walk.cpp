#include "walk/walk.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/trace.hpp"
#include "walk/node_spacing.hpp"
#include "walk/recorder.hpp"
#include "walk/seam_links.hpp"

namespace ferry::detail {
namespace {

/// A walk starts on the calling thread. Whoever has plenty queued while the team has vacancies gives some of it away.
class scheduler {
 public:
  explicit scheduler(walk_context& context) : context_(&context), tasks_(context.workers) {}

  void run(root& roots) {
    tasks_.run_and_wait(
        [&] {
          walk_thread thread(*context_);
          work(thread, &roots);
        },
        true);
  }

 private:
  void work(walk_thread& thread, root* roots) {
    const trace phase("describe");
    recorder writer(thread, nullptr);
    writer.session([&] {
      if (roots != nullptr) writer.describe(*roots);
      while ((!thread.queue.empty() || !thread.nearby.empty()) && !tasks_.failed()) {
        writer.describe_queued();
        const std::size_t effort = thread.queue.elements() * writer.queued_effort();
        if (effort >= 2 * tuned.thread_edges && context_->workers.vacancies() > 0) share(thread.queue, effort);
      }
    });
  }

  void share(work_queue& queue, std::size_t effort) {
    const std::size_t shares = std::min(queue.elements(), effort / tuned.thread_edges);
    const int helpers = shares > 1 ? context_->workers.reserve(shares - 1) : 0;
    if (helpers == 0) return;
    context_->claimed.share();
    struct gifts {
      std::vector<std::unique_ptr<walk_thread>> threads;
      std::atomic<std::size_t> next = 0;
    };
    const auto given = std::make_shared<gifts>();
    const std::size_t each = queue.elements() / static_cast<std::size_t>(helpers + 1);
    for (int i = 0; i != helpers; ++i)
      queue.give_away(each, given->threads.emplace_back(std::make_unique<walk_thread>(*context_))->queue);
    tasks_.spawn([this, given] { work(*std::exchange(given->threads[given->next++], nullptr), nullptr); }, helpers);
  }

  walk_context* context_;
  task_group tasks_;
};

bool lists_links(const block_summary& in) {
  return in.has_site([](const site& used) { return used.as->does == role::verb::link && !used.owned; });
}

/// A block's sources were opened before it, or are nested in it, so one pass in order finds every depth.
void group_in_waves(record& walked) {
  std::vector<std::size_t> depths(walked.blocks.size());
  for (block_id id = 0; id != walked.blocks.size(); ++id) {
    if (walked.blocks[id].owner != id) continue;
    for (const block_id source : walked.blocks[id].sources) {
      const block_id owner = walked.blocks[source].owner;
      if (owner != id) depths[id] = std::max(depths[id], depths[owner] + 1);
    }
    if (depths[id] == walked.waves.size()) walked.waves.emplace_back();
    walked.waves[depths[id]].push_back(id);
  }
}

}  // namespace

std::vector<array_hull> walk(root& roots, const target& where, team& workers, record& output,
                             const walk_options& options) {
  const trace phase("walk");
  walk_context context{.where = where,
                       .workers = workers,
                       .through = options.through,
                       .room_of = options.room_of,
                       .is_spread = options.is_spread,
                       .output = {output, options.listener},
                       .residences = residence_cache(where)};
  scheduler(context).run(roots);
  output.shared = context.output.shared;
  output.has_digests = context.output.has_digests;
  output.mappings = context.memory.seen();
  std::erase_if(output.mappings, [](const mapping& one) { return one.allows < permission::read; });
  settle_links_at(context.residences.seams(), output);
  output.has_links = std::ranges::any_of(output.blocks, lists_links);
  output.has_growables =
      std::ranges::any_of(output.blocks, [](const block_summary& in) { return in.has_site(&site::lists_growables); });
  group_in_waves(output);
  if (!output.shared && nodes_are_apart(output, context.claimed)) return {};
  return std::move(context.output.hulls);
}

}  // namespace ferry::detail

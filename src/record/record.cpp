#include "record/record.hpp"

namespace ferry::detail {

void record::decode_all(team& workers) const {
  if (decoded_) return;
  auto all = std::make_unique<decoded_blocks>();
  all->blocks.resize(blocks.size());
  workers.for_each(blocks.size(), [&](std::size_t id) {
    const block_summary& kept = blocks[id];
    all->blocks[id] = {kept, kept.compact_edges.decode(all->memory.take<edge>(kept.compact_edges.encoded())),
                       kept.compact_slices.decode(all->memory.take<slice>(kept.compact_slices.encoded()))};
  });
  decoded_ = std::move(all);
}

void block_reader::reserve(const record& walked) {
  if (walked.decoded_) return;
  edges_.resize(walked.most_encoded_edges);
  slices_.resize(walked.most_encoded_slices);
}

void block_reader::turn_to(const block_summary& kept) {
  if (std::exchange(kept_, &kept) != &kept) current_ = {kept, {}, {}};
}

std::span<const edge> block_reader::edges(const record& walked, block_id id) {
  if (walked.decoded_) return walked.decoded_->blocks[id].edges;
  turn_to(walked.blocks[id]);
  if (current_.edges.empty()) {
    edges_.clear();
    edges_.resize(current_.compact_edges.encoded());
    current_.edges = current_.compact_edges.decode(edges_.span());
  }
  return current_.edges;
}

std::span<const slice> block_reader::slices(const record& walked, block_id id) {
  if (walked.decoded_) return walked.decoded_->blocks[id].slices;
  turn_to(walked.blocks[id]);
  if (current_.slices.empty()) {
    slices_.clear();
    slices_.resize(current_.compact_slices.encoded());
    current_.slices = current_.compact_slices.decode(slices_.span());
  }
  return current_.slices;
}

}  // namespace ferry::detail

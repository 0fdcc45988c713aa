#pragma once

// The rows that time ferry, for any shape.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <ferry/ferry.hpp>

#include "harness/workload.hpp"

namespace bench {

/// Calls `f(each)` for a shape whose lengths only the caller knows, and `f()` for any other.
template <class Shape, class F>
auto with_each(const Shape& shape, const F& f) {
  if constexpr (requires { shape.each(); }) {
    return f(shape.each());
  } else {
    return f();
  }
}

template <class Shape>
using mirror_of = ferry::mirror<typename fixture<Shape>::root>;

template <class Shape>
mirror_of<Shape> upload(Shape& shape, const ferry::options& settings = default_options()) {
  return with_each(shape, [&](auto... each) { return ferry::upload(shape.roots, each..., settings); });
}

/// Adds a row that runs `step(fixture, mirror)`, which gives a time, on one mirror again and again.
template <class Shape, class Step>
void add_on_mirror(const workload<Shape>& work, const std::string& call_and_way, pace speed, Step step) {
  work.add(call_and_way, speed, [step](fixture<Shape>& data) -> trial {
    return [&data, step, gpu = std::make_shared<mirror_of<Shape>>(upload(data.shape))] {
      return sample{step(data, *gpu)};
    };
  });
}

template <class Shape>
void add_upload(const workload<Shape>& work, pace speed, const std::string& name = "upload/ferry", int threads = 0) {
  ferry::options settings = default_options();
  settings.threads = threads;
  work.add(name, speed, [settings](fixture<Shape>& data) -> trial {
    return [&data, settings] {
      mirror_of<Shape> gpu;
      const double time = seconds([&] { gpu = upload(data.shape, settings); });
      data.check_upload(gpu);
      return sample{time};
    };
  });
}

template <class Shape>
void add_thread_counts(const workload<Shape>& work) {
  for (const int threads : {1, 4, 16})
    add_upload(work, pace::slow, "upload/threads-" + std::to_string(threads), threads);
}

/// Changes the device's values with `change`, and times `fetch`, which must bring them back.
template <class Shape, class Change, class Fetch>
void add_fetch(const workload<Shape>& work, const std::string& name, pace speed, Change change, Fetch fetch) {
  add_on_mirror(work, name, speed, [change, fetch](auto& data, auto& gpu) {
    change(data, gpu);
    const double time = seconds([&] { fetch(data, gpu); });
    data.check_pull(gpu);
    return time;
  });
}

/// The same for `send`, which must restore the host's values.
template <class Shape, class Change, class Send>
void add_send(const workload<Shape>& work, const std::string& name, pace speed, Change change, Send send) {
  add_on_mirror(work, name, speed, [change, send](auto& data, auto& gpu) {
    change(data, gpu);
    const double time = seconds([&] { send(gpu); });
    data.check_on_device(gpu);
    return time;
  });
}

inline constexpr auto change_all = [](auto& data, auto& gpu) { data.spoil(gpu); };

template <class Root, class MemberPointer>
struct advance_member {
  Root* roots;
  MemberPointer member;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const { advance{}(roots[i].*member); }
};

template <class MemberPointer>
auto change_member(MemberPointer member) {
  return [member]<class Root>(auto& /*data*/, ferry::mirror<Root>& gpu) {
    run_on_device(gpu.size(), advance_member<Root, MemberPointer>{gpu.get(), member});
  };
}

template <class Shape>
void add_pull(const workload<Shape>& work, pace speed) {
  add_fetch(work, "pull/ferry", speed, change_all, [](auto& /*data*/, auto& gpu) { gpu.pull(); });
}

/// A mirror's first `pull` also finds out what the descriptions read.
template <class Shape>
void add_first_pull(const workload<Shape>& work) {
  work.add("first-pull/ferry", pace::slow, [](fixture<Shape>& data) -> trial {
    return [&data] {
      mirror_of<Shape> gpu = upload(data.shape);
      data.spoil(gpu);
      const double time = seconds([&] { gpu.pull(); });
      data.check_pull(gpu);
      return sample{time};
    };
  });
}

/// For a shape that names one plain `member` of its roots.
template <class Shape>
void add_member_calls(const workload<Shape>& work) {
  const auto change = change_member(Shape::member);
  add_send(work, "push-member/ferry", pace::slow, change, [](auto& gpu) { gpu.push(Shape::member); });
  add_fetch(work, "pull-member/ferry", pace::slow, change, [](auto& /*data*/, auto& gpu) { gpu.pull(Shape::member); });
}

/// `download` takes the mirror's own `each`.
template <class Shape>
void add_download(const workload<Shape>& work) {
  add_on_mirror(work, "download/ferry", pace::very_slow, [](auto& data, auto& gpu) {
    data.spoil(gpu);
    std::optional<ferry::snapshot<typename fixture<Shape>::root>> copy;
    const double time = seconds([&] { copy.emplace(ferry::download(gpu)); });
    data.check_download(copy->get(), gpu);
    return time;
  });
}

template <class Shape>
void add_audit(const workload<Shape>& work) {
  work.add("audit/ferry", pace::very_slow, [](fixture<Shape>& data) -> trial {
    return [&shape = data.shape] {
      const auto is_clean = [&](auto... each) { return ferry::audit(shape.roots, each...).empty(); };
      return sample{seconds([&] { require(with_each(shape, is_clean), "the audit has findings"); })};
    };
  });
}

/// Also reports the memory that the mirror held.
template <class Shape>
void add_destruction(const workload<Shape>& work) {
  work.add("destroy/ferry", pace::very_slow, [](fixture<Shape>& data) -> trial {
    return [&data] {
      mirror_of<Shape> gpu = upload(data.shape);
      sample result{.counters = memory_use(gpu.core())};
      result.seconds = seconds([&] { gpu = {}; });
      return result;
    };
  });
}

/// `speed` is for `upload`, `push` and `pull`, which the targets are about.
template <class Shape>
void add_every_call(const workload<Shape>& work, pace speed) {
  add_upload(work, speed);
  add_pull(work, speed);
  add_first_pull(work);
  add_send(work, "push/ferry", speed, change_all, [](auto& gpu) { gpu.push(); });
  if constexpr (requires { Shape::member; }) add_member_calls(work);
  add_fetch(work, "relink/ferry", pace::very_slow, change_all,
            [](auto& /*data*/, auto& gpu) { gpu.pull(ferry::relink); });
  add_download(work);
  add_audit(work);
  add_destruction(work);
}

}  // namespace bench

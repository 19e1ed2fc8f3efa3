#pragma once

#include <cmath>

#include "kernels/cuda/own/card_tensor.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/windows.hpp"

// Pools and resizes, with a thread for each element written. A backward pass gathers from the
// windows that hold its element.

namespace oomlab {

struct Place {
  std::int64_t outer, depth, row, column, channel;
};

// The index arithmetic of one pass.
class WindowPlaces {
 public:
  WindowPlaces(const Windows& windows, bool is_forward) : windows_(windows), inner_(windows.inner) {
    for (int at = 0; at < Windows::rank; ++at) {
      const WindowAxis& axis = windows.axes[at];
      written_[at] = Divisor(is_forward ? axis.outputs : axis.inputs);
      strides_[at] = Divisor(axis.stride);
    }
  }

  OOMLAB_KERNEL_CODE Place place_of(std::int64_t index) const {
    const std::int64_t channel = inner_.split(index);
    const std::int64_t column = written_[2].split(index);
    const std::int64_t row = written_[1].split(index);
    const std::int64_t depth = written_[0].split(index);
    return {index, depth, row, column, channel};
  }

  OOMLAB_KERNEL_CODE const WindowAxis& axis(int at) const { return windows_.axes[at]; }

  // In its plane.
  OOMLAB_KERNEL_CODE std::int64_t position_of(const Place& input) const {
    return (input.depth * axis(1).inputs + input.row) * axis(2).inputs + input.column;
  }

  // Calls visit(index in x, position in its plane, weight) in row-major order.
  template <typename A, typename Visit>
  OOMLAB_KERNEL_CODE void for_each_tap(const Place& output, const Visit& visit) const {
    const Taps<A> depths = axis(0).taps<A>(output.depth);
    const Taps<A> rows = axis(1).taps<A>(output.row);
    const Taps<A> columns = axis(2).taps<A>(output.column);
    const std::int64_t plane = output.outer * windows_.input_plane;
    OOMLAB_KEEP_LOOP
    for (std::int64_t depth = 0; depth < depths.count; ++depth) {
      OOMLAB_KEEP_LOOP
      for (std::int64_t row = 0; row < rows.count; ++row) {
        const std::int64_t start =
            position_of({0, depths.position(depth), rows.position(row), 0, 0});
        OOMLAB_KEEP_LOOP
        for (std::int64_t column = 0; column < columns.count; ++column) {
          const std::int64_t position = start + columns.position(column);
          visit((plane + position) * windows_.inner + output.channel, position,
                depths.weight(depth) * rows.weight(row) * columns.weight(column));
        }
      }
    }
  }

  // Calls visit(place, index in y) for each output that reads the input, and maybe some that don't.
  template <typename Visit>
  OOMLAB_KERNEL_CODE void for_each_reader(const Place& input, const Visit& visit) const {
    const Span depths = readers(0, input.depth);
    const Span rows = readers(1, input.row);
    const Span columns = readers(2, input.column);
    Place at = input;
    OOMLAB_KEEP_LOOP
    for (at.depth = depths.first; at.depth <= depths.last; ++at.depth) {
      OOMLAB_KEEP_LOOP
      for (at.row = rows.first; at.row <= rows.last; ++at.row) {
        const std::int64_t start = at.outer * windows_.output_plane +
                                   (at.depth * axis(1).outputs + at.row) * axis(2).outputs;
        OOMLAB_KEEP_LOOP
        for (at.column = columns.first; at.column <= columns.last; ++at.column) {
          visit(at, (start + at.column) * windows_.inner + at.channel);
        }
      }
    }
  }

 private:
  struct Span {
    std::int64_t first, last;
  };

  OOMLAB_KERNEL_CODE Span readers(int at, std::int64_t input) const {
    using Rule = WindowAxis::Rule;
    const WindowAxis& on = axis(at);
    Span span{};
    if (on.rule == Rule::inside || on.rule == Rule::padded) {
      span.last = input + on.before;
      span.first =
          no_less_than<std::int64_t>(span.last - (on.kernel - 1) * on.dilation + on.stride - 1, 0);
      strides_[at].split(span.first);
      strides_[at].split(span.last);
    } else {
      // Between the element's edges on the output's scale, and half an element more if linear.
      const std::int64_t halves = on.rule == Rule::linear ? 1 : 0;
      span = {no_less_than<std::int64_t>(2 * input - halves, 0) * on.outputs / 2,
              (2 * input + 2 + halves) * on.outputs / 2};
      written_[at].split(span.first);
      written_[at].split(span.last);
      // The nearest is found in float, which may err by this much on a very long axis.
      const std::int64_t slack = on.rule == Rule::nearest ? (on.outputs >> 21) : 0;
      span = {no_less_than<std::int64_t>(span.first - slack, 0),
              span.last + slack + (on.rule == Rule::nearest ? 1 : 0)};
    }
    return {span.first, no_more_than(span.last, on.outputs - 1)};
  }

  Windows windows_;
  Divisor inner_;
  Divisor written_[Windows::rank];
  Divisor strides_[Windows::rank];
};

// Averages and resizes.
template <typename A>
struct BlendJob {
  WindowPlaces places;
  CardTensor<A> x, y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t index) const {
    A sum = 0;
    places.for_each_tap<A>(places.place_of(index),
                           [&](std::int64_t from, std::int64_t /*position*/, A weight) {
                             sum += weight * x.load(thread, from);
                           });
    y.store(thread, index, sum);
  }
};

template <typename A>
struct BlendGradientJob {
  WindowPlaces places;
  CardTensor<A> dy, dx;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t index) const {
    const Place own = places.place_of(index);
    A sum = 0;
    places.for_each_reader(own, [&](const Place& reader, std::int64_t from) {
      const A weight = weight_on(0, reader.depth, own.depth) * weight_on(1, reader.row, own.row) *
                       weight_on(2, reader.column, own.column);
      if (weight != 0) sum += weight * dy.load(thread, from);
    });
    dx.store(thread, index, sum);
  }

  OOMLAB_KERNEL_CODE A weight_on(int axis, std::int64_t output, std::int64_t input) const {
    const Taps<A> taps = places.axis(axis).template taps<A>(output);
    const std::int64_t distance = input - taps.first;
    if (distance < 0 || distance >= taps.count * taps.step) return 0;
    return taps.step == 1 || distance % taps.step == 0 ? taps.weight(distance) : 0;
  }
};

template <typename A>
struct MaximumJob {
  struct Maximum {
    A value;
    std::int64_t position;
  };

  WindowPlaces places;
  CardTensor<A> x, y;
  double* indices;  // null if none are kept

  template <typename Thread>
  OOMLAB_KERNEL_CODE Maximum maximum_at(Thread& thread, const Place& output) const {
    Maximum best{A(-INFINITY), -1};
    places.for_each_tap<A>(output, [&](std::int64_t from, std::int64_t position, A /*weight*/) {
      const A value = x.load(thread, from);
      // Of equal values the first stays, and a NaN always wins.
      if (best.position < 0 || value > best.value || std::isnan(value)) best = {value, position};
    });
    return best;
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t index) const {
    const Maximum best = maximum_at(thread, places.place_of(index));
    y.store(thread, index, best.value);
    if (indices != nullptr) thread.store(indices + index, static_cast<double>(best.position));
  }
};

template <typename A, bool has_indices>
struct MaximumGradientJob {
  MaximumJob<A> forward;  // with the places of dx
  CardTensor<A> dy, dx;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t index) const {
    const Place own = forward.places.place_of(index);
    const std::int64_t position = forward.places.position_of(own);
    A sum = 0;
    forward.places.for_each_reader(own, [&](const Place& reader, std::int64_t from) {
      const bool is_chosen =
          has_indices ? thread.load(forward.indices + from) == static_cast<double>(position)
                      : forward.maximum_at(thread, reader).position == position;
      if (is_chosen) sum += dy.load(thread, from);
    });
    dx.store(thread, index, sum);
  }
};

}  // namespace oomlab

#include "tensor/movement.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "tensor/numbers.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

int64_t count_of(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

template <size_t Width>
void copy_elements(const std::byte* from, std::byte* to, Walk<2> walk) {
  const auto copy_row = [&](Walk<2>::Offsets at, const Walk<2>::Axis& row) {
    if (row.strides == Walk<2>::Offsets{1, 1}) {
      std::memcpy(to + (at[1] * Width), from + (at[0] * Width), row.length * Width);
      return;
    }
    const std::byte* source = from + (at[0] * static_cast<int64_t>(Width));
    std::byte* target = to + (at[1] * Width);
    const int64_t length = row.length, step = row.strides[0] * Width, target_step = row.strides[1] * Width;
    for (int64_t i = 0; i < length; ++i) std::memcpy(target + (i * target_step), source + (i * step), Width);
  };
  const auto row = walk.take_row();
  const auto dense = std::ranges::find_if(walk.axes, [](const auto& axis) { return axis.strides[0] == 1; });
  if (row.strides[0] <= 1 || dense == walk.axes.end()) {
    walk.for_each([&](auto at) { copy_row(at, row); });
    return;
  }
  // A transpose: going in strips keeps the source's cache lines in use.
  constexpr int64_t kStrip = 32;
  const auto column = *dense;
  walk.axes.erase(dense);
  walk.for_each([&](auto at) {
    for (int64_t start = 0; start < row.length; start += kStrip) {
      const Walk<2>::Axis strip{std::min(kStrip, row.length - start), row.strides};
      for (int64_t i = 0; i < column.length; ++i) {
        copy_row({at[0] + (start * row.strides[0]) + i, at[1] + (start * row.strides[1]) + (i * column.strides[1])},
                 strip);
      }
    }
  });
}

void copy_view(const Bytes& from, const StridedView& source, Bytes& to, const StridedView& target, int width) {
  if (count_of(source.dims) == 0) return;
  const std::byte* in = from.view().data() + (source.offset * width);
  std::byte* out = to.fill().data() + (target.offset * width);
  const Walk<2> walk(source.dims, {source.strides, target.strides});
  switch (width) {
    case 1: copy_elements<1>(in, out, walk); break;
    case 2: copy_elements<2>(in, out, walk); break;
    case 4: copy_elements<4>(in, out, walk); break;
    case 8: copy_elements<8>(in, out, walk); break;
    default: copy_elements<16>(in, out, walk);
  }
}

StridedView whole(const Ints& dims) { return {dims, dense_strides(dims)}; }

// Where each of a result's blocks lies in the data, counted in blocks.
struct Blocks {
  Ints positions;
  int64_t length = 1;
};

bool wrap_index(int64_t& index, int64_t length) {
  if (index < -length || index >= length) return false;
  if (index < 0) index += length;
  return true;
}

std::optional<Blocks> element_blocks(const Tensor& data, const Tensor& indices, int64_t axis) {
  auto positions = ints_of(indices);
  if (!positions || indices.rank() != data.rank()) return std::nullopt;
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other != axis && indices.dims()[other] > data.dims()[other]) return std::nullopt;
  }
  Ints strides = dense_strides(data.dims());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  if (!std::ranges::all_of(*positions, [&](int64_t& i) { return wrap_index(i, data.dims()[axis]); }))
    return std::nullopt;
  auto position = positions->begin();
  Walk<1>(indices.dims(), {strides}).for_each([&](auto at) {
    *position = at[0] + (*position * axis_stride);
    ++position;
  });
  return Blocks{std::move(*positions)};
}

std::optional<Blocks> nd_blocks(const Tensor& data, const Tensor& indices) {
  auto numbers = ints_of(indices);
  const int64_t depth = indices.rank() > 0 ? indices.dims().back() : 0;
  if (!numbers || depth < 1 || depth > data.rank()) return std::nullopt;
  Blocks blocks{Ints(numbers->size() / depth), count_of(std::span(data.dims()).subspan(depth))};
  auto index = numbers->begin();
  for (int64_t& position : blocks.positions) {
    for (int64_t axis = 0; axis < depth; ++axis, ++index) {
      if (!wrap_index(*index, data.dims()[axis])) return std::nullopt;
      position = (position * data.dims()[axis]) + *index;
    }
  }
  return blocks;
}

std::optional<Bytes> read_blocks(const Tensor& data, const std::optional<Blocks>& blocks) {
  if (!blocks) return std::nullopt;
  const int64_t size = blocks->length * byte_width(data.type());
  Bytes result(blocks->positions.size() * size);
  // A few rows of an embedding table are read straight from the file.
  const bool is_sparse = data.range() != nullptr && std::ssize(blocks->positions) * (size + 8192) < data.byte_size();
  const Bytes bytes = is_sparse ? Bytes() : data.load();
  for (size_t i = 0; i < blocks->positions.size(); ++i) {
    const auto into = result.fill().subspan(i * size, size);
    if (is_sparse) {
      data.read(blocks->positions[i] * size, into);
    } else {
      std::ranges::copy(bytes.view().subspan(blocks->positions[i] * size, size), into.begin());
    }
  }
  return result;
}

std::optional<Bytes> write_blocks(const Tensor& data, const std::optional<Blocks>& blocks, const Tensor& updates) {
  if (!blocks || updates.count() != std::ssize(blocks->positions) * blocks->length) return std::nullopt;
  const int64_t size = blocks->length * byte_width(data.type());
  Bytes result = Bytes::copy_of(data.load().view());
  if (size == 0) return result;
  const Bytes source = updates.load();
  std::vector<bool> written(result.size() / size);
  for (size_t i = 0; i < blocks->positions.size(); ++i) {
    const int64_t position = blocks->positions[i];
    if (written[position]) return std::nullopt;
    written[position] = true;
    std::ranges::copy(source.view().subspan(i * size, size), result.fill().subspan(position * size).begin());
  }
  return result;
}

}  // namespace

Bytes read_view(const Tensor& data, const StridedView& view) {
  const int width = byte_width(data.type());
  Bytes result(count_of(view.dims) * width);
  copy_view(data.load(), view, result, whole(view.dims), width);
  return result;
}

Bytes expand(const Tensor& data, const Ints& dims) {
  if (data.count() == count_of(dims)) return data.load();
  return read_view(data, {dims, broadcast_strides(data.dims(), dims.size())});
}

Bytes concatenate(std::span<const Tensor> parts, int64_t axis) {
  Ints dims = parts[0].dims();
  dims[axis] = 0;
  for (const Tensor& part : parts) dims[axis] += part.dims()[axis];
  const int width = byte_width(parts[0].type());
  Bytes result(count_of(dims) * width);
  StridedView target = whole(dims);
  for (const Tensor& part : parts) {
    copy_view(part.load(), whole(part.dims()), result, target, width);
    target.offset += part.dims()[axis] * target.strides[axis];
  }
  return result;
}

Bytes pad(const Tensor& data, const Ints& dims, const Ints& begins, const Tensor& fill) {
  const int width = byte_width(data.type());
  const std::array<std::byte, 16> zero{};
  Bytes result(count_of(dims) * width);
  StridedView target = whole(dims);
  copy_view(fill ? fill.load() : Bytes::copy_of(zero), {dims, Ints(dims.size())}, result, target, width);
  target.offset = std::inner_product(begins.begin(), begins.end(), target.strides.begin(), int64_t{0});
  copy_view(data.load(), whole(data.dims()), result, target, width);
  return result;
}

Bytes select(const Tensor& condition, const Tensor& chosen, const Tensor& other, const Ints& dims) {
  const size_t width = byte_width(chosen.type());
  const Bytes flags = expand(condition, dims), yes = expand(chosen, dims);
  Bytes result = Bytes::copy_of(expand(other, dims).view());
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags.view()[i] != std::byte{0}) std::memcpy(&result.fill()[i * width], &yes.view()[i * width], width);
  }
  return result;
}

Bytes triangle(const Tensor& data, int64_t diagonal, bool upper) {
  Bytes result = Bytes::copy_of(data.load().view());
  const int64_t width = byte_width(data.type()), columns = data.dims().back(), rows = data.dims()[data.rank() - 2];
  diagonal = std::clamp(diagonal, -rows - 1, columns + 1);
  for (int64_t line = 0; line * columns < data.count(); ++line) {
    const auto row = result.fill().subspan(line * columns * width, columns * width);
    const int64_t edge = std::clamp<int64_t>((line % rows) + diagonal + (upper ? 0 : 1), 0, columns) * width;
    std::ranges::fill(upper ? row.first(edge) : row.subspan(edge), std::byte{0});
  }
  return result;
}

std::optional<Bytes> gather(const Tensor& data, const Tensor& indices, int64_t axis) {
  auto picks = ints_of(indices);
  const int64_t length = data.dims()[axis];
  if (!picks || !std::ranges::all_of(*picks, [&](int64_t& i) { return wrap_index(i, length); })) return std::nullopt;
  Blocks blocks{{}, count_of(std::span(data.dims()).subspan(axis + 1))};
  const int64_t outer_count = blocks.length == 0 || picks->empty() ? 0 : count_of(std::span(data.dims()).first(axis));
  for (int64_t outer = 0; outer < outer_count; ++outer) {
    for (const int64_t pick : *picks) blocks.positions.push_back((outer * length) + pick);
  }
  return read_blocks(data, blocks);
}

std::optional<Bytes> gather_elements(const Tensor& data, const Tensor& indices, int64_t axis) {
  return read_blocks(data, element_blocks(data, indices, axis));
}

std::optional<Bytes> gather_nd(const Tensor& data, const Tensor& indices) {
  return read_blocks(data, nd_blocks(data, indices));
}

std::optional<Bytes> scatter_elements(const Tensor& data, const Tensor& indices, const Tensor& updates, int64_t axis) {
  return write_blocks(data, element_blocks(data, indices, axis), updates);
}

std::optional<Bytes> scatter_nd(const Tensor& data, const Tensor& indices, const Tensor& updates) {
  return write_blocks(data, nd_blocks(data, indices), updates);
}

}  // namespace onnxtrim

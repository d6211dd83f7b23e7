#include "tensor/movement.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>

#include "base/byte_spans.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

int64_t count_of(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

template <class Visit>
void with_width(int width, const Visit& visit) {
  switch (width) {
    case 1: return visit(std::type_identity<uint8_t>());
    case 2: return visit(std::type_identity<uint16_t>());
    case 4: return visit(std::type_identity<uint32_t>());
    case 8: return visit(std::type_identity<uint64_t>());
    default: return visit(std::type_identity<std::array<uint64_t, 2>>());
  }
}

constexpr int64_t kTile = 16, kBand = 4 * kTile;

// Reads and writes whole cache lines, which rows that lie a power of two apart would otherwise push out.
template <class T>
void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  std::array<T, kTile * kTile> tile, turned;
  for (int64_t i = 0; i < kTile; ++i) std::memcpy(&tile[i * kTile], from + (i * from_stride), kTile * sizeof(T));
  for (int64_t i = 0; i < kTile; ++i) {
    for (int64_t j = 0; j < kTile; ++j) turned[(j * kTile) + i] = tile[(i * kTile) + j];
  }
  for (int64_t j = 0; j < kTile; ++j) std::memcpy(to + (j * to_stride), &turned[j * kTile], kTile * sizeof(T));
}

template <class T>
void copy_elements(const T* from, T* to, Walk<2> walk) {
  const auto row = walk.take_row();
  const auto copy_row = [&](const T* source, T* target, int64_t length) {
    if (row.strides == Walk<2>::Offsets{1, 1}) return static_cast<void>(std::copy_n(source, length, target));
    for (int64_t i = 0; i < length; ++i) target[i * row.strides[1]] = source[i * row.strides[0]];
  };
  const auto dense = std::ranges::find_if(walk.axes, [](const auto& axis) { return axis.strides[0] == 1; });
  if (row.strides[0] <= 1 || row.strides[1] != 1 || dense == walk.axes.end()) {
    return walk.for_each([&](auto at) { copy_row(from + at[0], to + at[1], row.length); });
  }
  const auto column = *dense;
  walk.axes.erase(dense);
  walk.for_each([&](auto at) {
    for (int64_t band = 0; band < row.length; band += kBand) {
      for (int64_t j = 0; j < column.length; j += kTile) {
        for (int64_t i = band; i < std::min(band + kBand, row.length); i += kTile) {
          const T* source = from + at[0] + (i * row.strides[0]) + j;
          T* target = to + at[1] + i + (j * column.strides[1]);
          const int64_t length = std::min(kTile, row.length - i), lines = std::min(kTile, column.length - j);
          if (length == kTile && lines == kTile) {
            transpose_tile(source, row.strides[0], target, column.strides[1]);
          } else {
            for (int64_t k = 0; k < lines; ++k) copy_row(source + k, target + (k * column.strides[1]), length);
          }
        }
      }
    }
  });
}

void copy_view(const Bytes& from, const StridedView& source, Bytes& to, const StridedView& target, int width) {
  if (count_of(source.dims) == 0) return;
  with_width(width, [&]<class T>(std::type_identity<T>) {
    copy_elements(from.view<T>().data() + source.offset, to.fill<T>().data() + target.offset,
                  Walk<2>(source.dims, {source.strides, target.strides}));
  });
}

StridedView whole(const Ints& dims) { return {dims, dense_strides(dims)}; }

// Loads only the stretch of the data that the view spans.
void copy_span(const Tensor& data, StridedView source, Bytes& to, const StridedView& target) {
  int64_t first = source.offset, last = source.offset;
  for (size_t axis = 0; axis < source.dims.size(); ++axis)
    (source.strides[axis] < 0 ? first : last) += (source.dims[axis] - 1) * source.strides[axis];
  source.offset -= first;
  copy_view(load_chunk(data, first, last - first + 1), source, to, target, byte_width(data.type()));
}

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
      copy_bytes(bytes.view().subspan(blocks->positions[i] * size, size), into);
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
    copy_bytes(source.view().subspan(i * size, size), result.fill().subspan(position * size));
  }
  return result;
}

}  // namespace

Bytes read_view(const Tensor& data, const StridedView& view) {
  const int width = byte_width(data.type());
  Bytes result(count_of(view.dims) * width);
  if (result.size() == 0) return result;
  const StridedView target = whole(view.dims);
  const auto outermost = std::ranges::max_element(view.strides, {}, [](int64_t stride) { return std::abs(stride); });
  if (data.in_memory() || !comes_in_chunks(data)) {
    copy_view(data.load(), view, result, target, width);
    return result;
  }
  if (outermost == view.strides.end() || *outermost == 0) {
    copy_span(data, view, result, target);
    return result;
  }
  // Large data passes through in bands, which stay in the cache. Only the result is held whole.
  const size_t axis = outermost - view.strides.begin();
  const int64_t rows = std::max<int64_t>(kChunkElements / std::abs(*outermost) / kBand, 1) * kBand;
  StridedView from = view, to = target;
  for (int64_t row = 0; row < view.dims[axis]; row += rows) {
    from.dims[axis] = to.dims[axis] = std::min(rows, view.dims[axis] - row);
    from.offset = view.offset + (row * view.strides[axis]);
    to.offset = row * target.strides[axis];
    copy_span(data, from, result, to);
  }
  return result;
}

Bytes expand(const Tensor& data, const Ints& dims) {
  if (data.count() == count_of(dims)) return data.load();
  return read_view(data, {dims, broadcast_strides(data.dims(), dims.size())});
}

Bytes expand_chunk(const Tensor& data, const Ints& dims, int64_t first, int64_t count) {
  const int width = byte_width(data.type());
  const Bytes source = data.load();
  Bytes result(count * width);
  Walk<1> walk(dims, {broadcast_strides(data.dims(), dims.size())});
  const auto row = walk.take_row();
  with_width(width, [&]<class T>(std::type_identity<T>) {
    T* out = result.fill<T>().data();
    walk.for_each_stretch(row, first, count, [&](auto at, int64_t length) {
      const T* in = source.view<T>().data() + at[0];
      out = row.strides[0] == 0 ? std::fill_n(out, length, *in) : std::copy_n(in, length, out);
    });
  });
  return result;
}

Ints broadcast_dims(std::span<const Tensor> tensors) {
  Ints dims;
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() > std::ssize(dims)) dims.insert(dims.begin(), tensor.rank() - dims.size(), 1);
    for (int64_t axis = -tensor.rank(); axis < 0; ++axis) {
      if (dims.end()[axis] == 1) dims.end()[axis] = tensor.dims().end()[axis];
    }
  }
  return dims;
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

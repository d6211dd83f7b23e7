#pragma once

#include <string>
#include <string_view>

#include "inspect/cost.h"
#include "ir/type.h"

// How numbers and types are written for people.
namespace onnxtrim {

// "1.5KiB"
std::string format_bytes(double bytes);
// "4.1G"
std::string format_count(double count);
// "1 node", "2 nodes"
std::string counted(int64_t count, std::string_view noun);
// "a, b and c", or "a, b and 7 more" where there are more than `most`. There is at least one item.
std::string listed(std::vector<std::string> items, size_t most = 6);
// "batch=1, seq=256"
std::string format_sizes(const Sizes& sizes);
// "float[batch, 3, ?]"
std::string format_type(const Declaration& declared);
std::string format_type(ElementType element, const Ints& dims);
// "[3, 3]". It is short and printable.
std::string format_attribute(const Attribute& attribute);
// At most `most` bytes of UTF-8, ending in "..." if there were more.
std::string abridged(std::string text, size_t most);

}  // namespace onnxtrim

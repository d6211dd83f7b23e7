#pragma once

// Which magnitudes are at home in float16.
namespace onnxtrim {

constexpr double kLargestHalf = 65504;
// Unseen inputs may give numbers this many times as large as the measured ones.
constexpr double kHeadroom = 8;
constexpr double kLargestOrdinary = kLargestHalf / kHeadroom;
// Below this, float16 loses digits.
constexpr double kSmallestOrdinary = 0x1p-14;

// An unknown peak is NaN, and is neither.
inline bool is_huge(double peak) { return peak > kLargestOrdinary; }
inline bool is_tiny(double peak) { return peak > 0 && peak < kSmallestOrdinary; }

}  // namespace onnxtrim

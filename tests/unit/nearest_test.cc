#include "base/nearest.h"

#include <gtest/gtest.h>

namespace onnxtrim {
namespace {

TEST(Nearest, FindsTheLikelySlip) {
  const std::vector<std::string> names = {"images", "image_shape", "attention_mask", "x", "ids"};
  EXPECT_EQ(nearest("image", names), "images");
  EXPECT_EQ(nearest("isd", names), "ids");
  EXPECT_EQ(nearest("Image-Shape", names), "image_shape");
  EXPECT_EQ(nearest("mask", names), "attention_mask");
  EXPECT_EQ(nearest("X", names), "x");
  for (const char* unlike : {"", "y", "logits"}) EXPECT_EQ(nearest(unlike, names), std::nullopt) << unlike;
  EXPECT_EQ(did_you_mean("imgaes", names), " (did you mean 'images'?)");
  EXPECT_EQ(did_you_mean("logits", names), "");
}

}  // namespace
}  // namespace onnxtrim

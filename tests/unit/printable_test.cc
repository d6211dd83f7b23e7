#include "base/printable.h"

#include <gtest/gtest.h>

namespace onnxtrim {
namespace {

TEST(Printable, KeepsOrdinaryText) { EXPECT_EQ(printable("conv/权重 é 🙂"), "conv/权重 é 🙂"); }

TEST(Printable, EscapesWhatSteersATerminal) {
  EXPECT_EQ(printable("a\n\x1b[2J"), "a\\x0a\\x1b[2J");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
}

TEST(Printable, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff"), "\\xff");
  EXPECT_EQ(printable("\xe6\x9d"), "\\xe6\\x9d");
  EXPECT_EQ(printable("\xc0\xaf"), "\\xc0\\xaf");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

}  // namespace
}  // namespace onnxtrim

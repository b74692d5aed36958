#include "stoker/tools/predict/likeliest.h"

#include <cmath>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/error.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;

auto is_class(std::size_t label, double probability) {
  return ::testing::FieldsAre(label, ::testing::DoubleNear(probability, 1e-6));
}

TEST(LikeliestClasses, HaveTheirShareOfAllTheClasses) {
  const std::vector logits{std::log(1.0F), std::log(5.0F), std::log(4.0F)};
  EXPECT_THAT(likeliest_classes(logits, 2), ElementsAre(is_class(1, 0.5), is_class(2, 0.4)));
}

TEST(LikeliestClasses, ComeByLabelAmongEquals) {
  EXPECT_THAT(likeliest_classes(std::vector{3.0F, 3.0F}, 5),
              ElementsAre(is_class(0, 0.5), is_class(1, 0.5)));
}

TEST(LikeliestClasses, AreFoundAmongLogitsOfAnySize) {
  EXPECT_THAT(likeliest_classes(std::vector{-HUGE_VALF, 0.0F, 1e30F}, 3),
              ElementsAre(is_class(2, 1), is_class(1, 0), is_class(0, 0)));
}

TEST(LikeliestClasses, AreRefusedWhereTheSoftmaxIsUndefined) {
  EXPECT_THROW(likeliest_classes(std::vector{0.0F, NAN}, 1), Error);
  EXPECT_THROW(likeliest_classes(std::vector{0.0F, HUGE_VALF}, 1), Error);
  EXPECT_THROW(likeliest_classes(std::vector{-HUGE_VALF, -HUGE_VALF}, 1), Error);
  EXPECT_THROW(likeliest_classes({}, 1), Error);
}

}  // namespace
}  // namespace stoker::testing

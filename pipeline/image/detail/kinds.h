#pragma once

#include <algorithm>
#include <concepts>
#include <span>

#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

/// The operations that move pixels.
template <class T>
concept Geometric =
    OneOf<T, RandomResizedCrop, DistortedBoxCrop, CenterCrop, CentralFraction, RandomCrop,
          CropOrPad, Pad, Resize, ResizeShortSide, ShrinkToFit, RandomFlip, RandomVerticalFlip,
          Letterbox, PadToMultiple, RandomShortestSize, ScaleJitter, RandomZoomOut, RandomIoUCrop,
          RandomAffine, RandomRotation, RandomPerspective, Mosaic, DropSmallBoxes>;

/// The operations on whole levels.
template <class T>
concept Uint8Operation =
    OneOf<T, ColorJitter, RandAugment, TrivialAugmentWide, RandomPhotometricDistort, GaussianBlur,
          RandomGrayscale, RandomSolarize>;

/// The operations that hold others.
template <class T>
concept Nesting = OneOf<T, RandomApply, RandomChoice>;

/// The operations that draw no random number.
template <class T>
concept Fixed = OneOf<T, CenterCrop, CentralFraction, CropOrPad, Pad, Resize, ShrinkToFit, Clamp,
                      Grayscale, Normalize, Standardize, Letterbox, PadToMultiple>;

inline bool is_fixed(const Operation& operation) {
  return std::visit([]<class Step>(const Step&) { return Fixed<Step>; }, operation);
}

/// Whether `holds` is true of any of the operations, or of any within those.
template <class Test>
bool any_step(std::span<const Operation> operations, const Test& holds) {
  const auto test = [&]<class Step>(const Step& step) -> bool {
    if constexpr (Nesting<Step>) {
      return any_step(step.operations, holds);
    } else {
      return holds(step);
    }
  };
  return std::ranges::any_of(
      operations, [&](const Operation& operation) { return std::visit(test, operation); });
}

template <class... Steps>
bool has_step(std::span<const Operation> operations) {
  return any_step(operations, []<class Step>(const Step&) { return OneOf<Step, Steps...>; });
}

}  // namespace stoker::image::detail

#pragma once

#include <concepts>

#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

/// The operations that move pixels.
template <class T>
concept Geometric =
    OneOf<T, RandomResizedCrop, DistortedBoxCrop, CenterCrop, CentralFraction, RandomCrop,
          CropOrPad, Pad, Resize, ResizeShortSide, ShrinkToFit, RandomFlip>;

/// The operations on whole levels.
template <class T>
concept Uint8Operation = OneOf<T, ColorJitter, RandAugment, TrivialAugmentWide>;

/// The operations that draw no random number.
template <class T>
concept Fixed = OneOf<T, CenterCrop, CentralFraction, CropOrPad, Pad, Resize, ShrinkToFit, Clamp,
                      Grayscale, Normalize, Standardize>;

inline bool is_fixed(const Operation& operation) {
  return std::visit([]<class Step>(const Step&) { return Fixed<Step>; }, operation);
}

}  // namespace stoker::image::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "stoker/pipeline/core/workspace.h"
#include "stoker/pipeline/dataset/idle_list.h"
#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/python/binding/object.h"

namespace stoker::python {

/// A file's path, or an image's number among its decoder's pixels.
using ImageSource = std::variant<std::string, std::size_t>;

/// Needs the GIL.
ImageSource image_source(nb::handle path_or_number);

/// Applies a recipe to the images of one of PyTorch's data sets. It starts no thread, so a forked
/// child may use it, and any number of threads at once.
///
/// It declines an image that it would not read as Pillow does, bad ones included. The data set's
/// own code then makes that sample, or raises what it always has.
class Decoder {
 public:
  /// `pixels` is None, or an array of uint8 with the axes image, row, column and channel.
  Decoder(image::Recipe recipe, int channels, nb::handle pixels);

  const image::Output& output() const noexcept { return output_; }
  std::size_t bytes_for(image::Size size) const noexcept;
  /// The bytes of one of its pixels' images.
  std::size_t stored_bytes() const noexcept;

  /// Calls `room` with the result's size, and fills the bytes that it returns. False if it
  /// declines, or if those are none.
  template <class Room>
  bool decode(const ImageSource& source, std::uint64_t seed, const Room& room) {
    Scratches::Loan scratch(idle_, [this] {
      return Scratch{{recipe_, channels_}, std::make_shared<detail::Workspace>(nullptr, notes_)};
    });
    const std::stop_token never;
    const detail::Workspace::Use use(*(*scratch).workspace, never);
    const std::optional<image::Size> size = plan(*scratch, source, seed);
    return size && write(*scratch, room(*size));
  }

 private:
  struct Scratch {
    image::Preprocessor preprocessor;
    std::shared_ptr<detail::Workspace> workspace;
    std::vector<std::byte> bytes;
  };
  using Scratches = detail::IdleList<Scratch>;

  std::optional<image::Size> plan(Scratch& scratch, const ImageSource& source,
                                  std::uint64_t seed) const;
  static bool write(Scratch& scratch, std::span<std::byte> destination);
  image::Pixels pixels(std::size_t number, std::vector<std::byte>& room) const;

  image::Recipe recipe_;
  int channels_;
  image::Output output_;
  Object owner_;
  const std::byte* pixels_ = nullptr;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
  std::shared_ptr<detail::DecodingNotes> notes_;
  Scratches idle_;
};

void bind_decoder(nb::module_& module);

}  // namespace stoker::python

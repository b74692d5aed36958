// COCO's, VOC's and YOLO's files, beside one small image.

#include <array>
#include <span>
#include <string>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/annotated.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"

namespace stoker::fuzz {

void read_annotations(unsigned mode, std::string_view bytes) {
  constexpr std::array formats{"coco", "voc", "yolo"};
  constexpr std::array endings{".json", ".xml", ".txt"};
  const std::string format = formats.at(mode % 3);
  scratch_file(format + "/a" + endings.at(mode % 3), bytes);
  std::string folder = scratch_file(format + "/a.pgm", "P5 8 6 255 " + std::string(48, 'a'));
  folder.resize(folder.rfind('/'));
  const std::shared_ptr<const Catalog> data = open_data(std::span(&folder, 1), {.format = format});
  image::Targets wanted = image::stored_targets(data->info());
  wanted.mask = wanted.instance_masks = !data->info().annotations.instance_masks.empty();
  const image::Recipe recipe{image::RandomRotation{{-30, 30}}, image::RandomResizedCrop{{4, 4}}};
  OneThread thread;
  Stream<Batch> stream = Dataset(data, {.execution = Execution::compute})
                             .map(image::annotated(recipe, {wanted}))
                             .batch(2)
                             .start(thread.options(""));
  thread.take(std::span(&stream, 1), 4);
}

Inputs annotation_seeds() {
  return {input_of(0, R"({"images": [{"id": 1, "file_name": "a.pgm", "width": 8, "height": 6}],
      "categories": [{"id": 3, "name": "a", "keypoints": ["left", "right"]}], "annotations": [
      {"image_id": 1, "category_id": 3, "bbox": [1, 1, 4, 3], "keypoints": [1, 2, 2, 3, 2, 1],
       "segmentation": [[1, 1, 5, 1.5, 4, 4]]},
      {"image_id": 1, "category_id": 3, "segmentation": {"counts": [7, 3, 38]}},
      {"image_id": 1, "category_id": 3, "iscrowd": 1, "segmentation": {"counts": "73V1"}}]})"),
          input_of(1,
                   "<annotation><object><name>a</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>5</"
                   "xmax><ymax>4</ymax></bndbox></object></annotation>"),
          input_of(2, "0 0.5 0.5 0.25 0.5\n"), input_of(2, "1 0.1 0.1 0.9 0.2 0.5 0.8\n")};
}

}  // namespace stoker::fuzz

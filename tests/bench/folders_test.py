"""The workloads that have a file for each photo: their labels, their files and the `ssd` window."""

import json
import random
import statistics
import tempfile
import unittest
from pathlib import Path

import labels
from peers import ssd_window
from settings import Settings
from workloads import BOXES, MASKS, VIEWS


class Data(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def test_the_palette_is_pascal_vocs(self):
        known = {0: (0, 0, 0), 1: (128, 0, 0), 15: (192, 128, 128), 255: (224, 224, 192)}
        self.assertEqual({index: labels.voc_colour(index) for index in known}, known)

    def test_photos_have_about_seven_boxes_inside_them(self):
        draw = random.Random(0)
        photos = [labels.random_boxes(500, 333, draw) for _ in range(2000)]
        self.assertAlmostEqual(statistics.fmean(map(len, photos)), 7, delta=0.5)
        self.assertEqual(min(map(len, photos)), 1)
        for x, y, width, height in (box for boxes in photos for box in boxes):
            self.assertTrue(0 <= x < x + width <= 500 and 0 <= y < y + height <= 333)

    def test_masks_are_cached_but_are_not_photos(self):
        photo, mask = self.write("masks/images/0007.jpg"), self.write("masks/masks/0007.png")
        self.assertEqual(MASKS.files(self.folder), [photo, mask])
        self.assertEqual(MASKS.photos(self.folder), [photo])
        self.assertEqual(labels.mask_of(photo), mask)

    def test_cocos_boxes_become_corners(self):
        coco = {
            "images": [{"id": 9, "file_name": "a.jpg"}],
            "annotations": [{"image_id": 9, "category_id": 3, "bbox": [1, 2, 10, 20]}],
        }
        self.write("annotations/instances_train.json", json.dumps(coco))
        expected = labels.AnnotatedPhoto(self.folder / "train/a.jpg", [(1, 2, 11, 22)], [3])
        self.assertEqual(labels.read_coco(self.folder), [expected])

    def test_stoker_is_given_the_data_and_the_recipe(self):
        settings = Settings(Path("stoker"), Path("data"), Path(), seconds=1)
        for workload, data, recipe in (
            (MASKS, "masks", "segmentation"),
            (BOXES, "boxes/annotations/instances_train.json", "detection"),
            (VIEWS, "views", "dino"),
        ):
            words = settings.stoker(workload).words
            self.assertIn(f"--data=data/{data}", words)
            self.assertIn(f"--preprocessing_name={recipe}", words)


class SsdWindow(unittest.TestCase):
    def setUp(self):
        random.seed(0)

    def test_half_of_the_canvases_are_larger_and_all_hold_the_photo(self):
        canvases = [ssd_window.zoom_out(500, 375) for _ in range(1000)]
        self.assertAlmostEqual(canvases.count((0, 0, 500, 375)), 500, delta=60)
        for left, top, right, bottom in canvases:
            self.assertTrue(left <= 0 and top <= 0 and right >= 500 and bottom >= 375)
            self.assertLessEqual(right - left, 2000)

    def test_a_crop_holds_the_centre_of_a_box(self):
        for _ in range(200):
            left, top, right, bottom = ssd_window.iou_crop((-100, 0, 500, 375), [(0, 90, 80, 150)])
            self.assertTrue(-100 <= left < 40 < right <= 500 and 0 <= top < 120 < bottom <= 375)

    def test_boxes_are_clipped_scaled_flipped_and_dropped(self):
        outside, cut, thin = (100, 0, 300, 50), (0, 64, 160, 160), (0, 0, 0.25, 50)
        moved = ssd_window.moved_boxes([outside, cut, thin], (-128, 0, 128, 128), flip=True)
        self.assertEqual(moved, {1: (0, 256, 256, 512)})

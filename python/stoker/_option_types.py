"""The types of the input options.

`./run generate` writes this file from the table in pipeline/input/options/table/.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

from stoker._arguments import Auto, Epochs, Path

# A sequence gives each of these several values, which may hold commas.
REPEATABLE = (
    "http_header",
    "features",
)


class ReadingOptions(TypedDict, total=False):
    """How the data is found and read. An option that is None keeps its default."""

    format: str | None
    """`tfrecord`, `webdataset`, `image_folder`, `idx`, `cifar`, `npy`, `arrays` (.npy, never as
    images), `parquet`, `arrow`, `csv`, `jsonl`, `text`, `tokens`, `lc0`, `coco`, `yolo`, `voc`,
    `masks`, or `images` (with no labels). By default what the content shows."""
    layout: Literal["auto", "plain"] | None
    """`auto` looks for splits, wrappers and shards at any depth. `plain` takes a folder as it
    stands: its own files, or else each sub-folder as a class. By default `auto`."""
    labels_file: Path | None
    """Names the classes. `none` uses no such file, and no table of labels. By default the data's
    own labels.txt."""
    image_field: str | None
    """The column, the feature or the file of a tar's sample, that holds the image. By default the
    usual one, or else the only one that could."""
    label_field: str | None
    """The one that holds the label. `json.label` goes inside a file. In a table beside images it
    may be several, with commas. By default the usual one, or else the only one that could."""
    label_separator: str | None
    """What stands between an image's labels in one cell: a sign, `space` or `none`. By default what
    the cells show."""
    csv_delimiter: str | None
    """One character, or `tab`. By default what the rows show."""
    csv_header: bool | None
    """Whether the first row names the columns. Without one they are `column_0`, `column_1` and so
    on. By default the header is looked for."""
    token_dtype: str | None
    """The type of the tokens in a file with no header, such as `uint16` for nanoGPT's."""
    max_record_size: int | str | None
    """A larger record is a bad one. A line of text may have a sixteenth of it. By default `1G`."""
    max_decompressed_size: int | str | None
    """The most that a compressed IDX, CIFAR or .npy file may hold, since it is unpacked whole. By
    default `64G`."""
    max_expansion: int | None
    """How many times its compressed size a stream may give, beyond its first 64M. By default
    `2000`."""
    max_nesting: int | None
    """How deep the brackets in a .npy header may go. By default `32`."""
    http_timeout: float | None
    """A request that gets no byte for this many seconds has failed. By default `30`."""
    http_retries: int | None
    """How many requests in a row may fail and be made again, each from the last byte. By default
    `8`."""
    http_header: str | Sequence[str] | None
    """A header for each request, with its value from an environment variable: `'Authorization:
    Bearer $HF_TOKEN'`, in single quotes. Can be repeated."""
    shard_cache: Path | None
    """Keeps what is fetched from buckets and URLs in this folder, for later epochs and runs."""
    shard_cache_size: int | str | None
    """The most that it may hold. By default `100G`."""


class Options(ReadingOptions, total=False):
    """A loader's options, which are the input flags. One that is None keeps its default."""

    config: Path | None
    """A YAML file of options, which these override."""
    dataset_dir: Path | None
    """The folder of one of TF-Slim's data sets, in place of `--data`."""
    dataset_name: str | None
    """`imagenet`, `flowers`, `cifar10`, `mnist` or `fashion_mnist`. By default `imagenet`."""
    dataset_split_name: str | None
    """`train`, `validation`, `test`, the data's own name for a split, or `all`. `auto` is `train`
    when training, and else a test split with labels, or the validation split. By default `auto`."""
    split: str | None
    """The same as `dataset_split_name`."""
    validation_split: float | None
    """Holds out this share of the data, such as 0.2. Training reads the rest, and evaluation the
    part held out. By default `0`."""
    split_by: Literal["content", "name"] | None
    """What decides the side of a shard's record: the shard's `content` or its `name`. By default
    `content`."""
    labels_offset: int | None
    """Subtracted from every label. By default `0`."""
    num_classes: int | None
    """Labels must be below this. By default the data's number."""
    on_error: Literal["fail", "skip"] | None
    """`fail` stops at a bad record. `skip` counts it, reports it and goes on. By default `fail`."""
    max_errors: int | None
    """With `--on_error=skip`, the run stops beyond this many different bad records. By default
    `100`."""
    max_pixels: int | None
    """An image with more is a bad record. By default `200000000`."""
    num_clones: int | None
    """Copies of the model in this worker, each with its own rows. By default `1`."""
    drop_remainder: bool | None
    """Drops the run's last batch if it is short. By default `false`."""
    is_training: bool | None
    """Augments the images, and sets the defaults of `--shuffle` and `--num_epochs`. By default on,
    except in `eval` and for a test or validation split."""
    seed: int | None
    """Decides the order and the augmentation. By default `0`."""
    shuffle: bool | Literal["global"] | None
    """Takes the records in a new order each epoch. `--shuffle=global` permutes plain TFRecords,
    tars and text fully, with no window. By default on when training."""
    num_epochs: Epochs | None
    """Passes over the data, or `endless`. By default `endless` when training, else 1."""
    interleave: int | None
    """How many files are open and take turns, one record each. With 1 and `--noshuffle`, records
    come as they are stored. By default `16`."""
    common_queue_min: int | None
    """The shuffle window: each record is drawn from this many others. Folders and arrays need none.
    By default a restored state's, or else 10 global batches and at least 1,024."""
    data_weights: float | Sequence[float] | None
    """Mixes the `--data` by these weights, such as `3,1`. When training they repeat, and an epoch
    is as many records as they have together."""
    class_weights: str | Sequence[float] | None
    """When training, draws records with replacement, so that each class comes equally often
    (`balanced`), or in proportion to a list such as `1,1,2`."""
    num_repeats: int | None
    """Repeated augmentation: when training, each record that is drawn comes this many times in a
    row. An epoch keeps its length. By default `1`."""
    worker_replicas: int | None
    """Worker processes. A global batch is `batch_size` x `num_clones` x `worker_replicas`. By
    default `1`."""
    task: int | None
    """This worker's number, from 0. `bench` and `dump` take that worker's share. By default `0`."""
    shard: Literal["records", "files"] | None
    """`records` gives each worker its rows of one global order. `files` deals out whole files, so
    that workers need not all read compressed or small records. By default `records`."""
    features: str | Sequence[str] | None
    """The fields to take from each record, in place of labelled images:
    `'age:int64=0,tokens:int32[?] pad -100,jpg:image'`. The types are `bool`, the integers, the
    floats, `string`, `bytes`, `image`, `mask`, `boxes` and `keypoints`. `bytes` alone gives whole
    records."""
    bucket_boundaries: Sequence[int] | None
    """Makes each global batch of about one length: `16,64` is below 16, below 64, and the rest."""
    bucket_by: str | None
    """The field that has that length. By default the first that varies."""
    sequence_length: int | None
    """Packs tokens into rows of this many, with the fields `input_ids`, `labels`, `position_ids`
    and `segment_ids`. By default no packing."""
    packing: Literal["concat", "first_fit"] | None
    """`concat` joins the documents and cuts them wherever a row is full. `first_fit` keeps each
    whole that fits a row, and pads. By default `concat`."""
    eos_token: int | Literal["none"] | None
    """Added to each document that does not end with it. In a file with no index it separates the
    documents. By default the tokenizer's, if it has one."""
    pad_token: int | None
    """Fills `input_ids` where a row is not full. By default `0`."""
    shift_labels: bool | None
    """Makes each label the next token. Otherwise it is the token itself, as transformers takes it.
    By default `false`."""
    text_field: str | None
    """The column with the text or the ids. By default the usual one, or else the only one that
    could."""
    prompt_field: str | None
    """A column that goes before it, and has no loss. By default `prompt`, beside a `completion`."""
    mask_prompts: bool | None
    """Gives the label -100 to prompts, and to what a column such as `labels` or `completion_mask`
    leaves out. By default `true`."""
    weigh_by: Literal["tokens", "documents"] | None
    """What `--data_weights` are shares of. By default `tokens`."""
    preprocessing_name: str | None
    """The recipe: `imagenet`, `inception`, `vgg`, `cifarnet`, `lenet`, `segmentation`, `detection`,
    `clip`, `simclr`, `dino`, or `none`, which only decodes. By default the model's, or else
    `detection` for boxes, `segmentation` for masks, `lenet` for raw grey pixels and `imagenet` for
    the rest."""
    image_size: int | None
    """The side of the square image. By default the recipe's."""
    train_image_size: int | None
    """The same as `image_size`."""
    eval_image_size: int | None
    """The same as `image_size`."""
    channels: Literal[1, 3] | None
    """1 turns each picture grey before the recipe, and 3 gives it colour channels. By default 1 for
    raw grey pixels under a recipe that keeps grey, else 3."""
    use_grayscale: bool | None
    """Leaves one channel, after the augmentation. By default `false`."""
    interpolation: Literal["bilinear", "bicubic"] | None
    """Resizes with torchvision's `bilinear` or `bicubic` filter. By default the recipe's."""
    resize: Literal["stretch", "shrink", "none"] | None
    """How `lenet` and `cifarnet` bring a picture to `--image_size` before they crop: `stretch`,
    `shrink` (only a larger one, keeping its shape) or `none`. By default `stretch` for those two
    with `--data`, else the recipe's."""
    crop_pct: float | None
    """The share of the shorter side that evaluation's central crop takes, as in timm. By default
    the recipe's."""
    mean: float | Sequence[float] | None
    """Subtracted from pixels of 0 to 1: one number, or one for each channel. By default the
    recipe's."""
    std: float | Sequence[float] | None
    """What the pixels are divided by, after `--mean` is subtracted. By default the recipe's."""
    output_dtype: Literal["float32", "float16", "bfloat16", "uint8"] | None
    """`float32`, `float16`, `bfloat16`, or `uint8`, which leaves normalising to the device. By
    default the recipe's."""
    channels_last: bool | None
    """NHWC in place of NCHW. By default `false`."""
    exif_orientation: bool | None
    """Turns each image as its EXIF tag says, as a viewer does. `eval` and `predict` do so if the
    training did."""
    dct_scaling: bool | None
    """Decodes a large JPEG at 1/2, 1/4 or 1/8 of its size where the crop still fills the output.
    Faster, and changes pixels slightly. By default `false`."""
    fast_idct: bool | None
    """Decodes JPEGs with libjpeg's less accurate DCT, for the pixels that TensorFlow gives. It is
    slower than the default. By default `false`."""
    entry_points: bool | None
    """Remembers where each JPEG can be entered, in about 2K, so that later epochs decode only their
    crop. The pixels are the same. By default `true`."""
    targets: str | None
    """What comes with each image: any of `mask`, `boxes`, `crowd`, `keypoints`, `instance_masks`
    and `caption`, or `none`. `mask=seg.png` or `classes=json.ids` also names the stored field. By
    default what the recipe is for, or else what the data has."""
    box_format: str | None
    """How a table or a tar stores its boxes: `xyxy`, `xywh`, `cxcywh` or `yxyx`, with `rel_` before
    it for shares of the image. By default what the first boxes show."""
    mask_values: str | None
    """How masks store their classes: `indices`, `binary`, or each class's level or colour, as in
    `0,127,255` or `'#000000,#ff0000'`. By default what the first masks show."""
    flip_joints: Sequence[int] | None
    """For each joint, the one that it becomes in a mirror: `0,2,1`. By default what the joints'
    names or YOLO's `flip_idx` say."""
    mosaic: float | None
    """Trains by YOLO's recipe, with this share of the samples made of four images. By default
    `0`."""
    background: str | None
    """Blends transparent pixels on this colour: `white`, `black` or `#rrggbb`. By default none, and
    the alpha channel is dropped."""
    bits_in_use: int | None
    """How many bits the 16-bit pictures use, such as 12. By default all."""
    flip: bool | None
    """Mirrors half of the images. Pass `--noflip` where left and right matter. By default on in all
    recipes but `lenet` and `none`."""
    auto_augment: Literal["rand_augment", "trivial_augment", "none"] | None
    """`rand_augment` or `trivial_augment`, as in torchvision. By default `none`."""
    ra_num_ops: int | None
    """How many operations `rand_augment` applies. By default `2`."""
    ra_magnitude: int | None
    """How strong the operations of `rand_augment` are, from 0 to 30. By default `9`."""
    color_jitter: float | None
    """Multiplies brightness, contrast and saturation by 1 - X to 1 + X, such as 0.4. By default
    `0`."""
    random_erasing: float | None
    """The share of images that have a rectangle erased. By default `0`."""
    mixup_alpha: float | None
    """Blends each image with its neighbour in the clone's batch, by a weight from Beta(X, X). 0.2
    is usual, and 0 is off. By default `0`."""
    cutmix_alpha: float | None
    """Pastes in a box from that neighbour instead. 1 is usual, and 0 is off. With `--mixup_alpha`
    too, each batch gets one of the two. By default `0`."""
    cache: Path | None
    """Keeps the decoded images, and augments them afresh in each epoch: in `memory`, within
    `--memory_budget`, or in a folder that runs and workers can share. Its cap on their size changes
    the batches, and what it holds never does. By default `none`."""
    cache_image_size: int | None
    """Shrinks a cached image whose shorter side is above this. By default what the recipe can use:
    256 for 224, and no cap if it does not resize."""
    down_sample: int | None
    """Keeps one record in this many, drawn afresh each epoch. By default 32 when training, else
    1."""
    diff_focus_min: float | None
    """When training, the share that is kept of the records that the network got right. By default
    `1`."""
    diff_focus_slope: float | None
    """How fast that share rises with the network's error. By default `0`."""
    diff_focus_q_weight: float | None
    """The weight of the value's error, against the policy's. By default `6`."""
    diff_focus_pol_scale: float | None
    """The error is divided by this plus that weight. By default `3.5`."""
    num_chunks: int | None
    """Reads only this many of the newest. By default all."""
    sort_type: Literal["mtime", "number", "name"] | None
    """What makes a chunk new: its `mtime`, the `number` in its name, or its `name`. By default
    `mtime`."""
    watch: bool | None
    """Takes in new chunks at the end of each epoch, once they are complete. By default `false`."""
    input_format: int | None
    """A record in another input format, such as 1 or 5, is a bad one. By default any."""
    num_readers: Auto | None
    """How many reads run at once. `auto` is one for each core, or 16 to 256 while reads are seen to
    wait. By default `auto`."""
    num_preprocessing_threads: Auto | None
    """How many images are decoded at once. `auto` is one for each core, and there are never more.
    By default `auto`."""
    common_queue_capacity: int | None
    """The shuffle window and the records read ahead of it. It must be above `--common_queue_min`.
    By default twice that minimum."""
    prefetch_capacity: Auto | None
    """Batches kept ready for each clone. `auto` starts at 2, and grows to 16 where bursts need it.
    By default `2`."""
    memory_budget: int | str | None
    """For the window, the queues, decoding and `--cache=memory`, such as `512M` or `4G`. `auto` is
    a quarter of the memory available. By default `auto`."""
    index_dir: Path | None
    """Where workers and global shuffles share the indexes of shards, or `none`. By default
    `~/.cache/stoker/indexes`."""

#include <chrono>

#include <fmt/format.h>

#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::option_groups {
namespace {

using namespace option_types;

OptionType timeout_type() {
  return {.placeholder = "X",
          .python = "float",
          .parse =
              [](InputOptions& options, std::string_view given) {
                double seconds = 0;
                parse_value(given, seconds);
                if (seconds <= 0) throw ConfigError("it must be above 0");
                options.remote.timeout = std::chrono::duration<double>(seconds);
              },
          .print =
              [](const InputOptions& options) {
                return fmt::to_string(options.remote.timeout.count());
              }};
}

// Each use of the flag adds to one specification.
OptionType features_type() {
  OptionType type = text("SPEC", &InputOptions::features);
  type.python = "str | Sequence[str]";
  type.parse = [](InputOptions& options, std::string_view given) {
    options.features.append(options.features.empty() ? "" : ",").append(given);
  };
  type.is_repeatable = true;
  return type;
}

}  // namespace

OptionGroup data() {
  return {
      .topic = Topic::data,
      .heading = "Data",
      .options = {
          {.name = "data",
           .type = texts("PATTERN", &InputOptions::data),
           .help = "A file, a folder, a glob, `name@N`, a URL, `s3://…` or `pipe:COMMAND`, perhaps "
                   "with a "
                   "`{000..127}` range. Can be repeated. The format and the compression are "
                   "detected from the content.",
           .details = R"md(
A path that exists is always taken as it is. Paths of Windows are translated, and a file that is
named twice counts once. Otherwise:

- A glob gives its matches, sorted by their bytes.
- `train@8` gives `train-00000-of-00008` to `train-00007-of-00008`. An extension may follow it.
- A range, such as `shard-{000..127}` or `{a,b}.gz`, gives every member, each of which must exist.
- A folder gives its data files at any depth, or else its class folders of images, or else its text.

The files of one data set may differ in their compression, but not in their format.

**What is passed over.** `stoker inspect` counts all of these. The last kind is also named after
every command's first line, and in Python by the logger `stoker`.

- Hidden files and those of operating systems, such as `.DS_Store`, `Thumbs.db`, `__MACOSX`,
  `@eaDir`, `$RECYCLE.BIN` and `lost+found`, and the folder of a training run.
- Notes and side files, compressed or not: `README`, `LICENSE`, `*.txt`, `*.json`, `*.csv`, `*.idx`
  and `*.index`. Text, JSON Lines and CSV count as data where there is nothing else.
- Anything else that is no part of the data, such as a folder beside the splits, an archive beside
  the classes, or a picture beside the shards.

**What is refused.** A link that leads nowhere is an error that names its target, or a bad record if
it has an image's name or lies among shards. A missing or empty shard in a series such as
`train-00002-of-00008` is an error, unless the pattern could not have matched it, as with
`train-0000[0-1]-*`. So are two series with one name and different counts.

**Buckets.** `s3://bucket/key`, `gs://bucket/key` and `hdfs://host:port/path` go through Apache
Arrow's file systems. They have folders, wildcards and ranges for every format. Write a key as it
stands, with no `%` escapes. No credential reaches a file or a message, and a name that holds one is
refused. A public bucket needs no keys if you name it by an `https://` URL.

- S3 finds credentials as AWS's tools do: in `AWS_ACCESS_KEY_ID` and its like, a profile, or the
  machine's role. `AWS_ENDPOINT_URL` names another server than Amazon's.
- Google Cloud Storage uses the application default credentials.
- HDFS uses Hadoop's configuration, with its `libhdfs` and Java.

**URLs.** `http://` and `https://` take ranges and `name@N`, but no wildcards or folders, and no
`labels.txt` is found beside them. Write `%40` for an `@` that is part of a name. At the start,
Stoker asks for the first 1K of each URL, 32 at a time, to learn its size and whether the server
supports ranges. It sends only GET, so signed URLs work. Reading a file straight through then takes
one request. Reading single records takes one request each, on connections that stay open.

A URL's user, password and query are sent, but are left out of messages and saved states. You can
therefore resume with URLs that were signed anew. URLs that differ only in those parts are shown as
`name`, `name#2` and so on.

libcurl 7.68 or later is loaded at the first URL: the one that Stoker was built with, or else the
system's. It trusts the certificates in `CURL_CA_BUNDLE`, or else `SSL_CERT_FILE`, and in
`SSL_CERT_DIR`. It honours `http_proxy`, `https_proxy` and `no_proxy`.

**Commands.** `pipe:COMMAND` runs in `/bin/bash`, or else in a `/bin/sh` that has `pipefail`. Each
member of a range is one command and one file. Braces are left to the shell if they follow `$` or a
backslash, or hold a space, a quote or a `$`.

- A command that exits with a status other than 0, or is killed, stops the run. The message has the
  status and the end of its standard error, which is otherwise hidden. That holds for each part of
  `a | b`, so if `b` stops reading on purpose, write `pipe:set +o pipefail; a | head -n 1000`.
- Its text is kept secret. Messages, checkpoints, event files, reports and origins show only the
  program's name and a hash, as in `pipe:curl#3f2a9c0d51e7[17]`, where 17 counts the commands
  from 0. In its error output, its own words and the values of the variables that it names become
  `***`. Only `tune --save_config` writes the text, since that file must run it.
- Another text counts as other data. If a token may change, leave it to the shell, as `$TOKEN`
  within single quotes.
- It runs once for each epoch, and the first few commands also run at the start, to show what they
  hold. Each has a process group of its own, which Stoker ends with SIGKILL when it needs no more.
  If Stoker itself is killed, a command ends at its next write.
- It has no standard input, no time-out and no retries, and cannot ask for a password on the
  terminal. Stoker waits while it is silent, and can be cancelled. Its memory is outside the budget.
- Only text that you give as a pattern is run, and a configuration file counts as yours. A file in a
  folder, a glob's match, an archive's member and any path that exists are plain data, whatever
  their names.

**How a saved state recognises its data.** A state holds the files' sizes, their names from the last
`/` that all have in common, and hashes of samples of their bytes. Data may therefore be moved,
copied or touched, also between folders, servers and buckets. A file that was shuffled or rewritten
at the same size is other data.

- Local data of up to 256K is hashed whole. Of more, Stoker takes 3 to 16 pieces from across each
  file: 256K in all, and at least 12K of each file. Of more than 4,096 files it samples that many,
  at even steps. A change that lies wholly between the samples is not seen, except in gzip, which
  ends with a checksum.
- Image files are not sampled, since each is one record and keeps its place.
- Buckets and URLs are known by their first 1K, and by their size if the server tells it.
- Commands are known by their text, and by the first 1K that the first one prints.
)md",
           .see = "data.md#naming-the-data"},
          {.name = "dataset_dir",
           .type = path("DIR", &InputOptions::dataset_dir),
           .help = "The folder of one of TF-Slim's data sets, in place of `--data`.",
           .see = "data.md#naming-the-data"},
          {.name = "dataset_name",
           .type = text("TEXT", &InputOptions::dataset_name),
           .help = "`imagenet`, `flowers`, `cifar10`, `mnist` or `fashion_mnist`.",
           .details = R"md(
Together with `--dataset_dir` and `--split`, it finds the files that TF-Slim's converters write:

| Name | Files |
|---|---|
| `imagenet` | `<split>-*` |
| `flowers` | `flowers_<split>_*.tfrecord` |
| `cifar10` | `cifar10_<split>.tfrecord`, or the binary version |
| `mnist`, `fashion_mnist` | `<name>_<split>.tfrecord`, or the IDX files, decoded as grey |
| Any other | `<name>_<split>`, followed by `.`, `_` or `-` and anything |
)md",
           .needs = {"has no use without a dataset_dir",
                     [](const InputOptions& options) { return !options.dataset_dir.empty(); }}},
          {.name = "dataset_split_name",
           .aliases = {"split"},
           .type = text("TEXT", &InputOptions::dataset_split_name),
           .help = "`train`, `validation`, `test`, the data's own name for a split, or `all`. "
                   "`auto` is `train` when training, and else a test split with labels, or the "
                   "validation split.",
           .details = R"md(
Stoker knows a split by these words, in any letter case:

- Training: `train`, `training` and `trainval`, as in `Training/`, `seg_train/seg_train/`,
  `train_images/`, `train-00000-of-00008` and `x_train.npy`. CIFAR's `data_batch_1.bin` counts too.
- Validation: `val`, `valid`, `validation` and `dev`, as in `val2017/`.
- Test: `test`, `testing`, `eval`, `evaluation` and `holdout`, as in `test_set/`. MNIST's
  `t10k-images-idx3-ubyte` counts too.

Splits are folders at the top, within wrapping folders, or within each class (`cat/train/`). Failing
that, they are in the files' names. A folder whose name has other words is a split only beside its
like: `cars_train` beside `cars_test` is a split, but `bullet train` beside `goldfish` is a class.
So is a `train` full of images beside `car` and `plane`. For Lc0's chunks only folders count, and
none with a number in its name.

- `auto` reads the training split while `--is_training` is on, or with `--validation_split`.
  Otherwise it reads a test split that has labels, or else the validation split. `--validation_data`
  prefers the validation split, and `inspect` reads all. Data with only one split gives that one.
- `train`, `val` or `test`, in any of the spellings above, reads that split. `test` takes the
  validation split if there is no test split. Data with no splits counts as `train`.
- `all` reads every split that has labels.
- Any other name reads the sub-folder of that name, or the files with that word in their names. A
  name that the data does not have is refused.

The choice is made within each `--data`, so `--data=d/train --data=d/val` reads both.

Naming a test or validation split, its folder or its files turns `--is_training` off by default,
except in `stoker train`. Such a split gets the labels of the training split beside it, and a class
which that one lacks is refused. A split whose images are in no class folder and in no table has no
labels, so only `stoker predict` takes it. A test split whose records have no label, or only -1, is
passed over for the validation split.
)md",
           .see = "data.md#splits"},
          {.name = "validation_split",
           .type = number(&InputOptions::validation_split),
           .help = "Holds out this share of the data, such as 0.2. Training reads the rest, and "
                   "evaluation the part held out.",
           .details = R"md(
The split depends on no seed, so every run and command holds out the same records. Image files are
divided by their names, and stay on their side when the folder is copied or moved. Each class gives
its share, but never its last image. For shards and arrays, see `--split_by`.

A run of `stoker train` stores its split, with hashes by which it recognises its files:

- `eval` on the run's own data, or on a copy or a part of it, scores only what the run held out.
  `--validation_split=0` scores everything, and a larger share than the run's is refused.
- A resume or a saved position with another `--validation_split` or `--split_by` is refused. So is a
  resume that would read a test or validation split on which the run has not trained.
- Both `eval` and a resume refuse shards that were replaced or cut anew, since records may have
  changed sides.
)md",
           .see = "training.md#held-out-data"},
          {.name = "split_by",
           .type = word({"content", "name"}, &InputOptions::split_by),
           .help = "What decides the side of a shard's record: the shard's `content` or its "
                   "`name`.",
           .details = R"md(
With `content`, a record's side follows from its place in its file and from that file's first
kilobyte. It stays the same when files are compressed, renamed, added, removed or appended to. With
`name`, the file's name takes the place of that kilobyte, so the files must keep their names.
)md",
           .by_default = "`content`",
           .needs = {"has no use without a validation_split",
                     [](const InputOptions& options) { return options.validation_split != 0; }},
           .see = "training.md#held-out-data"},
          {.name = "labels_offset",
           .type = number(&InputOptions::labels_offset),
           .help = "Subtracted from every label.",
           .details = R"md(
Each label keeps its name. If the lines of `labels.txt` have no numbers, the first one names the
label 0 where it is `background` or the like. Otherwise Stoker looks through the records for a label
beyond the list. If it finds one, the list begins at the offset.
)md",
           .applies_to = {Trait::labels}},
          {.name = "num_classes",
           .type = number(&InputOptions::num_classes),
           .help = "Labels must be below this.",
           .details = R"md(
Where neither folders nor a `labels.txt` give the number, `stoker train` finds the largest label in
a pass over the data. It takes a label of 100,000 or more for damage, unless you give this option. A
label out of range is a bad record.
)md",
           .by_default = "the data's number",
           .applies_to = {Trait::labels}},
          {.name = "on_error",
           .type = choice({"fail", "skip"}, &InputOptions::on_error),
           .help = "`fail` stops at a bad record. `skip` counts it, reports it and goes on.",
           .details = R"md(
An error names the file, the record (counted from 0) and its offset in uncompressed bytes. `skip`
reports the first 20 bad records, and `stoker inspect` lists them all. How much `skip` loses depends
on the damage:

- A wrong payload CRC, a missing feature, a label out of range or a broken image drops that record.
- After a corrupt header in a TFRecord file or a tar, reading goes on at the next sound header.
  Later record numbers in that file can be off. A tar's sample that borders on damage is delivered
  only if it has all the files that the data's first sample has, where one kind of image stands for
  another.
- A damaged page of Parquet loses the rest of its row group.
- A file or stream that is cut short, is corrupt, has shrunk or cannot be opened loses its rest,
  which counts as one error. A gzip stream with no trailer and a tar with no end marker count as cut
  short.
- An array with a corrupt header or stream, or data with no record at all, stops the run all the
  same. So does a failure of the storage, the network or a command.

Some damage cannot be seen. Plain text that is cut anywhere is a valid file, and so is a plain
TFRecord or CIFAR file that is cut exactly between two records. Only TFRecords, compressed files and
some Parquet files have checksums over their content, and Stoker checks them all.

A single worker closes the gap that a skipped record leaves, so its batches stay full. Among several
workers, that worker's batch is short instead.
)md",
           .see = "data.md#bad-records"},
          {.name = "max_errors",
           .type = number(&InputOptions::max_errors),
           .help = "With `--on_error=skip`, the run stops beyond this many different bad records.",
           .details = R"md(
A record that is met again in a later epoch counts only once.
)md",
           .needs = {"has no use without on_error=skip",
                     [](const InputOptions& options) { return options.on_error == OnError::skip; }},
           .neutral = "0",
           .changes_batches = false}}};
}

OptionGroup layout() {
  constexpr auto tables = &InputOptions::tables;
  return {
      .topic = Topic::layout,
      .heading = "Format and layout",
      .options = {
          {.name = "format",
           .type = text("WORD", &InputOptions::format),
           .help = "`tfrecord`, `webdataset`, `image_folder`, `idx`, `cifar`, `npy`, `arrays` "
                   "(.npy, never as images), `parquet`, `arrow`, `csv`, `jsonl`, `text`, `tokens`, "
                   "`lc0`, `coco`, `yolo`, `voc`, `masks`, or `images` (with no labels).",
           .details = R"md(
**`image_folder`.** Each sub-folder is a class, with its images at any depth. Stoker looks through a
wrapper, which is a folder with just one sub-folder of images. When a glob names the images
themselves, each one's class is the folder that it is in. A file is an image by its extension, in
either case, or else by its first bytes. Labels follow the order of the names' bytes. An empty
folder keeps its label, while one that holds only other files is no class. `stoker train` refuses a
single class.

**`tfrecord`.** The files are known by their content, so they may have no ending, or one such as
Kaggle's `.tfrec`. Both CRCs of every record are checked. A record is a tf.Example, a
tf.SequenceExample or any bytes, which come as the field `bytes`. Examples other than labelled
images need `--features`. A labelled image has these features, or others that `--image_field` finds:

- `image/encoded` holds an image file or raw pixels, and `image/class/label` holds one int64.
- `image/format` is `raw` for raw pixels. Other values are ignored, since the content decides.
- `image/height` and `image/width` give the size of raw pixels, from which the channels follow.
  Without them the image must be square.

**`webdataset`.** Tars may be in the V7, ustar, star, GNU or pax dialect. Neighbouring files with
one key form a sample, so make an archive with `tar --sort=name`. The key ends at the first dot of a
file's own name: `v1.2/a.seg.png` is the file `seg.png` of the sample `v1.2/a`.

A labelled image has a `cls` file with its label in digits, and a `jpg`, `jpeg`, `png`, `webp`,
`bmp`, `gif`, `tif`, `tiff`, `ppm`, `pgm`, `pbm` or `pnm`. If the first four samples have no label,
each of their files becomes a field of bytes, and the key becomes the field `__key__`. A sample that
lacks one of these files is a bad record. If those samples have one image each, it may have any
ending, and its field is named after the first. `--features` chooses other fields, and names a file
in any letter case.

Links, names with no dot, hidden files, `__MACOSX` and a README are passed over. To keep linked
files, use `tar --dereference --hard-dereference`. Sparse files are refused.

**`idx` and `cifar`.** IDX files come in pairs, such as `train-images-idx3-ubyte` and
`train-labels-idx1-ubyte`, and either finds the other by its name. CIFAR must be the unpacked binary
version: `data_batch_1.bin` and `test_batch.bin` of CIFAR-10, or `train.bin` and `test.bin` of
CIFAR-100, whose fine labels are used. The class names come from the text files beside them. Data
that fits in half of the memory budget, and in 1G, is kept in memory. Larger data is read as it is
needed, after a compressed file has been unpacked into the temporary folder.

**`npy` and `arrays`.** Each row of the first axis is a record, and all the files must agree in the
other axes. A plain array gives the field `array`, and a structured one gives its own fields. A file
takes the field `label` from the neighbour whose name differs in one word. The pairs are `x` or `X`
with `y`, `X` with `Y`, `image` with `label`, and `images` or `data` with `labels`. Labels are held
in memory, up to 1G. An array in Fortran order must fit in half of the memory budget.

A pair is read as labelled images if it has these forms, unless you pass `--format=arrays`:

- The shape is `[N, H, W]`, `[N, H, W, C]` or `[N, C, H, W]`, with 1, 3 or 4 channels. The images
  are at least 8 x 8, unless they are uint8 with the channels last.
- The pixels are uint8, other numbers from 0 to 255, or floats from 0 to 1 or from -1 to 1. They are
  rounded to 256 levels.
- The labels are whole numbers of any type, or one-hot rows.

The range comes from a sample of 1M, and a later value outside it is a bad record. Numbers that stay
below 32 are not taken for 0 to 255. With no axis of channels, or from -1 to 1, the values must
already lie on 256 even steps. That keeps measurements and standardised images from being mistaken
for pixels. Other arrays keep their values, in either byte order:

| Stored | Becomes |
|---|---|
| bool, uint8 | uint8 |
| int8, int16, uint16, int32 | int32 |
| uint32, int64, uint64 | int64. A value that does not fit is a bad record. |
| float16, float32, float64 | The same |
| Strings | uint8: UTF-8, padded with zeros along one more axis |
| Objects, complex numbers, dates | An error |

**`text`.** Each line is a record, even an empty one, without its line end or a byte order mark. A
line that is not UTF-8 is a bad record. A file in UTF-16, or whose lines end in a carriage return
alone, is refused. Only `.txt` and `.text` files are detected, since a failed download is text too.
Other files, and commands, need `--format=text`, which also gives the lines of CSV and JSON Lines.

**Tables.** `parquet` has any of Parquet's codecs. `arrow` is Arrow IPC, as a stream or as a file
(Feather 2). `csv` is `.csv` or `.tsv`. `jsonl` is `.jsonl`, `.ndjson`, or `.json` with an object on
each line. simdjson reads the last, and Apache Arrow reads the others. Arrow is in the module
`libstoker_arrow.so`, which is loaded at the first such file and starts no threads. The wheel's copy
has names of its own, so it works beside any version of pyarrow, or none.

A batch has every column, with images first. A table with an image and a label gives `image` and
`label`.

| Stored | Becomes |
|---|---|
| Numbers and booleans | The same type |
| Decimals | float64 |
| A date or a time | The whole number that is stored |
| Strings, bytes | `string`, `bytes` |
| A list | One more axis, which is padded |
| A struct or a JSON object | A field for each member, such as `meta.score` |
| A map | Two lists, such as `tags.key` and `tags.value` |
| A null, or a missing key | The default from `--features`, or else a bad record |

Parquet and Arrow have the columns of the first file, and a later file whose times have another unit
is refused. CSV takes its types from its first 4M, and JSON Lines from its first 1,000 lines. A
later value that does not fit, such as `2.5` or `007` among whole numbers, is a bad record.

Tables are shuffled through the window, as shards are. A row cannot be read apart from its page, so
`--shuffle=global` and sampling first unpack the chosen columns of Parquet, Arrow and CSV into the
temporary folder. A resumed run starts at the row group that it needs. A worker skips the groups in
which it has no row, which in a shuffle saves reading only if there are about as many workers as a
group has rows. With fewer, use `--shard=files`.

Row groups are read a page at a time, and the pages count in the memory budget. Some writers make a
single page of 50 MB from a group of images. Where the open files' pages would take over a quarter
of the budget, the groups are unpacked in turn, and their rows wait in the temporary folder.

**Hugging Face's data sets.** `Image` columns are images, and `ClassLabel` gives the class names.
Labels that are strings are numbered in the order of their bytes, by the training split. Where a row
of a local table only names its image, that file is read.

- A clone of a repository, or what `hf download` wrote, has the splits that its README declares, or
  else those in the files' names. Several configurations with no default are refused, with the
  command for each.
- A `datasets--org--name` folder of the hub's cache gives its current snapshot.
- What `save_to_disk` wrote, or a data set's folder in the cache of `datasets`, gives the splits
  that it lists, without what an earlier save or `map` has left.
)md",
           .by_default = "what the content shows",
           .see = "data.md#formats"},
          {.name = "layout",
           .type = choice({"auto", "plain"}, &InputOptions::plain_layout),
           .help = "`auto` looks for splits, wrappers and shards at any depth. `plain` takes a "
                   "folder as it stands: its own files, or else each sub-folder as a class.",
           .details = R"md(
`auto` refuses data that can be read in two ways, and prints your command once for each reading:

```text
stoker: pets/test has the name of a split, and lies beside pets/cat, which has not.
  For all but test:
    stoker train --data=pets --split=train
  For each folder as a class:
    stoker train --data=pets --layout=plain
```

It does the same for several formats in one folder, for a copy of the classes among the classes, for
`images/` beside `masks/` whose names do not match, and for files of no split among those of splits.
It also does so for several data sets, such as `colour/` and `grey/` with the same classes, or two
prefixes that each have splits.

`plain` takes only the files that have an image's extension for images. It looks for no wrappers, no
gaps in a series of shards, and no split but one that `--split` names.
)md",
           .see = "data.md#splits"},
          {.name = "labels_file",
           .type = path("FILE", &InputOptions::labels_file),
           .help = "Names the classes. `none` uses no such file, and no table of labels.",
           .details = R"md(
By default Stoker takes the `labels.txt` beside the class folders or the data files, or in a folder
above them within `--data`. That file is either used or reported as an error. It gives the classes'
names, number and order, so `seq 0 999 > labels.txt` makes each folder's number its label. It is
UTF-8, with any line ends, in one of these forms:

| Form | Example |
|---|---|
| A name on each line, counted from 0 | `cat` |
| The label first, perhaps under a heading | `0:cat`, `0 cat`, `0,cat`, `0. cat`, or with a tab |
| The label last | `cat 0`, `cat,0` |
| A list or a dictionary | `cat, dog`, `["cat", "dog"]`, `{"cat": 0}`, `{0: 'cat'}` |

Numbers that belong to the names, as in `1 star` and `2 stars`, stay in them. A class folder may be
called by its name, by the first word of its line (`n01440764 tench`), or by its label. Names match
across Unicode's normal forms, so a folder from macOS matches one from Linux.

Sources with different classes are joined by name. The first keeps its labels, new names follow, and
each record's label is changed to suit. Class folders with no `labels.txt` are sorted together.
)md",
           .by_default = "the data's own labels.txt",
           .see = "data.md#classes"},
          {.name = "image_field",
           .type = text("NAME", &InputOptions::image_field),
           .help = "The column, the feature or the file of a tar's sample, that holds the image.",
           .details = R"md(
Stoker looks at the first four records. It takes a field that is the only candidate, and names it in
the command's first line. If there are several, it refuses the data and shows the flag for each.

In a tf.Example, a candidate holds bytes that begin as an image file does, or raw pixels that
features such as `height`, `width` and `depth` describe. One that is called `image` comes first. In
a tar, a candidate is a file with an image's ending, such as `left.png`. In a table beside images,
this option chooses the column of file names.

`eval`, and a `train` that resumes, take this option and `--label_field` from the run, unless you
give them or the data lacks that field.
)md",
           .by_default = "the usual one, or else the only one that could",
           .see = "data.md#formats"},
          {.name = "label_field",
           .type = text("NAME", &InputOptions::label_field),
           .help =
               "The one that holds the label. `json.label` goes inside a file. In a table beside "
               "images it may be several, with commas.",
           .details = R"md(
In a tf.Example, a candidate is one int64 with `label`, `class`, `cls`, `target` or `category` in
its name, and one that is called `label` comes first. If no feature has such a name, any that is no
size, count, time or id will do. In a tar, a candidate is a whole number under such a name, as a
file or inside JSON. The class names of TensorFlow Datasets come from `<label_field>.labels.txt`.

**A table beside images** labels them if one of its columns names them, with or without folders and
extensions. It may be CSV, JSON Lines or Parquet. The label is the column that is named like one, or
else the only other column.

- A name or a whole number for each image gives its class, as int64. So does a column of 0 and 1 for
  each class, with a single 1 in each row. `stoker train` takes only these two forms.
- Several labels give a float32 for each class, which is 1 or 0. They may stand in such columns, in
  one cell (`cat dog`, `3|7` or a list), or in several rows.
- A number with a fraction, or several columns of numbers, give those values as float32.
- A table with no labels, such as one of captions, gives each column as a field.

`--features` reaches the other columns, where those named `image` and `label` are called
`image_as_written` and `label_as_written`. Splits come from a column such as `split`, from the
tables' names, or from the folders. A row whose image is missing is a bad record, and an image with
no row is counted as passed over. Class folders come before a table, and a table that gives their
images other classes is refused, with the command for each reading.
)md",
           .by_default = "the usual one, or else the only one that could",
           .see = "data.md#labels-beside-images"},
          {.name = "label_separator",
           .type = text("TEXT", {tables, &TableOptions::label_separator}),
           .help = "What stands between an image's labels in one cell: a sign, `space` or `none`.",
           .details = R"md(
Where a space could either divide labels or belong to a name, Stoker asks for this option.
)md",
           .by_default = "what the cells show",
           .see = "data.md#labels-beside-images"},
          {.name = "csv_delimiter",
           .type = text("TEXT", {tables, &TableOptions::csv_delimiter}),
           .help = "One character, or `tab`.",
           .details = R"md(
Stoker finds a comma, a semicolon, a tab or `|` from each file's first rows. Where the comma is not
the delimiter, it may be the decimal point. Quoted cells may hold line breaks.

Among numbers, an empty cell is null, as are `NA`, `NaN`, `null`, `None` and their like. A column of
codes such as `007` stays text, and so does one in which `1,234` or `1.234` could be either number.
With a shape in `--features`, a cell such as `[1, 2]` is a list.

A row with the wrong number of cells is a bad record. A file that is not UTF-8 is refused, and so is
one with a stray quote that would swallow later rows.
)md",
           .by_default = "what the rows show",
           .see = "data.md#tables"},
          {.name = "csv_header",
           .type = on_off({tables, &TableOptions::csv_header}),
           .help = "Whether the first row names the columns. Without one they are `column_0`, "
                   "`column_1` and so on.",
           .details = R"md(
A byte order mark, Excel's `sep=` line, titles above the header, empty rows and spaces around names
are passed over. A file is refused if it seems to have no header or two, or has two columns with one
name.
)md",
           .by_default = "the header is looked for",
           .see = "data.md#tables"},
          {.name = "token_dtype",
           .type = text("TYPE", &InputOptions::token_dtype),
           .help = "The type of the tokens in a file with no header, such as `uint16` for "
                   "nanoGPT's.",
           .see = "language.md"}}};
}

OptionGroup limits() {
  constexpr auto limits = &InputOptions::limits;
  constexpr auto remote = &InputOptions::remote;
  return {
      .topic = Topic::limits,
      .heading = "Limits and the network",
      .in_prediction = true,
      .options = {
          {.name = "max_record_size",
           .type = byte_size({limits, &Limits::max_record_size}),
           .help = "A larger record is a bad one. A line of text may have a sixteenth of it.",
           .changes_batches = false,
           .see = "data.md#limits"},
          {.name = "max_pixels",
           .type = number(&InputOptions::max_pixels),
           .help = "An image with more is a bad record.",
           .applies_to = {Trait::images},
           .changes_batches = false,
           .see = "data.md#limits"},
          {.name = "max_decompressed_size",
           .type = byte_size({limits, &Limits::max_decompressed_size}),
           .help = "The most that a compressed IDX, CIFAR or .npy file may hold, since it is "
                   "unpacked whole.",
           .details = R"md(
It also limits the columns of a table that are unpacked for a global shuffle or for sampling.
)md",
           .changes_batches = false},
          {.name = "max_expansion",
           .type = count({limits, &Limits::max_expansion}),
           .help = "How many times its compressed size a stream may give, beyond its first 64M.",
           .details = R"md(
A stream may otherwise be of any length. gzip cannot reach the default.
)md",
           .changes_batches = false},
          {.name = "max_nesting",
           .type = count({limits, &Limits::max_nesting}),
           .help = "How deep the brackets in a .npy header may go.",
           .details = R"md(
A value above 1,000 counts as 1,000. Examples and tars are read without recursion, so they need no
limit.
)md",
           .changes_batches = false},
          {.name = "http_timeout",
           .type = timeout_type(),
           .help = "A request that gets no byte for this many seconds has failed.",
           .details = R"md(
This option and `--http_retries` apply to buckets too, so a run outlasts the restart of a server.
)md",
           .changes_batches = false,
           .see = "data.md#remote-data"},
          {.name = "http_retries",
           .type = number({remote, &RemoteOptions::retries}),
           .help =
               "How many requests in a row may fail and be made again, each from the last byte.",
           .details = R"md(
Any new byte starts the count afresh. The pause between requests doubles from 0.1 to 10 seconds, or
follows `Retry-After`, as seconds or as a date, up to 60 seconds.

- A dropped or stalled connection is retried, as are the statuses 408, 429 and 5xx other than 501. A
  host that cannot be reached at the start gets three retries at most.
- 404 or 410 at the start gives the exit status 2, as a pattern that matches nothing does.
- Up to ten redirects are followed, to `http://` and `https://` only.
- If the server has no ranges, a retry or a resumed run reads from the start, and drops what it has
  had.
- If the server sends neither a length nor chunks, a dropped connection looks like the end. The
  first pass therefore fetches the file until two answers end at the same byte.
- The run stops if a file's size or ETag changes, or its `Last-Modified` if it has no ETag. It also
  stops at any other status, at a certificate that is not trusted, when no retry is left, and when a
  proxy refuses the request, in which case the message names the proxy.
)md",
           .changes_batches = false},
          {.name = "http_header",
           .type = texts("'NAME: $VARIABLE'", {remote, &RemoteOptions::headers}),
           .help = "A header for each request, with its value from an environment variable: "
                   "`'Authorization: Bearer $HF_TOKEN'`, in single quotes. Can be repeated.",
           .details = R"md(
Stoker itself replaces `$NAME` and `${NAME}` when it opens the data, and refuses a header that names
no variable. The token is therefore in no command line, file or message, and a run can resume with a
new one. In a configuration file and in Python, this option is a list.

The headers go to every URL that you name. They follow a redirect only while it keeps the scheme,
the host and the port.
)md",
           .changes_batches = false,
           .is_private = true,
           .see = "data.md#remote-data"},
          {.name = "shard_cache",
           .type = folder_type({remote, &RemoteOptions::shard_cache}),
           .help = "Keeps what is fetched from buckets and URLs in this folder, for later epochs "
                   "and runs.",
           .details = R"md(
It works for buckets, and for servers that support ranges. Workers and runs may share the folder. It
holds blocks of 1M with their checksums, so only what was read is kept, and a damaged block is
fetched again. A file that has changed is fetched anew.
)md",
           .changes_batches = false,
           .see = "data.md#remote-data"},
          {.name = "shard_cache_size",
           .type = byte_size({remote, &RemoteOptions::shard_cache_size}),
           .help = "The most that it may hold.",
           .details = R"md(
When the folder is full, the files of earlier runs make room. After that it keeps what it has.
Epochs come round in a circle, so dropping the oldest block would drop each one just before it is
needed.
)md",
           .needs = {"has no use without a shard_cache",
                     [](const InputOptions& options) {
                       return !options.remote.shard_cache.empty();
                     }},
           .changes_batches = false}}};
}

OptionGroup features() {
  return {
      .topic = Topic::features,
      .heading = "Features",
      .options = {
          {.name = "features",
           .type = features_type(),
           .help = "The fields to take from each record, in place of labelled images: "
                   "`'age:int64=0,tokens:int32[?] pad -100,jpg:image'`. The types are `bool`, the "
                   "integers, the floats, `string`, `bytes`, `image`, `mask`, `boxes` and "
                   "`keypoints`. `bytes` alone gives whole "
                   "records.",
           .see = "concepts.md#features"},
          {.name = "bucket_boundaries",
           .type = numbers(&InputOptions::bucket_boundaries),
           .help = "Makes each global batch of about one length: `16,64` is below 16, below 64, "
                   "and the rest.",
           .see = "concepts.md#features"},
          {.name = "bucket_by",
           .type = text("TEXT", &InputOptions::bucket_by),
           .help = "The field that has that length.",
           .by_default = "the first that varies",
           .needs = {"has no use without bucket_boundaries", [](const InputOptions& options) {
                       return !options.bucket_boundaries.empty();
                     }}}}};
}

}  // namespace stoker::detail::option_groups

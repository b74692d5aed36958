#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/annotations.h"
#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/core/schema.h"

namespace stoker {

struct DataInfo;
class Transform;

/// What one record has for one field. It views the record or its reader, until the next `read`.
struct Value {
  /// Numbers of any type that C++ has.
  template <class T>
  static Value of(std::span<const T> numbers) noexcept {
    return {.found = true, .dtype = dtype_of<T>(), .bytes = std::as_bytes(numbers)};
  }
  static Value of_strings(std::span<const std::string_view> strings) noexcept {
    return {.found = true, .dtype = DType::string, .strings = strings};
  }

  /// The number of numbers, or of strings.
  std::size_t size() const {
    return dtype == DType::string ? strings.size() : bytes.size() / size_of(dtype);
  }

  bool found = false;
  /// Whether it is a list of `steps`, as in a tf.SequenceExample.
  bool is_sequence = false;
  /// The type as it is stored. Stoker converts numbers to the type that is wanted.
  DType dtype = DType::uint8;
  /// The numbers in row-major order. They need not be aligned.
  std::span<const std::byte> bytes;
  /// Text, or any other bytes that count as one value, such as an image file.
  std::span<const std::string_view> strings;
  /// Set where the record states one. Raw pixels have their height, width and channels.
  std::span<const std::int64_t> shape;
  /// How many values each step has.
  std::span<const std::int64_t> steps;
  /// For a list with nulls in it, a byte for each value, which is 1 for a null. It is set only for
  /// a field that `is_optional`.
  std::span<const std::uint8_t> nulls;
};

/// Finds some chosen fields in one record after another. One task uses it at a time.
class FieldReader {
 public:
  virtual ~FieldReader() = default;

  /// Sets one value for each of the chosen fields. Throws DataError for a bad record.
  virtual void read(const Record& record, std::span<Value> values) = 0;

  /// What to tell the user about a record in which `field` was not found.
  virtual std::string why_missing(const Record& record, const Field& field) const;
};

/// What `inspect` reports of one field of one record.
struct FieldContent {
  std::string name;
  /// It must stay valid for ever.
  std::string_view type;
  std::size_t length = 1;
  bool is_step = false;
  /// An image file in the field, for `inspect` to decode. It is a copy.
  std::optional<std::string> image;
};

/// Knows how a record's bytes hold its fields. A parser has no state, lives as long as the program,
/// and is called from many threads at once. Only `reader` has to be written.
class RecordParser {
 public:
  virtual ~RecordParser() = default;

  /// Makes a reader of the `wanted` fields. Their types are a hint, for values that are stored as
  /// text. A field with a role and no name is the one that the parser `knows`. `data` and
  /// `wanted` outlive the reader. Throws ConfigError for a field that no record could have.
  virtual std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const = 0;

  /// Fills in `data.fields`, where they follow from the encoding or from the samples. It gives a
  /// role to each field that could have it.
  virtual void describe(DataInfo& /*data*/) const {}

  /// Whether the records have that role under a name that the parser finds by itself.
  virtual bool knows(FieldRole /*role*/, const DataInfo& /*data*/) const { return false; }
  /// Whether each record names its own fields, so that it may have others than the samples.
  virtual bool is_self_describing() const { return false; }
  /// What a whole record is called, where one that is self-describing is given as it is stored.
  virtual std::string_view whole_field() const { return "bytes"; }
  /// Whether the label is `Record::label`, and so is there before the bytes are.
  virtual bool has_label_beside() const { return false; }
  /// Whether the records are only of use as labelled images, unless fields are chosen.
  virtual bool expects_labelled_images(const DataInfo& /*data*/) const { return false; }
  /// The whole message for data that is asked for labelled images, and has none.
  virtual std::string why_no_labelled_images(const DataInfo& data) const;

  /// What batches hold when nothing is chosen. A stored string may be given as uint8. With no field
  /// they have each record's `bytes`.
  virtual Schema default_fields(const DataInfo& data) const;
  /// If it is not null, it makes those batches instead, as for records that have to be computed on.
  virtual std::shared_ptr<const Transform> default_transform() const { return nullptr; }

  /// All that a record holds. By default it reads `data.fields`, and checks their shapes. Throws
  /// DataError for a bad record.
  virtual std::vector<FieldContent> contents(const Record& record, const DataInfo& data) const;

  /// Replaces a label that lies within the record by `change(label)`, where data sets with other
  /// class names are joined. By default it throws ConfigError.
  virtual void relabel(Record& record, const DataInfo& data,
                       const std::function<std::int64_t(std::int64_t)>& change) const;
};

/// The parsers of the built-in formats.
struct Encoding {
  /// A TFRecord's payload, as a rule a serialised tf.Example.
  static const RecordParser* const example;
  /// A whole image file of any codec, with its label beside it.
  static const RecordParser* const image;
  /// Bytes in the shape `DataInfo::shape`, with their label beside them.
  static const RecordParser* const pixels;
  /// A tar's sample, as a tf.Example with a feature of bytes for each of its files.
  static const RecordParser* const webdataset;
  /// The values of `DataInfo::fields`, one after another. Each has a fixed shape.
  static const RecordParser* const arrays;
  /// A line in UTF-8, without its end.
  static const RecordParser* const text;
  /// A line of JSON Lines, which is one object.
  static const RecordParser* const json;
  /// A row of a table, in a form of Stoker's own.
  static const RecordParser* const row;
};

/// What is known of a data set before it is read.
struct DataInfo {
  /// The name of its `Format`.
  std::string format;
  const RecordParser* encoding = Encoding::example;
  /// Height, width and channels, where all the records are raw pixels of one shape.
  Shape shape;
  /// By label, from the class folders or from labels.txt. Empty when the data names no classes.
  std::vector<std::string> class_names;
  /// The number of records, where the format tells it without a pass over the data.
  std::optional<std::uint64_t> records;
  /// One more than the largest label, where that is known without a pass over the data.
  std::optional<std::int64_t> classes;
  /// The first few readable records, for a transform to learn shapes from. Can be empty.
  std::vector<Record> samples;
  /// The fields as they are stored. Where each record names its own, those of the samples.
  Schema fields;
  /// The fields with these roles. Empty if there is none, or if the parser `knows` it.
  std::string image_field;
  std::string label_field;
  /// Whether `validation_split` holds out whole files, by their names, and not records.
  bool holds_out_files = false;
  /// Whether the fields are a table's columns, which batches have by default.
  bool is_table = false;
  /// The fields that batches have only if they are asked for.
  std::vector<std::string> minor_fields;
  /// For a zip, its parts. The names of a part's fields have its `prefix` in the zip.
  std::vector<DataInfo> zipped;
  std::string prefix;
  /// Where there are objects, `class_names` are those of their classes.
  Annotations annotations;

  /// Whether one field has the role of the image, or of the label.
  bool has(FieldRole role) const;
  /// The field with that role, for `RecordParser::reader`.
  Field wanted(FieldRole role) const;
};

/// Completes `data.fields`, and settles which field is the image and which the label: the one that
/// is named, or else the only candidate. Throws ConfigError for a name that the samples lack.
void assign_roles(DataInfo& data, const std::string& image_field = "",
                  const std::string& label_field = "");

/// The label that `value` holds. Throws DataError unless it is one whole number.
std::int64_t label_in(const Value& value);

/// A record's label, for data that has one. Throws DataError.
std::int64_t stored_label(const Record& record, const DataInfo& data);

}  // namespace stoker

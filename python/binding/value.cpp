#include "stoker/python/binding/value.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/dataset/per_part.h"
#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/text/tokens.h"

namespace stoker::python {
namespace {

nb::dlpack::dtype numpy_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const DTypeKind kind = kind_of(dtype);
  Code code = Code::UInt;
  if (kind == DTypeKind::boolean) code = Code::Bool;
  if (kind == DTypeKind::signed_integer) code = Code::Int;
  if (kind == DTypeKind::floating && dtype != DType::bfloat16) code = Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

// Nested lists of `str`, without the zeros that pad them.
nb::object to_strings(std::string_view text, std::span<const std::int64_t> shape) {
  if (shape.size() == 1) return to_text(text.substr(0, text.find_last_not_of('\0') + 1));
  const std::size_t each = detail::element_count(shape.subspan(1));
  nb::list rows;
  for (std::int64_t row = 0; row < shape[0]; ++row)
    rows.append(to_strings(text.substr(row * each, each), shape.subspan(1)));
  return rows;
}

// What the memory budget can see of an object: bytes, text, whatever has `nbytes`, and containers
// of those. A long list counts as its first items do.
std::size_t weigh(nb::handle object, int depth = 0) {
  constexpr std::size_t overhead = 32;
  PyObject* const pointer = object.ptr();
  if (PyLong_Check(pointer) || PyFloat_Check(pointer) || depth > 6) return overhead;
  if (PyBytes_Check(pointer) || PyByteArray_Check(pointer) || PyUnicode_Check(pointer)) {
    return overhead + nb::len(object);
  }
  if (PyDict_Check(pointer)) return weigh(nb::borrow<nb::dict>(object).values(), depth);
  if (PyList_Check(pointer) || PyTuple_Check(pointer)) {
    const std::size_t count = nb::len(object);
    const std::size_t looked_at = std::min<std::size_t>(count, 32);
    std::size_t total = 0;
    for (std::size_t i = 0; i < looked_at; ++i) total += weigh(object[i], depth + 1);
    return overhead + (count == 0 ? 0 : total * count / looked_at);
  }
  std::size_t bytes = 0;
  return nb::try_cast(nb::getattr(object, "nbytes", nb::none()), bytes) ? overhead + bytes
                                                                        : overhead;
}

nb::object values_of(const Feature& feature) {
  if (feature.kind() == Feature::Kind::floats) return nb::cast(feature.floats());
  if (feature.kind() == Feature::Kind::int64s) return nb::cast(feature.int64s());
  nb::list values;
  for (const std::string_view bytes : feature.bytes()) {
    values.append(nb::bytes(static_cast<const void*>(bytes.data()), bytes.size()));
  }
  return values;
}

nb::list values_of(const stoker::Value& value, const Field& field) {
  nb::list values;
  for (const std::string_view text : value.strings) {
    const bool is_text = field.role == FieldRole::text || field.role == FieldRole::label;
    values.append(is_text ? nb::object(to_text(text))
                          : nb::bytes(static_cast<const void*>(text.data()), text.size()));
  }
  for (std::size_t at = 0; at < value.bytes.size(); at += size_of(value.dtype)) {
    const long double number = detail::load_number(value.dtype, &value.bytes[at]);
    if (kind_of(value.dtype) == DTypeKind::floating) {
      values.append(static_cast<double>(number));
    } else {
      number < 0 ? values.append(static_cast<std::int64_t>(number))
                 : values.append(static_cast<std::uint64_t>(number));
    }
  }
  for (std::size_t i = 0; i < value.nulls.size(); ++i) {
    if (value.nulls[i] != 0) values[i] = nb::none();
  }
  return values;
}

nb::dict columns_of(const Record& record, const DataInfo& data) {
  Schema wanted;
  for (const Field& field : data.fields) {
    wanted.push_back({.name = field.name, .dtype = field.dtype, .is_optional = true});
  }
  std::vector<stoker::Value> values(wanted.size());
  const std::unique_ptr<FieldReader> reader = data.encoding->reader(data, wanted);
  reader->read(record, values);
  const nb::dict columns;
  for (std::size_t i = 0; i < values.size(); ++i)
    columns[to_text(wanted[i].name)] = values_of(values[i], data.fields[i]);
  return columns;
}

nb::dict features_of(const PlacedRecord& placed) {
  if (placed.catalog) {
    const DataInfo& data = detail::info_of_part(*placed.catalog, placed.identity);
    if (data.is_table || data.encoding == text::detail::token_encoding)
      return columns_of(placed.record, data);
  }
  const nb::dict features;
  for (const Feature& feature : Example(placed.record.bytes.text()).features()) {
    features[to_text(feature.name())] = values_of(feature);
  }
  return features;
}

nb::object location_of(const PlacedRecord& placed) {
  if (!placed.catalog) return nb::none();
  return to_text(to_string(placed.catalog->locate(placed.identity, placed.record.offset)));
}

}  // namespace

nb::object to_numpy(const Array& array) {
  if (array.dtype() == DType::string && array.shape().size() > 1)
    return to_strings(array.buffer().text(), array.shape());
  auto buffer = std::make_unique<Buffer>(array.buffer());
  const nb::capsule owner(buffer.get(),
                          [](void* held) noexcept { delete static_cast<Buffer*>(held); });
  std::ignore = buffer.release();
  const Shape& shape = array.shape();
  nb::object view = nb::ndarray<nb::numpy>(array.data(), shape.size(),
                                           reinterpret_cast<const std::size_t*>(shape.data()),
                                           owner, nullptr, numpy_type(array.dtype()))
                        .cast();
  if (array.dtype() != DType::bfloat16) return view;
  return view.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

nb::object to_python(const Batch& batch) {
  nb::dict fields;
  for (const auto& [name, array] : batch.fields()) fields[name.c_str()] = to_numpy(array);
  return fields;
}

nb::object to_python(Value value) {
  if (auto* object = std::get_if<Object>(&value.content)) return object->take();
  if (auto* record = std::get_if<PlacedRecord>(&value.content)) return nb::cast(std::move(*record));
  if (const auto* batch = std::get_if<Batch>(&value.content)) return to_python(*batch);
  if (auto* list = std::get_if<Value::List>(&value.content)) {
    nb::list items;
    for (Value& item : list->items) items.append(to_python(std::move(item)));
    return list->is_tuple ? nb::object(nb::tuple(items)) : nb::object(items);
  }
  return nb::int_(std::get<std::uint64_t>(value.content));
}

Value from_python(nb::handle object) {
  if (nb::isinstance<PlacedRecord>(object)) {
    const auto& placed = nb::cast<const PlacedRecord&>(object);
    return {placed, placed.record.bytes.size()};
  }
  const std::size_t bytes = weigh(object);
  return {Object(nb::borrow(object)), bytes};
}

void bind_record(nb::module_& module) {
  nb::class_<PlacedRecord>(module, "Record", "One record as it is stored, not yet decoded.")
      .def(
          "__init__",
          [](PlacedRecord* self, const nb::bytes& bytes, std::int64_t label) {
            const Buffer copy = Buffer::copy_of(std::string_view(bytes.c_str(), bytes.size()));
            new (self) PlacedRecord{{.bytes = copy, .label = label}};
          },
          nb::arg("bytes"), nb::arg("label") = 0)
      .def_prop_ro("bytes",
                   [](const PlacedRecord& placed) {
                     return nb::bytes(placed.record.bytes.data(), placed.record.bytes.size());
                   })
      .def_prop_ro("label", [](const PlacedRecord& placed) { return placed.record.label; })
      .def_prop_ro("location", location_of)
      .def("features", features_of);
}

}  // namespace stoker::python

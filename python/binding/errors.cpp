#include "stoker/python/binding/errors.h"

#include <cstring>
#include <memory>
#include <string>

#include <nanobind/stl/optional.h>

namespace stoker::python {
namespace {

template <class Base>
struct Carried final : Base {
  Carried(nb::handle exception, const std::string& message)
      : Base(message), raised(std::make_shared<Object>(nb::borrow(exception))) {}

  std::shared_ptr<Object> raised;
};

template <class Base>
nb::handle carried_by(const Error& error) {
  const auto* carried = dynamic_cast<const Carried<Base>*>(&error);
  return carried != nullptr ? carried->raised->get() : nb::handle();
}

nb::object error_class(const char* name) {
  return nb::module_::import_("stoker._errors").attr(name);
}

const char* class_name(const Error& error) {
  if (dynamic_cast<const StateMismatch*>(&error) != nullptr) return "StateMismatch";
  if (dynamic_cast<const ConfigError*>(&error) != nullptr) return "ConfigError";
  if (dynamic_cast<const DataError*>(&error) != nullptr) return "DataError";
  if (dynamic_cast<const Cancelled*>(&error) != nullptr) return "Cancelled";
  return "Error";
}

}  // namespace

std::exception_ptr carry(nb::handle raised) {
  if (PyObject_IsInstance(raised.ptr(), error_class("DataError").ptr()) == 1) {
    const std::string message = from_text(error_class("describe")(raised));
    return std::make_exception_ptr(Carried<DataError>(raised, message));
  }
  return std::make_exception_ptr(Carried<Error>(raised, "a Python exception"));
}

nb::object to_python(const Error& error) {
  for (const nb::handle raised : {carried_by<Error>(error), carried_by<DataError>(error)}) {
    if (raised.is_valid()) return nb::borrow(raised);
  }
  // A tokenizer's exception comes inside one that says at which record it was raised.
  try {
    std::rethrow_if_nested(error);
  } catch (const Error& inner) {
    if (const nb::handle raised = carried_by<Error>(inner); raised.is_valid()) {
      const std::string_view place(error.what(),
                                   std::strlen(error.what()) - std::strlen(inner.what()) - 2);
      error_class("add_note")(raised, to_text("in Stoker's tokenizer, at " + std::string(place)));
      return nb::borrow(raised);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the outer one says it.
  }
  const nb::object made = error_class(class_name(error))(to_text(error.what()));
  const auto* bad_record = dynamic_cast<const DataError*>(&error);
  if (const Location* place = bad_record != nullptr ? bad_record->location() : nullptr) {
    made.attr("file") = to_text(place->file);
    made.attr("record") = place->record;
    made.attr("offset") = place->offset;
  }
  return made;
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object exception = to_python(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

}  // namespace stoker::python

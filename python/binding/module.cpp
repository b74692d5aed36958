// stoker._core, on which the Python package stands. _core.pyi says what it has.

#include "stoker/python/binding/calls.h"
#include "stoker/python/binding/chain.h"
#include "stoker/python/binding/decoder.h"
#include "stoker/python/binding/errors.h"
#include "stoker/python/binding/gatherer.h"
#include "stoker/python/binding/input.h"
#include "stoker/python/binding/passes.h"
#include "stoker/python/binding/picture.h"
#include "stoker/python/binding/pinned.h"
#include "stoker/python/binding/recipe.h"
#include "stoker/python/binding/rows.h"
#include "stoker/python/binding/running.h"
#include "stoker/python/binding/tokens.h"
#include "stoker/python/binding/worker.h"

NB_MODULE(_core, module) {
  using namespace stoker::python;
  nb::set_leak_warnings(false);  // Daemon threads still hold objects when the interpreter exits.
  module.attr("version") = STOKER_VERSION;
  module.attr("endless") = stoker::endless;
  translate_errors();
  bind_record(module);
  bind_recipe(module);
  bind_picture(module);
  bind_calls(module);
  bind_running(module);
  bind_chain(module);
  bind_input(module);
  bind_tokens(module);
  bind_passes(module);
  bind_pinned(module);
  bind_decoder(module);
  bind_gatherer(module);
  bind_rows(module);
  bind_worker(module);
}

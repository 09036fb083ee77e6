// Tells the modules that watch a launch where each operation begins and ends.
#include "core/contents.h"
#include "core/order.h"
#include "core/record.h"
#include "core/walk.h"

namespace emu {
namespace {

void begin(const Operation &operation) {
  if (core->operation) fail("build", nullptr, "a SIMD or SIMT function cannot copy, multiply or launch another");
  core->operation = &operation;
  core->site = operation.site;
  effort += operation_effort + operation.amount / (operation.pipe == Pipe::M ? 128 : 16);
  order::begin(operation);
  setup.walking ? walk::begin(operation) : contents::begin(operation);
}

}  // namespace

Operation::Operation(Route route, int64_t amount, int64_t rows, Site site)
    : pipe(pipe_of(route)), site(site), route(route), amount(amount), rows(rows) {
  begin(*this);
  issue(route, amount);
}

Operation::Operation(Function function, Site site) : pipe(Pipe::V), site(site), function(function) { begin(*this); }

Operation::~Operation() {
  if (setup.walking) walk::end(*this);
  order::end(*this);
  record::operation(*this);
  core->operation = nullptr;
}

void run_simd(void (*body)(void *), void *closure) {
  Operation call(Function::simd, EMU_CALLER);
  body(closure);
}

}  // namespace emu

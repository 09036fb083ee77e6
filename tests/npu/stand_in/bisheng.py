"""Takes bisheng's command line, and builds for the emulator a library with the real one's exports."""

import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

CANN = Path(__file__).parents[1]
BEHAVIOUR = json.loads((CANN / "behaviour.json").read_text())
REQUIRED = {"-O2", "-fPIC", "-std=c++20", "-cce-aicore-dcpreload-args=false", "--npu-arch=dav-3510", "--shared"}
LAUNCHER = re.compile(r'extern "C" TL_EXPORT int call\((.*?),\s*void \*stream = nullptr\)', re.DOTALL)
# The exported `call` hands its arguments to the stand-in torch_npu, which starts the emulator on the renamed one.
EXPORTS = """
#include <cstdlib>
#include <dlfcn.h>
template <class T> EMU_UNCHECKED emu::Argument packed(T value) {{
  if constexpr (std::is_floating_point_v<T>) return {{0, value}};
  else return {{(int64_t)value, 0}};
}}
extern "C" [[gnu::visibility("default")]] int exported({parameters}, void *stream) __asm__("call");
EMU_UNCHECKED int exported({parameters}, void *stream) {{
  emu::Argument values[] = {{{values}}};
  Dl_info self;
  dladdr(error_buf, &self);
  auto launch = (int (*)(const char *, const char *, void *, void *))atoll(getenv("STAND_IN_LAUNCH"));
  return launch(self.dli_fname, R"({description})", values, stream);
}}
"""


def main(arguments):
    if arguments == ["--version"]:
        return print("2026-06-01T00:00:00+08:00 clang version 15.0.5 (clang-stand-in)\nThread model: posix")
    path, output = next(Path(word) for word in arguments if word.endswith(".asc")), arguments[arguments.index("-o") + 1]
    source = path.read_text()
    if missing := REQUIRED - set(arguments):
        sys.exit(f"bisheng: error: expected the options {missing}")
    if BEHAVIOUR.get("compiler") == "broken":
        sys.exit(f"In file included from {path}:1:\ncommon.h:3:10: fatal error: 'acl/acl.h' file not found")
    if not (launcher := LAUNCHER.search(source)):
        return Path(output).touch()
    if BEHAVIOUR.get("compiler") == "refuses":
        line = source[: source.index("asc_init()")].count("\n") + 1
        sys.exit(f"{path}:1:1: warning: unused\n{path}:{line}:3: error: no matching function\n1 error generated.")
    return shutil.copyfile(build(path.stem, source, launcher[1]), output) and None


def build(name, source, parameters):
    # A confined job may read the package, but not list the folder that it is in.
    spec = importlib.util.spec_from_file_location("generator", "GENERATOR_FILE")
    sys.modules["generator"] = importlib.util.module_from_spec(spec)
    from generator.emulator import build, rewrite
    from generator.emulator.kernel import Kernel

    declared = [(part.split()[-1], part.split()[0], "*" in part) for part in parameters.split(",")]
    values = ", ".join(f"packed({parameter})" for parameter, *_ in declared)
    exports = EXPORTS.format(parameters=parameters, values=values, description=json.dumps([name, declared]))
    source = source.replace('extern "C" TL_EXPORT int call(', "static int call(")
    source = source.replace('extern "C" TL_EXPORT', 'extern "C" [[gnu::visibility("default")]]')
    build.host_source = lambda kernel: rewrite.host_source(kernel) + exports
    build.host_calls = lambda symbols, source: None  # the exports are host code, and bisheng has no such check
    return build.build(Kernel(name, source, ()), Path("stand-in").absolute(), CANN / "runtime/runtime.o")


if __name__ == "__main__":
    main(sys.argv[1:])

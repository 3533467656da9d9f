"""Links a counting copy of a driver from a finished meson build, and changes neither the build nor its source."""

import json
import re
import shlex
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rules import Error, opcodes_made_by, parse_passes

HERE = Path(__file__).resolve().parent
MEASURED = re.compile(r"src/compiler/(nir/libnir|spirv/libvtn)\.a\.p/")
# They are no passes, and counting in them would only slow the campaign.
IGNORED = {"nir_print.c", "nir_validate.c", "nir_serialize.c"}
COVERAGE = ["--coverage", "-fprofile-update=single", "-fdata-sections", r"-fprofile-filter-files=\.c$", "-w"]


def run(command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise Error(f"{command[0]} failed with status {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout


def symbols(file, *flags):
    return set(run(["nm", "--defined-only", "--format=just-symbols", *flags, file]).split())


def without_outputs(command):
    words = iter(shlex.split(command))
    kept = []
    for word in words:
        if word in ("-o", "-c", "-MF", "-MQ"):
            next(words)
        elif word != "-MD":
            kept.append(word)
    return kept


def with_counters(source):
    text = source.read_text()
    place = re.search(r"^static \w+\s+nir_algebraic_instr\(", text, re.MULTILINE)
    if not place:
        raise Error(f"{source} has no nir_algebraic_instr(), before which the counters go")
    head, tail = text[: place.start()], text[place.start() :]
    name, line = json.dumps(str(source)), head.count("\n") + 1
    return f'#line 1 {name}\n{head}#include "counters.h"\n#line {line} {name}\n{tail}'


def instrument(build, library, folder, jobs):
    if not (build / "compile_commands.json").is_file():
        raise Error(f"{build} is no meson build: it has no compile_commands.json")
    if not library.is_file() or not library.is_relative_to(build):
        raise Error(f"{library} is no file in {build}: build the driver first")
    link = run(["ninja", "-t", "commands", "-s", library.relative_to(build)], cwd=build)
    link = without_outputs(link)
    if "-shared" not in link:
        raise Error(f"{library} is no shared library")
    units = {
        Path(unit["file"]).name: unit
        for unit in json.loads((build / "compile_commands.json").read_text())
        if MEASURED.match(unit["output"])
    }
    linked = symbols(library)
    if "nir_algebraic_impl" not in linked or any(word.startswith("-flto") for word in link):
        raise Error(f"{library} has no nir_algebraic_impl: name a driver that is neither stripped nor built with LTO")
    if "__clang__" in run([*without_outputs(units["nir_search.c"]["command"]), "-dM", "-E", "-xc", "/dev/null"], cwd=build):
        raise Error("the counters need a build by GCC")

    objects = folder / "objects"
    objects.mkdir(parents=True, exist_ok=True)
    (folder / "reach.json").unlink(missing_ok=True)
    algebraic = units["nir_opt_algebraic.c"]
    passes = parse_passes((build / algebraic["file"]).read_text())
    identity = uuid.uuid4().hex[:12]
    rows = " ".join("PASS({name}, {transforms}, {conditions})".format(**each) for each in passes)
    (objects / "passes.h").write_text(f'#define REACH_BUILD "{identity}"\n#define REACH_PASSES {rows}\n')
    tables = [f"--globalize-symbol={each['name']}_table" for each in passes]
    run(["objcopy", *tables, build / algebraic["output"], objects / "tables.o"])

    sources = {name: (build / unit["file"]).resolve() for name, unit in units.items()}
    measured = [
        name
        for name, unit in units.items()
        if unit["file"].startswith(("..", "/"))
        and name not in IGNORED
        and symbols(build / unit["output"], "--extern-only") & linked
    ]

    def compile_unit(name):
        source, output, flags = sources[name], objects / f"{name}.o", COVERAGE
        if name == "nir_search.c":
            source, flags = objects / name, [*COVERAGE, f"-I{HERE}", f"-I{objects}"]
            source.write_text(with_counters(sources[name]))
        elif output.exists() and output.stat().st_mtime > (build / units[name]["output"]).stat().st_mtime:
            return output
        run([*without_outputs(units[name]["command"]), *flags, "-c", source, "-o", output], cwd=build)
        return output

    pool = ThreadPoolExecutor(jobs)
    try:
        outputs = list(pool.map(compile_unit, measured))
    finally:
        pool.shutdown(cancel_futures=True)

    # Ours come first, so that the linker takes nothing from the archives in their place.
    first = next(index for index, word in enumerate(link) if word.startswith("-") or word.endswith(".o"))
    link[first:first] = [*outputs, objects / "tables.o"]
    link += ["--coverage", "-fuse-ld=bfd", "-Wl,--wrap=__gcov_exit", "-T", HERE / "counters.ld"]
    run([*link, "-o", folder / library.name], cwd=build)

    shutil.rmtree(folder / "notes", ignore_errors=True)
    (folder / "notes").mkdir()
    for output in outputs:
        shutil.copy(output.with_suffix(".gcno"), folder / "notes")
    # Any of these can make instructions for the translator or for a pass.
    shared = [sources["nir_opcodes.c"], *sources["nir_search.c"].parent.glob("nir_*builder.h")]
    manifest = {
        "build": identity,
        "library": library.name,
        "passes": passes,
        "files": {
            f"{sources[name].parent.name}/{name}": sorted(opcodes_made_by(sources[name].read_text()))
            for name in measured
        },
        "builders": sorted(set().union(*(opcodes_made_by(file.read_text()) for file in shared))),
    }
    (folder / "reach.json").write_text(json.dumps(manifest))

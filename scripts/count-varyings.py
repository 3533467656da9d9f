#!/usr/bin/env python3
"""Counts what Mesa's nir_opt_varyings did to generated draws, from its own dumps.

    scripts/count-varyings.py PATH/TO/spirv-assay EGL-VENDOR.json CASES

It runs the same cases with the pass and without, under ST_DEBUG=nir, and compares each program that
has only a vertex and a fragment stage.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

VARYING = re.compile(r"decl_var shader_(in|out) .* (\S+) \(VARYING_SLOT_VAR(\d+)\.([xyzw]+),")
DEFINITION = re.compile(r"%(\d+) = (@?\w+)(.*)")
OPERAND = re.compile(r"%(\d+)(?: \([^)]*\))?(?:\.([xyzw]+))?")
STORE = re.compile(r"@store_deref \(%(\d+), %(\d+).*wrmask=([xyzw]+)")
ARITHMETIC = re.compile(r"[fiu](add|sub|mul|fma\w*|and|or|xor|shl|shr|min|max|neg|not)")
PER_VERTEX = ("@load_deref", "@load_vertex_id", "@load_instance_id", "@load_ssbo")


def dump(program, vendor, cases, variables):
    """The shaders that Mesa hands to its driver, each as its text."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = {"ST_DEBUG": "nir", "LIBGL_ALWAYS_SOFTWARE": "1", **variables}
        lines = [
            "[targets.dumped]",
            f"target = {json.dumps('opengl:' + str(Path(vendor).resolve()))}",
            "launcher = " + json.dumps("""sh -c 'exec "$@" 2>>dump.txt' sh"""),
            *(f'env.{key} = "{value}"' for key, value in settings.items()),
        ]
        (folder / "config.toml").write_text("\n".join(lines))
        command = [program, "fuzz", "--config", folder / "config.toml", "--out", folder / "run"]
        command += ["--profile", "varying", "--seed", "1", "--cases", cases, "--jobs", "1", "--no-reduce"]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode > 1:
            sys.exit(2)
        return (folder / "dump.txt").read_text(errors="replace").split("\nshader: MESA_SHADER_")[1:]


def pairs(shaders):
    """By the hashes of their sources, the programs of two stages."""
    def source(shader):
        return re.search(r"source_\w+: (.*)", shader)[1]

    return {
        (source(first), source(second)): (first, second)
        for first, second in zip(shaders, shaders[1:])
        if first.startswith("VERTEX") and second.startswith("FRAGMENT") and "next_stage: MESA_SHADER_FRAGMENT" in first
    }


def components(shader, direction):
    """Each as its location and its letter."""
    found = VARYING.findall(shader)
    return {(place, letter) for way, _, place, mask in found if way == direction for letter in mask}


def has_duplicate(vertex, fragment):
    """Whether one value of a vertex goes to two flat components that are both read."""
    places = {name: (place, mask) for way, name, place, mask in VARYING.findall(vertex) if way == "out"}
    flat = components("\n".join(line for line in fragment.splitlines() if "MODE_FLAT" in line), "in")
    definitions, varies, stored = {}, set(), {}
    for name, operation, rest in DEFINITION.findall(vertex):
        definitions[name] = (operation, rest)
        if operation in PER_VERTEX or any(operand in varies for operand, _ in OPERAND.findall(rest)):
            varies.add(name)
    for pointer, value, written in STORE.findall(vertex):
        variable = re.match(r" &(\S+) \(shader_out", definitions[pointer][1])
        if not variable or variable[1] not in places:
            continue
        (place, mask), (operation, rest) = places[variable[1]], definitions[value]
        parts = OPERAND.findall(rest) if operation.startswith("vec") else [(value, it) for it in "xyzw"]
        for letter, own, (name, part) in zip(mask, "xyzw", parts):
            if own in written:
                stored.setdefault((place, letter), []).append((name, part or "x"))
    once = [values[0] for place, values in stored.items() if place in flat and len(values) == 1]
    return any(count > 1 and name in varies for (name, _), count in Counter(once).items())


def arithmetic(shader):
    return Counter(name for _, name, _ in DEFINITION.findall(shader) if ARITHMETIC.fullmatch(name))


def effects(before, after):
    def unread(vertex, fragment):
        return components(vertex, "out") - components(fragment, "in")

    read, left = components(before[1], "in"), components(after[1], "in")
    fullest = sorted(Counter(place for place, _ in read).values(), reverse=True)
    gained, lost = arithmetic(after[0]) - arithmetic(before[0]), arithmetic(before[1]) - arithmetic(after[1])
    return {
        "removed: had outputs that nothing read, and has fewer": len(unread(*after)) < len(unread(*before)),
        "merged: had one value in two flat inputs, and has none": has_duplicate(*before) and not has_duplicate(*after),
        "moved: an operation is rarer in the fragment stage, and commoner before it": bool(gained & lost),
        "packed: its locations hold more than as many of the old ones did": (
            len(left) > sum(fullest[: len({place for place, _ in left})])
        ),
    }


def main():
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    before = pairs(dump(*sys.argv[1:], {"MESA_GLSL_DISABLE_IO_OPT": "1"}))
    after = pairs(dump(*sys.argv[1:], {}))
    both, counts = before.keys() & after.keys(), Counter()
    for key in both:
        counts.update({effect: int(holds) for effect, holds in effects(before[key], after[key]).items()})
    print(f"{len(both):5} programs of two stages")
    for effect, count in counts.items():
        print(f"{count:5} {effect}")


if __name__ == "__main__":
    main()

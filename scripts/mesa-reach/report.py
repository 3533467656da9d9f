"""Turns the counters of a campaign into a report."""

import json
import os
import shutil
import tempfile
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from operator import add
from pathlib import Path

from instrument import run
from rules import Error, judge

TOP = 20


@dataclass
class Function:
    file: str
    name: str
    line: int
    entered: bool
    lines: dict

    @property
    def missed(self):
        return sum(not ran for ran in self.lines.values())


def find(program):
    """A loader searches no PATH, and the programs run in another folder."""
    path = shutil.which(program)
    if not path:
        raise Error(f"{program} is not installed")
    return Path(path).absolute()


def sum_counters(counts, build):
    total = None
    for file in sorted(counts.glob("*.counts")):
        if not file.name.startswith(f"{build}-"):
            raise Error(f"{file} was counted by another build: give each campaign an empty folder")
        # A process that died as it started leaves an empty file.
        if data := file.read_bytes():
            if len(data) % 8 or (total and len(data) != 8 * len(total)):
                raise Error(f"{file} is cut short, or another file is")
            total = array("Q", map(add, total, array("Q", data)) if total else data)
    if not total:
        raise Error(f"{counts} holds no counters: run a campaign on the counting driver, with MESA_REACH set to it")
    return total.tobytes()


def read_counters(folder, manifest, counts, launcher, gcov):
    """Gives the text that counters.h prints, and gcov's JSON for each file."""
    with tempfile.TemporaryDirectory() as work:
        work = Path(work)
        (work / "sum").write_bytes(sum_counters(counts, manifest["build"]))
        # LD_PRELOAD cannot hold a path with a space.
        (work / "driver.so").symlink_to(folder / manifest["library"])
        variables = {"LD_PRELOAD": "./driver.so", "MESA_REACH_DUMP": "sum", "GCOV_PREFIX": ".", "GCOV_PREFIX_STRIP": "999"}
        try:
            dump = run([*launcher, find("true")], cwd=work, env=os.environ | variables)
        except Error as error:
            raise Error(f"cannot load {manifest['library']}: does it need --launcher?\n{error}") from None
        shutil.copytree(folder / "notes", work, dirs_exist_ok=True)
        data = sorted(work.glob("*.gcda"))
        if not data:
            raise Error(f"{folder / manifest['library']} is missing, or is no counting driver")
        command = [*launcher, find(gcov), "--json-format", "--stdout", *data]
        try:
            text = run(command, cwd=work)
        except Error as error:
            last = str(error).splitlines()[-1]
            raise Error(f"{gcov} failed: give --gcov that of the GCC which built the driver\n{last}") from None
    return dump, [file for line in text.splitlines() for file in json.loads(line)["files"]]


def list_functions(files):
    functions = []
    for file in files:
        name = "/".join(Path(file["file"]).parts[-2:])
        lines = defaultdict(dict)
        for line in file["lines"]:
            lines[line.get("function_name")][line["line_number"]] = line["count"] > 0
        functions += [
            Function(name, each["name"], each["start_line"], each["execution_count"] > 0, lines[each["name"]])
            for each in file["functions"]
        ]
    return functions


def opcodes_of_driver(manifest, functions):
    """All of the translator counts, reached or not, so that a poor campaign does not shrink its own denominator."""
    entered = {function.file for function in functions if function.entered}
    made = set(manifest["builders"])
    for file, opcodes in manifest["files"].items():
        if file in entered or (file.startswith("spirv/") and file != "spirv/vtn_opencl.c"):
            made.update(opcodes)
    return made


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "0 of 0"


def lines_share(functions):
    lines = sum(len(function.lines) for function in functions)
    return share(lines - sum(function.missed for function in functions), lines)


def ranges(lines):
    """Names the runs of lines that never ran. Only a line that ran ends a run."""
    runs, is_open = [], False
    for number, ran in sorted(lines.items()):
        if not ran:
            runs.append([runs.pop()[0] if is_open else number, number])
        is_open = not ran
    return " ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def grouped(items, key, weight):
    """The heaviest group comes first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items(), key=lambda group: (-sum(map(weight, group[1])), group[0]))


def describe_hole(function):
    place = f"{function.missed:5}  {function.file}:{function.line}  {function.name}"
    return f"{place}  {ranges(function.lines)}" if function.entered else place


def describe_unfired(rules):
    text = []
    for root, group in grouped(rules, lambda rule: rule.root, lambda _: 1):
        text += [f"# {root}: {len(group)}"]
        for rule in group:
            unseen = f"   [never seen: {' '.join(sorted(rule.unseen))}]" if rule.unseen else ""
            text += [f"{rule.pass_name}: {rule}{unseen}"]
    return text


def describe_unreachable(rule):
    why = f"nothing makes {' '.join(sorted(rule.impossible))}" if rule.enabled else "switched off"
    return f"{rule.pass_name}: {rule}   [{why}]"


def render(manifest, dump, gcov_files):
    """Gives the lines of each file of the report."""
    functions = list_functions(gcov_files)
    rules = judge(manifest["passes"], dump, opcodes_of_driver(manifest, functions))
    fired = [rule for rule in rules if rule.fired]
    reachable = [rule for rule in rules if rule.reachable]
    unfired = [rule for rule in reachable if not rule.fired]
    unseen = Counter(opcode for rule in unfired for opcode in rule.unseen)

    files = grouped(functions, lambda function: function.file, lambda function: function.missed)
    entered = {function.file for function in functions if function.entered}
    used = [function for function in functions if function.file in entered]
    holes = sorted((function for function in used if function.missed), key=lambda function: -function.missed)
    never = [describe_hole(function) for function in holes if not function.entered]
    partly = [describe_hole(function) for function in holes if function.entered]
    by_file = [f"{lines_share(group):>24}  {file}" for file, group in files if file in entered]
    idle = [f"{sum(len(each.lines) for each in group):5}  {file}" for file, group in files if file not in entered]

    summary = ["Algebraic rules that fired"]
    summary += [
        f"  {share(len(fired), len(rules)):>24}  of all",
        f"  {share(len(fired), sum(rule.enabled for rule in rules)):>24}  of those whose condition holds",
        f"  {share(len(fired), len(reachable)):>24}  of the reachable",
    ]
    for name, group in grouped(reachable, lambda rule: rule.pass_name, lambda _: 1):
        summary += [f"  {share(sum(rule.fired > 0 for rule in group), len(group)):>24}    in {name}"]
    summary += ["", "Lines that ran"]
    for part in ("spirv/", "nir/"):
        for label, group in (("all files that the driver links", functions), ("files that were entered", used)):
            summary += [f"  {lines_share([each for each in group if each.file.startswith(part)]):>24}  {part} {label}"]
    summary += ["", "Largest functions never entered, in files that were", *never[:TOP]]
    summary += ["", "Opcodes never seen, by the reachable rules that need them"]
    summary += [f"{count:5}  {opcode}" for opcode, count in sorted(unseen.items(), key=lambda item: (-item[1], item[0]))[:TOP]]
    return {
        "summary.txt": summary,
        "holes.txt": ["# Functions never entered", *never, "# Files never entered", *idle, "# Functions run in part", *partly],
        "files.txt": by_file,
        "unfired.txt": describe_unfired(unfired),
        "fired.txt": [f"{rule.fired:9}  {rule.pass_name}: {rule}" for rule in sorted(fired, key=lambda rule: rule.fired)],
        "unreachable.txt": [describe_unreachable(rule) for rule in rules if not rule.reachable],
    }


def report(folder, counts, launcher, gcov):
    if not (folder / "reach.json").is_file():
        raise Error(f"{folder} holds no counting driver: `instrument` makes one")
    manifest = json.loads((folder / "reach.json").read_text())
    pages = render(manifest, *read_counters(folder, manifest, counts, launcher, gcov))
    for name, lines in pages.items():
        (counts / name).write_text("".join(f"{line}\n" for line in lines))
    print(*pages["summary.txt"], f"\nIn {counts}: {', '.join(pages)}", sep="\n")

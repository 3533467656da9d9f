"""NIR's algebraic rules, as the generated nir_opt_algebraic.c holds them, and which of them a driver can reach."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field

# In a pattern, these stand for the conversion to any width.
UNSIZED = re.compile(r"([iufb]2[iuf])(?:8|16|32|64)")
# The tokens of the generated file that matter. The automaton's tables, which are most of it, match none.
TOKEN = re.compile(
    r"""\n(?:
      static\ const\ nir_search_value_union\ (?P<name>\w+)_values
    | [ ]{3}(?:
        /\*\ (?P<search>\(.*)\ =>\ (?P<replace>.*)\ \*/
      | /\*\ \w+\ ->\ (?P<shared>\d+)\ in\ the\ cache
      | \{\ \.(?P<value>expression|variable|constant)\ =
      | \{\ (?P<transform>[~\d]+,\ [~\d]+,\ [~\d]+)\ \}
      | condition_flags\[\d+\]\ =\ (?P<condition>[^;]*);
    ))""",
    re.VERBOSE,
)


class Error(Exception):
    """Bad input, or a tool that failed."""


def count_nodes(node):
    return 1 + sum(map(count_nodes, node.elts[1:])) if isinstance(node, ast.Tuple) else 1


def parse_passes(source):
    """Gives each pass's name, rules, and the sizes of its tables. A rule's key is its row in the table of transforms."""
    passes = []
    for token in TOKEN.finditer(source):
        if token["name"]:
            patterns, transforms, conditions, values = [], [], [], 0
            passes.append((token["name"], patterns, transforms, conditions))
        elif not passes:
            continue
        elif token["search"]:
            nodes = []
            patterns.append((token["search"], token["replace"], nodes))
        elif token["shared"]:
            nodes.append(int(token["shared"]))
        elif token["value"]:
            nodes.append(values)
            values += 1
        elif token["transform"]:
            transforms.append(token["transform"])
        else:
            conditions.append(" ".join(token["condition"].split()))
    if not passes:
        raise Error("nir_opt_algebraic.c holds no pass in a form that this script knows")
    return [join_tables(*tables) for tables in passes]


def join_tables(name, patterns, transforms, conditions):
    # The nodes of a rule come in post-order, the search's first.
    texts = {
        (nodes[count_nodes(ast.parse(search, mode="eval").body) - 1], nodes[-1]): (search, replace)
        for search, replace, nodes in patterns
    }
    keys = sorted({tuple(map(int, row.split(","))) for row in transforms if "~" not in row})
    if {key[:2] for key in keys} != texts.keys():
        raise Error(f"the patterns of {name} do not match its table of transforms")
    rules = [[key, *texts[key[:2]], conditions[key[2]]] for key in keys]
    return {"name": name, "transforms": len(transforms), "conditions": len(conditions), "rules": rules}


def opcodes_in_pattern(pattern):
    return set(re.findall(r"\('[~!]?(\w+)", pattern))


def opcodes_made_by(source):
    """Every name that C code may use as the opcode of a new instruction. Names that are no opcodes do no harm."""
    source = re.sub(r"/\*.*?\*/|//[^\n]*|(?:\bcase|[=!]=)\s*nir_op_\w+", "", source, flags=re.DOTALL)
    return set(re.findall(r"\bnir_op_(\w+)", source)) | set(re.findall(r"\bnir_(\w+?)(?:_imm)?\s*\(", source))


def lacking(opcodes, present):
    """Those of a pattern's opcodes that nothing in `present` matches. Conversions go by their kind, not their width."""
    return {opcode for opcode in opcodes if kind(opcode) not in present}


def kind(opcode):
    sized = UNSIZED.fullmatch(opcode)
    return sized[1] if sized else opcode


@dataclass
class Rule:
    pass_name: str
    search: str
    replace: str
    condition: str
    fired: int
    enabled: bool
    reachable: bool = False
    unseen: set = field(default_factory=set)
    impossible: set = field(default_factory=set)

    @property
    def root(self):
        return re.match(r"\('[~!]?(\w+)", self.search)[1]

    def __str__(self):
        condition = "" if self.condition == "true" else f"   if {self.condition}"
        return f"{self.search} => {self.replace}{condition}"


def judge(passes, dump, made):
    """Gives every Rule. `dump` is what counters.h prints, and `made` the opcodes that C code can make."""
    fired, held, seen = Counter(), set(), set()
    for line in dump.splitlines():
        match line.split():
            case ["fired", name, search, replace, condition, count]:
                fired[name, int(search), int(replace), int(condition)] += int(count)
            case ["held", name, condition]:
                held.add((name, int(condition)))
            case ["saw", opcode]:
                seen.add(kind(opcode))
            case _:
                raise Error(f"the driver printed a line that is no counter: {line}")
    if not held:
        raise Error("no algebraic pass ran: did the campaign compile anything, with the shader cache off?")
    rules = [
        Rule(each["name"], *texts, fired.pop((each["name"], *key), 0), (each["name"], key[2]) in held)
        for each in passes
        for key, *texts in each["rules"]
    ]
    if fired:
        raise Error(f"a rule fired that this build does not have: {next(iter(fired))}")

    # An opcode may live only within one run of a pass, where the counters do not see it.
    for rule in rules:
        if rule.fired:
            seen.update(map(kind, opcodes_in_pattern(rule.search + rule.replace)))
    possible = seen | set(map(kind, made))
    grew = True
    while grew:
        grew = False
        for rule in rules:
            if rule.enabled and not rule.reachable:
                opcodes = opcodes_in_pattern(rule.search)
                rule.unseen, rule.impossible = lacking(opcodes, seen), lacking(opcodes, possible)
                if not rule.impossible:
                    rule.reachable = grew = True
                    possible.update(map(kind, opcodes_in_pattern(rule.replace)))
    return rules

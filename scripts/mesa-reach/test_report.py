"""Tests the report's logic on a small driver written by hand. Run it with `python3 scripts/mesa-reach/test_report.py`."""

import tempfile
import unittest
from array import array
from pathlib import Path

from report import render, sum_counters
from rules import Error, opcodes_made_by, parse_passes

# The second rule feeds the first, so one sweep over them would not find the first reachable.
GENERATED = """
static const nir_search_value_union tidy_values[] = {
   /* ('fsat', 'a') => a */
   { .variable = {
   { .expression = {
   /* replace0 -> 0 in the cache */
   /* ('~fneg@32', ('u2f32', 'a')) => ('fsat', 'a') */
   /* search1_0_0 -> 0 in the cache */
   { .expression = {
   { .expression = {
   /* replace1_0 -> 0 in the cache */
   /* replace1 -> 1 in the cache */
   /* ('iadd', 'a', 0) => a */
   /* search2_0 -> 0 in the cache */
   { .constant = {
   { .expression = {
   /* replace2 -> 0 in the cache */
   /* ('ineg', 'a') => ('isign', 'a') */
   /* search3_0 -> 0 in the cache */
   { .expression = {
   /* replace3_0 -> 0 in the cache */
   { .expression = {
   /* ('isign', 'a') => a */
   /* search4_0 -> 0 in the cache */
   /* search4 -> 7 in the cache */
   /* replace4 -> 0 in the cache */
};
static const struct transform tidy_transforms[] = {
   { ~0, ~0, ~0 }, /* Sentinel */
   { 1, 0, 0 },
   { 3, 1, 0 },
   { 5, 0, 0 },
   { 5, 0, 0 },
   { 6, 7, 1 },
   { 7, 0, 0 },
};
   condition_flags[0] = true;
   condition_flags[1] = options->lower_ineg;
"""
DUMP = "fired tidy 5 0 0 3\nfired tidy 5 0 0 4\nheld tidy 0\nsaw ineg\nsaw u2f64\n"


def source_file(name, **functions):
    """Each function maps its lines to their counts."""
    return {
        "file": f"../mesa/src/compiler/{name}",
        "functions": [
            {"name": function, "start_line": min(lines), "execution_count": lines[min(lines)]}
            for function, lines in functions.items()
        ],
        "lines": [
            {"function_name": function, "line_number": line, "count": count}
            for function, lines in functions.items()
            for line, count in lines.items()
        ],
    }


def pages(dump=DUMP, pass_runs=0):
    manifest = {
        "passes": parse_passes(GENERATED),
        "builders": [],
        "files": {"spirv/vtn_amd.c": ["fneg"], "spirv/vtn_opencl.c": ["isign"], "nir/nir_sign.c": ["isign"]},
    }
    files = [
        source_file("spirv/vtn_alu.c", small={1: 0}, half={3: 2, 4: 0, 6: 0, 7: 2, 8: 0}, large={10: 0, 11: 0}),
        source_file("nir/nir_sign.c", sign={1: pass_runs, 2: 0}),
    ]
    return {name: [" ".join(line.split()) for line in lines] for name, lines in render(manifest, dump, files).items()}


class Rules(unittest.TestCase):
    def test_each_share_has_its_own_denominator(self):
        self.assertEqual(
            pages()["summary.txt"][1:4],
            ["1 of 5 (20.0%) of all", "1 of 4 (25.0%) of those whose condition holds", "1 of 3 (33.3%) of the reachable"],
        )

    def test_a_rule_in_several_states_of_the_automaton_counts_once(self):
        self.assertEqual(pages()["fired.txt"], ["7 tidy: ('iadd', 'a', 0) => a"])

    def test_the_translator_and_other_rules_make_opcodes_that_were_never_seen(self):
        self.assertEqual(
            pages()["unfired.txt"],
            [
                "# fneg: 1",
                "tidy: ('~fneg@32', ('u2f32', 'a')) => ('fsat', 'a') [never seen: fneg]",
                "# fsat: 1",
                "tidy: ('fsat', 'a') => a [never seen: fsat]",
            ],
        )

    def test_a_rule_that_is_off_makes_nothing(self):
        self.assertEqual(
            pages()["unreachable.txt"],
            [
                "tidy: ('ineg', 'a') => ('isign', 'a') if options->lower_ineg [switched off]",
                "tidy: ('isign', 'a') => a [nothing makes isign]",
            ],
        )

    def test_a_pass_makes_opcodes_once_it_runs(self):
        self.assertIn("# isign: 1", pages(pass_runs=1)["unfired.txt"])

    def test_code_that_only_asks_for_an_opcode_does_not_make_it(self):
        source = "case nir_op_fsin: /* nir_fcos(b) */ if (op == nir_op_fpow) op = nir_op_fexp2; nir_iadd_imm(b, x, 1);"
        self.assertEqual(opcodes_made_by(source), {"fexp2", "iadd"})

    def test_counters_that_do_not_fit_are_refused(self):
        for dump, cause in [("", "no algebraic pass ran"), (DUMP + "fired tidy 9 9 0 1", "does not have"), ("hello", "no counter")]:
            with self.subTest(cause), self.assertRaisesRegex(Error, cause):
                pages(dump)

    def test_another_form_of_the_generated_file_is_refused(self):
        for source, cause in [("int x;", "holds no pass"), (GENERATED.replace("{ 3, 1,", "{ 2, 1,"), "do not match")]:
            with self.subTest(cause), self.assertRaisesRegex(Error, cause):
                parse_passes(source)


class Lines(unittest.TestCase):
    def test_the_largest_function_never_entered_comes_first(self):
        self.assertEqual(
            pages()["holes.txt"],
            [
                "# Functions never entered",
                "2 spirv/vtn_alu.c:10 large",
                "1 spirv/vtn_alu.c:1 small",
                "# Files never entered",
                "2 nir/nir_sign.c",
                "# Functions run in part",
                "3 spirv/vtn_alu.c:3 half 4-6 8",
            ],
        )

    def test_each_file_has_its_share(self):
        self.assertEqual(pages(pass_runs=1)["files.txt"], ["2 of 8 (25.0%) spirv/vtn_alu.c", "1 of 2 (50.0%) nir/nir_sign.c"])


class Counters(unittest.TestCase):
    def total(self, files):
        with tempfile.TemporaryDirectory() as folder:
            for name, counters in files.items():
                Path(folder, f"{name}.counts").write_bytes(array("Q", counters).tobytes())
            return list(array("Q", sum_counters(Path(folder), "new")))

    def test_workers_are_summed(self):
        self.assertEqual(self.total({"new-a": [1, 0], "new-b": [], "new-c": [2, 5]}), [3, 5])

    def test_bad_folders_are_refused(self):
        for files, cause in [({}, "no counters"), ({"old-a": [1]}, "another build"), ({"new-a": [1, 2], "new-b": [1]}, "cut short")]:
            with self.subTest(cause), self.assertRaisesRegex(Error, cause):
                self.total(files)


if __name__ == "__main__":
    unittest.main()

"""Reports which lines of Mesa's compiler, and which of NIR's algebraic rules, a campaign reaches. docs/reach.md has more."""

import argparse
import os
import shlex
import signal
import sys
from pathlib import Path

from instrument import instrument
from report import report
from rules import Error


def path(text):
    return Path(text).resolve()


def main():
    parser = argparse.ArgumentParser(prog="mesa-reach", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("instrument", help="link a counting copy of a driver")
    command.add_argument("build", type=path, help="a finished meson build")
    command.add_argument("library", type=path, help="the driver's library in it")
    command.add_argument("folder", type=path, help="where the copy goes")
    command.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many files are compiled at once")
    command = commands.add_parser("report", help="report what the copy has counted")
    command.add_argument("folder", type=path, help="the folder of the copy")
    command.add_argument("counts", type=path, help="the folder that MESA_REACH named, where the report goes too")
    command.add_argument("--gcov", default="gcov", help="the gcov of the GCC that built it")
    command.add_argument("--launcher", type=shlex.split, default=[], help="the target's launcher, if it has one")
    arguments = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        if arguments.command == "report":
            report(arguments.folder, arguments.counts, arguments.launcher, arguments.gcov)
        elif arguments.jobs < 1:
            raise Error("--jobs must be at least 1")
        else:
            instrument(arguments.build, arguments.library, arguments.folder, arguments.jobs)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


main()

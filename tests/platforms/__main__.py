"""Second opinions on other drivers, compilers and systems, with no hardware. Needs Debian 12."""

import argparse
import sys
import time

from . import checks

PARTS = {
    "glslang": checks.glslang,
    "spills": checks.spills,
    "es": checks.es,
    "arm": checks.arm,
    "arithmetic": checks.arithmetic,
    "zink": checks.zink,
    "wine": checks.wine,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.platforms", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="a sample of each part")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}; there are {', '.join(PARTS)}")

    summary, failures = [], 0
    for name in options.parts or PARTS:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        passed = PARTS[name](options.quick)
        failures += not passed
        summary.append(
            f"{name:<12}{'ok' if passed else 'FAILED':<8}{time.monotonic() - start:.0f} s"
        )
    print("", *summary, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

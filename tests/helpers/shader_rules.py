"""What a built-in shader must not do, though Mesa forgives it. docs/platforms.md says why."""

import re

_COMMENT = re.compile(r"//[^\n]*")
_INDEX = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_SHARED_VECTORS = re.compile(rf"\bshared\s+(?!float|u?int)\w+\s+(\w+)((?:{_INDEX})*)")
_PLAIN_INFINITY = re.compile(r"BitsToFloat\((?:0x[7f]f[8c]00000u?|2139095040|-8388608)\)|/ 0\.0\b")
_FLOAT_ABS = "".join(
    f"{kind} floatAbs({kind} x) {{ return abs(x); }} " for kind in ("float", "vec2", "vec3", "vec4")
)


def broken_rules(text):
    """The rules that a shader file breaks, or a whole shader for any device but llvmpipe."""
    code = _COMMENT.sub("", text)
    found = {
        "a struct": re.search(r"\bstruct\b", code),
        "a continued line": "\\\n" in code,
        "a flat input": re.search(r"\bflat\s+in\b", code),
        "a discard": "#define GLB_DISCARDS 1" in code,
        "a write to part of a shared vector": _writes_shared_lane(code),
        "an infinity that the compiler can see": _PLAIN_INFINITY.search(code),
        "no call of isinf": re.match(r"#version \d+ es", code) and "isinf(" not in code,
    }
    return [rule for rule, is_broken in found.items() if is_broken]


def without_integer_abs(text):
    """An ES shader, changed so that it fails to compile if it takes abs() of an integer."""
    last = "precision highp isampler2DArray;"
    assert last in text
    return text.replace(last, f"{last} {_FLOAT_ABS}\n#define abs floatAbs", 1)


def _writes_shared_lane(code):
    for name, sizes in _SHARED_VECTORS.findall(code):
        whole = rf"\b{name}(?:{_INDEX}){{{len(re.findall(_INDEX, sizes))}}}"
        if re.search(rf"{whole}(?:{_INDEX}|\.\w+)\s*[-+*/|&^]?=(?!=)", code):
            return True
    return False

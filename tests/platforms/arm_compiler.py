"""Compiles the programs in a JSON file on an OpenGL ES driver. It runs under emulation, where
NumPy alone would take longer to import than these take to compile, so it uses only ctypes."""

import ctypes
import json
import os
import sys
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_uint, c_void_p

STAGES = {"vertex": 0x8B31, "fragment": 0x8B30, "compute": 0x91B9}
LIMITS = {"max_side": 0x0D33, "draw_buffers": 0x8824, "largest_group": 0x90EB}
LIMITS |= {"shared_bytes": 0x8262}
NONE = 0x3038

address_of = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
address_of.restype = c_void_p


def call(name, *arguments, result=c_uint):
    types = [c_uint if isinstance(item, int) else c_void_p for item in arguments]
    return CFUNCTYPE(result, *types)(address_of(name.encode()))(*arguments)


def say(**facts):
    """To the stream that the driver prints its figures to, so that they stay in order."""
    os.write(2, f"\n@{json.dumps(facts)}\n".encode())


def open_context():
    """On the first device, as the library does."""
    device, count = c_void_p(), c_int()
    call("eglQueryDevicesEXT", 1, byref(device), byref(count))
    display = c_void_p(call("eglGetPlatformDisplayEXT", 0x313F, device, None, result=c_void_p))
    call("eglInitialize", display, None, None)
    config, wanted = c_void_p(), (c_int * 5)(0x3033, 0, 0x3040, 0x40, NONE)
    call("eglChooseConfig", display, wanted, byref(config), 1, byref(count))
    version = (c_int * 5)(0x3098, 3, 0x30FB, 1, NONE)
    context = c_void_p(call("eglCreateContext", display, config, None, version, result=c_void_p))
    if not call("eglMakeCurrent", display, None, None, context) or not context:
        sys.exit("there is no OpenGL ES 3.1 context")


def limit(name):
    call("glGetIntegerv", name, byref(answer := c_int()))
    return answer.value


def error_of(sources):
    program, log = call("glCreateProgram"), ctypes.create_string_buffer(2000)
    for stage, text in sources.items():
        shader = call("glCreateShader", STAGES[stage])
        call("glShaderSource", shader, 1, byref(c_char_p(text.encode())), None)
        call("glCompileShader", shader)
        call("glGetShaderiv", shader, 0x8B81, byref(is_compiled := c_int()))
        if not is_compiled:
            call("glGetShaderInfoLog", shader, len(log), None, log)
            return log.value.decode()
        call("glAttachShader", program, shader)
    call("glLinkProgram", program)
    call("glGetProgramiv", program, 0x8B82, byref(is_linked := c_int()))
    call("glGetProgramInfoLog", program, len(log), None, log)
    call("glFinish")
    return "" if is_linked else log.value.decode() or "it does not link"


open_context()
renderer = call("glGetString", 0x1F01, result=c_char_p).decode()
say(renderer=renderer, limits={name: limit(number) for name, number in LIMITS.items()})
with open(sys.argv[1], encoding="utf-8") as stream:
    for label, sources in json.load(stream):
        say(program=label, error=error_of(sources))

"""Launches on the fake GPU from awkward places, under any CPython from 3.9.

Usage: python_program.py SCENARIO. A kernel's name is the stack that Python itself gives for it.
"""

import asyncio
import ctypes
import gc
import json
import os
import sys
import threading
import time

for library in os.environ["FAKE_LIBRARIES"].split(","):
    ctypes.CDLL(library)
gpu = ctypes.CDLL(os.environ["FAKE_BINDINGS"])
torch = ctypes.CDLL(os.environ["FAKE_TORCH"])
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
gpu.fake_create_context()


def own_stack():
    frames, frame = [], sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        frames.append(
            [code.co_filename, frame.f_lineno, getattr(code, "co_qualname", code.co_name)]
        )
        frame = frame.f_back
    return json.dumps(frames[::-1]).encode()


def launch():
    gpu.fake_launch(own_stack(), 1)


def generator():
    for _ in range(2):
        yield launch()


async def coroutine():
    await asyncio.sleep(0)
    launch()


class Größe:
    def __init__(self):
        launch()

    def 计算(self, depth):
        return self.计算(depth - 1) if depth else [launch() for _ in range(2)]


def stacks():
    for _ in range(100):  # Often enough for the interpreter to specialise these calls.
        list(generator())
        Größe().计算(3)
    asyncio.run(coroutine())
    sorted([1], key=lambda _: launch())
    threads = [
        threading.Thread(target=lambda: [list(generator()) for _ in range(50)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(200):  # Each is freed before the next is compiled.
        jump = "\n" * (number * 7 % 300)
        source = f"def work():\n    x = 1{jump}\n    for _ in 'ab':\n        launch()\nwork()"
        exec(compile(source, f"/app/😀/made_{number % 3}.py", "exec"), {"launch": launch})
        gc.collect(0)


def load():
    time.sleep(0.03)  # load


def stalls():
    for _ in range(10):
        load()
        gpu.fake_launch(b"forward", 20_000)
        gpu.fake_launch(b"update", 20_000)
        gpu.fake_synchronize()  # synchronize


def garbage():
    class Slow:
        def __del__(self):
            time.sleep(0.05)

    gpu.fake_launch(b"before", 10)
    cycle = Slow()
    cycle.itself = cycle
    del cycle
    load()
    gc.collect()
    gpu.fake_launch(b"after", 10)


def _engine_run_backward(*nodes):
    gpu.fake_run_backward(torch.fake_run_node, (ctypes.c_int * len(nodes))(*nodes), len(nodes))


def autograd(added_members=0):
    view = torch.fake_make_node(added_members)
    first = torch.fake_make_node(added_members)
    gpu.fake_launch(b"first", 10)  # first
    gpu.fake_launch(b"without_gradient", 10)
    second = torch.fake_make_node(added_members)
    gpu.fake_launch(b"second", 10)  # second
    _engine_run_backward(second, first, view, -1)  # backward


def daemon():
    def forever():
        while True:
            list(generator())

    for _ in range(4):
        threading.Thread(target=forever, daemon=True).start()
    time.sleep(0.1)


globals()[sys.argv[1]](*map(int, sys.argv[2:]))
if sys.argv[1] != "daemon":
    gpu.fake_synchronize()

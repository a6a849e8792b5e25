"""Prints the stacks in which its two threads then wait, until its input ends."""

import os
import sys
import threading


def stack(frame):
    while frame:
        code = frame.f_code
        yield f"{code.co_filename}:{frame.f_lineno}:{getattr(code, 'co_qualname', code.co_name)};"
        frame = frame.f_back


def wait(block):
    # One line prints and waits, so that the stack is still true when it is read.
    _ = os.write(1, ("".join(stack(sys._getframe())) + "\n").encode()), block()


class Loader:
    def größe(self):
        wait(never.acquire)


never = threading.Lock()
never.acquire()
threading.Thread(target=Loader().größe, daemon=True).start()
wait(sys.stdin.buffer.read)

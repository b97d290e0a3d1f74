"""Runs a program under `watch` in a terminal, resizes that, presses Ctrl-C, and prints what happened."""

import fcntl
import os
import pty
import struct
import sys
import termios

PROGRAM = """
import os, signal, sys, termios, time
told = []
signal.signal(signal.SIGINT, lambda *_: told.append(1))
print(*map(os.isatty, range(3)), os.get_terminal_size(2).columns)
while os.get_terminal_size(2).columns != 55:
    time.sleep(0.01)
print("resized 55")
while not told:
    time.sleep(0.01)
time.sleep(0.3)
print("interrupts", len(told))
modes = termios.tcgetattr(1)
modes[3] &= ~termios.ECHO
termios.tcsetattr(1, termios.TCSANOW, modes)
print("set")
input()
sys.exit(3)
"""


def resize(terminal, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))


pid, terminal = pty.fork()
if pid == 0:
    resize(0, 91)
    os.execv(sys.argv[1], ["faultline", "watch", "--", sys.executable, "-c", PROGRAM])
with open(terminal, "rb", buffering=0) as screen:

    def line():
        return screen.readline().decode().removesuffix("\r\n").removeprefix("^C")

    print(line())
    resize(terminal, 55)
    print(line())
    os.write(terminal, b"\x03")
    print(line())
    line()
    print("echo", bool(termios.tcgetattr(terminal)[3] & termios.ECHO))
    os.write(terminal, b"\n")
    print("status", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

"""The worker's end of the pipes."""

from __future__ import annotations

import itertools
import json
import os
import queue
import sys
import threading

# A pipe keeps a write of up to 4,096 bytes whole, whatever other threads and children write.
LONGEST_LINE = 4000
# All that a script's forked child has to say.
OF_A_CHILD = ("asked", "compared", "unjudged", "fallback", "untraced")


class Link:
    """Takes standard input and output for the protocol, out of the reach of any library or script."""

    def __init__(self) -> None:
        # Unbuffered, so that a fork server and its child never read each other's lines.
        self._input = open(os.dup(0), "rb", buffering=0)  # noqa: SIM115
        self._output = open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
        self._replies: queue.SimpleQueue[str] | None = None
        self._asking = threading.Lock()
        self._owner = os.getpid()
        self._folder = ""
        self._files = itertools.count()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    def is_forked(self) -> bool:
        """Whether this process is a child of the one that does the job."""
        return os.getpid() != self._owner

    def new_file(self, extension: str) -> str:
        """A name that no other file of the job has."""
        return f"{os.getpid()}-{next(self._files)}.{extension}"

    def send(self, event: str, **fields: object) -> None:
        if self.is_forked() and event not in OF_A_CHILD:
            return
        line = json.dumps({"event": event, **fields}, ensure_ascii=False).encode(errors="replace")
        if len(line) > LONGEST_LINE:
            name = self.new_file("json")
            with open(os.path.join(self._folder, name), "wb") as file:
                file.write(line)
            line = json.dumps({"event": "long", "file": name}).encode()
        # The leading newline ends whatever was printed before the link was made.
        self._output.write(b"\n" + line + b"\n")

    def read_line(self) -> str:
        line = self._input.readline()
        if not line:
            os._exit(1)
        return line.decode().strip()

    def take_job(self, folder: str) -> None:
        """From now on the process ends when the runner does, even in the middle of a step."""
        self._owner, self._folder = os.getpid(), folder
        # There a job object does that, and a pending read can block the loading of a library.
        if sys.platform == "win32":
            return
        replies = self._replies = queue.SimpleQueue()

        def listen() -> None:
            while True:
                replies.put(self.read_line())

        threading.Thread(target=listen, daemon=True).start()

    def send_and_wait(self, event: str, **fields: object) -> str | None:
        """The runner's reply. A forked child gets none."""
        if self.is_forked():
            return None
        with self._asking:
            self.send(event, **fields)
            return self.read_line() if self._replies is None else self._replies.get()

"""The worker's end of the pipes."""

from __future__ import annotations

import json
import os
import sys
import threading


class Link:
    """Takes standard input and output for the protocol, out of the reach of any library or script."""

    def __init__(self) -> None:
        # Unbuffered, so that a fork server and its child never read each other's lines.
        self._input = open(os.dup(0), "rb", buffering=0)  # noqa: SIM115
        self._output = open(os.dup(1), "wb")  # noqa: SIM115
        self._replies: threading.Semaphore | None = None
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    def send(self, event: str, **fields: object) -> None:
        line = json.dumps({"event": event, **fields}, ensure_ascii=False)
        # The leading newline ends whatever was printed before the link was made.
        self._output.write(f"\n{line}\n".encode(errors="replace"))
        self._output.flush()

    def read_line(self) -> str:
        line = self._input.readline()
        if not line:
            os._exit(1)
        return line.decode().strip()

    def end_with_runner(self) -> None:
        """From now on the process ends when the runner does, even in the middle of a step."""
        # There a job object does that, and a pending read can block the loading of a library.
        if sys.platform == "win32":
            return
        replies = self._replies = threading.Semaphore(0)

        def listen() -> None:
            while True:
                self.read_line()
                replies.release()

        threading.Thread(target=listen, daemon=True).start()

    def send_and_wait(self, event: str, **fields: object) -> None:
        self.send(event, **fields)
        if self._replies is None:
            self.read_line()
        else:
            self._replies.acquire()

"""The answers to a job of many programs. `answers.rs` in the protocol crate describes the file."""

from __future__ import annotations

import json
import os
import time
from typing import Callable

from .failure import Failure
from .link import Link

BEAT = 0.05


def answer_each(
    link: Link, folder: str, sources: list[str], attempt: Callable[[str], list[bytes] | Failure]
) -> None:
    """`attempt` gives what a program has read, or why it did not end."""
    due = time.monotonic()
    try:
        with open(os.path.join(folder, "answers"), "wb") as file:
            for index, source in enumerate(sources):
                if time.monotonic() >= due:
                    link.send("step", at=[index])
                    due = time.monotonic() + BEAT
                answer = attempt(source)
                if not isinstance(answer, Failure):
                    file.write(b"".join([*answer, b"null\n"]))
                elif answer.kind == "lost":
                    raise answer
                else:
                    file.write(f"{json.dumps(answer.to_json())}\n".encode())
                file.flush()
    except OSError as error:
        raise Failure("unavailable", f"cannot save a tensor: {error}") from error

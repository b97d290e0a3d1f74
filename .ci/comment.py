"""Keeps one comment on a pull request up to date with what `faultline gate` printed. The action runs it."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

# GitHub takes 65,536 characters.
LONGEST = 60_000
PAGE = 100


def ask(method: str, path: str, body: str | None = None) -> Any:
    request = urllib.request.Request(
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues/{path}",
        None if body is None else json.dumps({"body": body}).encode(),
        {"Authorization": f"Bearer {os.environ['TOKEN']}", "Accept": "application/vnd.github+json"},
        method=method,
    )
    with urllib.request.urlopen(request, timeout=30) as answer:
        return json.load(answer)


def earlier(comments: str, mark: str) -> int | None:
    for page in itertools.count(1):
        found = ask("GET", f"{comments}?per_page={PAGE}&page={page}")
        for comment in found:
            # Anyone can copy the mark into a comment of their own.
            is_trusted = comment["user"]["type"] == "Bot" or comment["author_association"] in (
                "OWNER",
                "MEMBER",
            )
            if is_trusted and comment["body"].startswith(mark):
                return int(comment["id"])
        if len(found) < PAGE:
            break
    return None


def main() -> None:
    with open(sys.argv[1], encoding="utf-8", errors="replace") as file:
        text = file.read()
    if os.environ["ARGS"].split()[:1] != ["gate"] or "markdown" not in os.environ["ARGS"]:
        return
    # Jobs that gate on other machines, or with other flags, each keep their own.
    job = " ".join(os.getenv(name, "") for name in ("GITHUB_WORKFLOW", "GITHUB_JOB", "RUNNER_OS"))
    flags = [word for word in os.environ["ARGS"].split() if len(word) < 40]
    mark = f"<!-- faultline {hashlib.sha256(f'{job} {flags}'.encode()).hexdigest()[:12]} -->\n"
    body = mark + (text[:LONGEST] or "## faultline: No verdict\n\nThe gate did not run; its log says why.\n")
    comments = f"{int(os.environ['PULL_REQUEST'])}/comments"
    try:
        known = earlier(comments, mark)
        ask("POST", comments, body) if known is None else ask("PATCH", f"comments/{known}", body)
    except urllib.error.HTTPError as refused:
        sys.exit(f"GitHub answered {refused.code}; a pull request from a fork has no token that may write")


main()

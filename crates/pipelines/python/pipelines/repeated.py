"""One picture after another, as a user interface makes them."""

from __future__ import annotations

import gc

import faultline

from . import sdxl


def main(head: int, size: tuple[int, int], steps: int, pictures: int, brief: bool) -> None:
    pipeline, brief = sdxl.load(head), brief and not faultline.models()
    # A leak has to show between two emptyings of the cache.
    for count in (pictures * 2 // 3, pictures // 3):
        for _ in range(count):
            with faultline.lap("picture"):
                picture = sdxl.generate(pipeline, size, steps, brief)
            faultline.sample()
        gc.collect()
        faultline.sample("freed")
        faultline.empty_cache()
    sdxl.check(pipeline, size, steps, brief, picture)

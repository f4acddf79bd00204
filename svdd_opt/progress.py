"""Progress on standard error, for every stage of a job that turns out to be long."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]

_PATIENCE = 1.0  # seconds before a stage shows itself, and between updates
_shown = ContextVar("progress is shown", default=False)


@contextmanager
def showing(wanted: bool = True) -> Iterator[None]:
    """Stages show only inside such a context that is `wanted`."""
    token = _shown.set(wanted or _shown.get())
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def stage(
    name: str, total: float | None = None, unit: str = "", done: float = 0, hidden: bool = False
) -> Iterator[Advance]:
    """Show the stage's name, its time so far and, given a `unit`, what has been added by the function yielded."""
    if hidden or not _shown.get():
        yield lambda _: None
        return
    from tqdm import tqdm

    count = f" {{n:,.0f}} {unit}" if unit else ""
    form = (
        "{l_bar}{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}<{remaining}]"
        if total
        else "{desc}:" + count + " [{elapsed}]"
    )
    bar = tqdm(
        desc=name,
        total=total,
        initial=min(done, total or 0),
        unit=unit,
        bar_format=form,
        leave=False,
        delay=_PATIENCE,
        miniters=0,
        smoothing=0,
    )
    lock, ended = threading.Lock(), threading.Event()

    def advance(amount: float) -> None:
        with lock:
            bar.update(amount if total is None else min(amount, total - bar.n))

    def tick() -> None:  # so that one long step does not look like a hang
        while not ended.wait(_PATIENCE):
            advance(0)

    threading.Thread(target=tick, daemon=True).start()
    token = _shown.set(False)  # stages within it stay hidden
    try:
        yield advance
    finally:
        _shown.reset(token)
        ended.set()
        with lock:
            bar.close()

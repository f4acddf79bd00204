"""Dask: starting or joining a cluster, and sending work to it."""

import logging
import math
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from svdd_opt.checks import check_count
from svdd_opt.search.outcomes import Objective, Outcome, call_objective
from svdd_opt.search.replay import Compute
from svdd_opt.search.space import Params

if TYPE_CHECKING:
    from distributed import Client, Future

MAX_WORKERS = 256
Result = TypeVar("Result")


@contextmanager
def connect(workers: int | None = None, scheduler: str | None = None) -> Iterator["Client | None"]:
    """Yield a Dask client: of a new cluster on loopback with one thread per worker, or of a running scheduler.

    With neither argument it yields None, which stands for working in this process.
    """
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise ValueError("Give either a number of workers or a scheduler's address, not both.")
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise ValueError("Workers need Dask. Install the dask extra, or run: pip install distributed") from None

    with ExitStack() as stack:
        address = scheduler
        if workers is not None:
            environment = dict(os.environ)
            stack.callback(_restore_environment, environment)
            local = LocalCluster(
                n_workers=check_count("workers", workers, 1, MAX_WORKERS),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",  # the default binds every interface
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local)
            _restore_environment(environment)
        yield stack.enter_context(Client(address, timeout=15, set_as_default=False))


def _restore_environment(environment: dict[str, str]) -> None:
    """Dask leaves its workers' thread limits in this process's environment."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)


@contextmanager
def sharing(client: "Client", payload: object) -> Iterator[Callable[..., "Future"]]:
    """Send `payload` once to each worker, and yield `submit(function, *arguments)` for `function(payload, ...)`.

    The scheduler keeps a copy for workers that restart or join later, which scattered data would not survive.
    """
    from distributed import WorkerPlugin

    class Carrier(WorkerPlugin):
        def __init__(self, payload: object) -> None:
            self.payload = payload

    name = f"svdd_opt-{uuid.uuid4().hex}"
    client.register_plugin(Carrier(payload), name=name)
    try:
        yield lambda function, *arguments: client.submit(_with_payload, name, function, *arguments, pure=False)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)


def _with_payload(name: str, function: Callable[..., Result], *arguments: object) -> Result:
    from distributed import get_worker

    carrier: Any = get_worker().plugins[name]
    return function(carrier.payload, *arguments)


@contextmanager
def computing(client: "Client", objective: Objective) -> Iterator[Compute]:
    """Yield a function that evaluates a batch on the workers, and gives the outcomes in order."""
    from distributed import KilledWorker

    with sharing(client, objective) as submit:

        def compute(batch: list[Params], fidelity: float) -> Iterator[Outcome]:
            for future in [submit(_call_with, lambda params=params: params, fidelity) for params in batch]:
                try:
                    yield future.result()
                except KilledWorker:
                    yield Outcome(math.inf, "The trial killed its worker each time it ran.", 0.0)

        yield compute


def _call_with(objective: Objective, params: Callable[[], Params], fidelity: float) -> Outcome:
    # The parameters travel inside a function because Dask would run a tuple among them that starts with a callable.
    return call_objective(objective, params(), fidelity)

"""A replica is a whole server. Ray Serve alone routes between them and scales them."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.handle import DeploymentHandle
from starlette.status import WS_1006_ABNORMAL_CLOSURE
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...errors import LegatoError
from ..config import Setup
from ..host.logs import configure_logs
from ..host.process import tune_process
from ..host.reloading import Reloader, Report, ServiceTarget
from ..tally import Tally
from .flow_control import PROXY_VARIABLES, ReplicaEnd
from .quotas import ClusterQuotas, open_census
from .reloading import Follower, Replicas, open_desk
from .runtime import ClusterError, keep_replica_on_loopback, on_replica_drain
from .sizing import Scaling, Sizing

_NAME = "legato"
# Ray's access log would repeat ours, and at its info level it narrates every deployment step.
_RAY_LOGS = {"log_level": "WARNING", "enable_access_log": False}


class _QuietHangUps:
    """Once a caller has gone, Ray's ``send`` and ``receive`` may raise, which uvicorn's do not.

    Left alone, every barge-in would be logged and counted as the server's own fault.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def quiet_receive() -> Message:
            try:
                return await receive()
            except RayError:
                return {"type": f"{scope['type']}.disconnect", "code": WS_1006_ABNORMAL_CLOSURE}

        async def quiet_send(message: Message) -> None:
            with suppress(RuntimeError):
                await send(message)

        await self._app(scope, quiet_receive, quiet_send if scope["type"] == "http" else send)


class Replica:
    def __init__(self, desk: Any, census: Any) -> None:
        from ...session.frontend.rehearsal import check_aliases
        from ...session.service import Service  # Only replicas need torch.

        self._desk, self._census = desk, census
        self._edition, (service_config, self._config, flags) = ray.get(desk.after.remote(-1))
        configure_logs(flags["log_format"], flags["log_level"])
        keep_replica_on_loopback()
        self._service = Service.load(service_config)
        self._service.bound_memory()
        check_aliases(self._service)
        self._service.errands.reload = lambda: desk.request.remote().future()
        self._service.errands.tickets = lambda errand: ray.get(census.ticket.remote(errand))

    def __serve_build_asgi_app__(self) -> ASGIApp:
        from ..host.app import create_app, switch_app

        app = create_app(self._service, self._config, Tally())
        target = ServiceTarget(self._service, partial(switch_app, app))
        self._follower = Follower(target, self._desk, self._edition)
        replica = serve.get_replica_context().replica_id.unique_id
        app.state.metrics.labels["replica"] = replica
        self._service.quotas = ClusterQuotas(self._service.stats.streams, self._census, replica)
        app.add_middleware(ReplicaEnd, self._config.limits.idle_seconds)
        app.add_middleware(_QuietHangUps)
        loop = asyncio.get_running_loop()
        on_replica_drain(partial(loop.call_soon_threadsafe, app.state.drain.begun.set))
        tune_process()
        return app

    def check_health(self) -> None:
        """Ray Serve replaces a replica for which this raises."""
        if not self._service.healthy:
            raise ClusterError("the engine has stopped")
        if self._follower.is_behind:
            raise ClusterError("it could not follow a reload")

    async def prepare(self, edition: int, setup: Setup) -> Report | LegatoError:
        return await asyncio.to_thread(self._follower.prepare, edition, setup)

    async def adopt(self, edition: int, setup: Setup) -> None:
        await asyncio.to_thread(self._follower.adopt, edition, setup)

    async def settle(self) -> None:
        await asyncio.to_thread(self._follower.settle)


@contextmanager
def deployed(setup: Setup, scaling: Scaling, sizing: Sizing, reloader: Reloader) -> Iterator[None]:
    """Enter once the replicas are warm. Leaving waits for open connections, up to the grace."""
    config = setup.server
    deployment = serve.deployment(
        serve.ingress()(Replica),
        ray_actor_options={"num_cpus": sizing.threads, "num_gpus": sizing.gpus},
        autoscaling_config={
            "min_replicas": scaling.min_replicas,
            "max_replicas": sizing.max_replicas,
            "target_ongoing_requests": scaling.streams_per_replica,
            "upscale_delay_s": 5,
        },
        # Above our own limit, so that the excess is refused at once and never queued.
        max_ongoing_requests=2 * config.limits.connections,
        graceful_shutdown_timeout_s=config.grace_seconds,
        graceful_shutdown_wait_loop_s=0.5,
        max_constructor_retry_count=1,
        logging_config=_RAY_LOGS,
    )
    serve.start(
        http_options={"host": config.host, "port": config.port},
        logging_config=_RAY_LOGS,
        controller_options={"runtime_env": {"env_vars": PROXY_VARIABLES}},
    )
    with open_desk(setup, reloader) as desk, open_census() as census, ExitStack() as stack:
        stack.callback(serve.delete, _NAME)
        handle = _run(deployment.bind(desk, census))
        stack.callback(handle.shutdown)
        reloader.start(Replicas(handle, desk, setup), setup)
        yield


def _run(application: serve.Application) -> DeploymentHandle[Any]:
    try:
        return serve.run(application, name=_NAME)
    except RuntimeError as error:
        # The status ends with the replica's traceback, whose last line is the cause.
        deployments = serve.status().applications[_NAME].deployments.values()
        story = "\n".join([str(error), *(deployment.message for deployment in deployments)])
        cause = story.strip().splitlines()[-1]
        raise ClusterError(f"a replica did not start: {cause}") from None

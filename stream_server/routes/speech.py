"""The speech routes."""

from starlette.routing import BaseRoute

ROUTES: list[BaseRoute] = []

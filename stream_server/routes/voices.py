"""The voices routes."""

from starlette.routing import BaseRoute

ROUTES: list[BaseRoute] = []

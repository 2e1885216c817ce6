"""The page routes."""

from starlette.routing import BaseRoute

ROUTES: list[BaseRoute] = []

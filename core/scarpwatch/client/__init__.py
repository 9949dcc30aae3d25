"""The Python client of the HTTP service."""

from scarpwatch.client.client import Client
from scarpwatch.client.connection import ServiceError, UnreachableError

__all__ = ["Client", "ServiceError", "UnreachableError"]

"""Turn whatever a model raised into one error that names the cause and the fix, and holds no key."""

import re
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

import openai
from langchain_core.exceptions import ContextOverflowError, ModelTimeoutError

from guided_graph.errors import FaultKind, SamplingError

_TOO_LONG = re.compile(
    r"maximum (context|model) length|max_model_len|context[ _](size|window|length_exceeded)", re.I
)

# vLLM's words under --max-num-queued-reqs and --max-num-queued-tokens.
_QUEUE_FULL = re.compile(r"engine is currently busy|token backlog limit")

_ADVICE: dict[FaultKind, str] = {
    "unreachable": "Cannot connect to {}. Check the URL, and that the server is running.",
    "denied": "{} refused the API key. Pass api_key=, or set GUIDED_GRAPH_API_KEY for the command line.",
    "not_found": "{} has no such model or path. Check the model's name, and that the URL ends in /v1.",
    "too_long": "The prompt or max_tokens is too long for {}. Shorten the question, lower max_tokens, "
    "or serve a longer context.",
    "timeout": "{} did not answer in time. Raise timeout=, or send less at once.",
    "unavailable": "{} is failing or overloaded. Look at its log, or try again later.",
    "rejected": "{} rejected the request.",
}


class MalformedReplyError(Exception):
    """A 200 that is no whole chat completion."""


def public_url(url: str) -> str:
    """The URL without the credentials that it may hold."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def error_text(error: Exception) -> str:
    """The OpenAI client leaves out what a server said, unless it is in OpenAI's own form."""
    body = getattr(error, "body", None)
    return str(error) if not body or (isinstance(body, dict) and "message" in body) else f"{error} {body}"


def says_queue_is_full(error: Exception) -> bool:
    return bool(_QUEUE_FULL.search(error_text(error)))


def diagnose(
    error: Exception, place: str, secrets: Iterable[str] = (), *, seen_alive: bool = False
) -> SamplingError:
    if isinstance(error, SamplingError):
        return error
    detail = f"{type(error).__name__}: {error_text(error)}"
    for secret in filter(None, secrets):  # As a whole word, since a stand-in key may be just "x".
        detail = re.sub(rf"(?<![a-zA-Z]){re.escape(secret)}(?![a-zA-Z])", "***", detail)
    kind = _kind(error, seen_alive)
    return SamplingError(f"{_ADVICE[kind].format(place)} ({' '.join(detail.split())[:500]})", kind)


def _kind(error: Exception, seen_alive: bool) -> FaultKind:
    status = getattr(error, "status_code", None)
    if isinstance(error, ContextOverflowError) or _TOO_LONG.search(error_text(error)):
        return "too_long"
    if _never_connected(error):
        return "unavailable" if seen_alive else "unreachable"
    if isinstance(error, TimeoutError | ModelTimeoutError) and not isinstance(
        error, openai.APIConnectionError
    ):
        return "timeout"
    if status in (401, 403):
        return "denied"
    if status in (404, 405):
        return "not_found"
    if (
        isinstance(error, openai.APIConnectionError | ConnectionError | MalformedReplyError)
        or getattr(error, "is_retryable", False)
        or (isinstance(status, int) and (status in (408, 429) or status >= 500))
    ):
        return "unavailable"
    return "rejected"


def _never_connected(error: BaseException | None) -> bool:
    """Look at the causes: the outer errors call a dropped connection a failure to connect, too."""
    from aiohttp import ClientConnectorError, ConnectionTimeoutError  # Slow to import, and seldom needed.

    causes = (ConnectionRefusedError, socket.gaierror, ClientConnectorError, ConnectionTimeoutError)
    while error is not None:
        if isinstance(error, causes):
            return True
        error = error.__cause__ or error.__context__
    return False

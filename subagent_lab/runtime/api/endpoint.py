"""An SDK client, and what its platform needs in a request: Anthropic's API, Bedrock, Vertex or Foundry."""

import asyncio
import importlib.util
import re
from collections.abc import Callable
from typing import Any

import anthropic
import httpx2
import msgspec

from ...catalog import Catalog, bedrock_region
from ...errors import LabError
from .response import Response

SILENCE_SECONDS = 180  # without a byte; the API sends pings while the model thinks
PINGS_ONLY_SECONDS = 1_800  # about what the longest reply takes, all of which may be unseen thinking

_DATE = r"-(\d{8})$"
# Bedrock refuses the SDK's API version for the models before 4.7, whose tokenizer tells them apart.
_OLDER_BEDROCK_VERSION = "bedrock-2023-05-31"


class UnsentError(Exception):
    """The client could not prepare a request, nearly always for want of credentials."""


class Endpoint:
    """Subagents on Bedrock stay in the region that `main_model` names, if it names one."""

    def __init__(
        self, client: Any, catalog: Catalog, main_model: str, timeout_seconds: float | None, *, is_live: bool
    ) -> None:
        self.client, self._catalog = client, catalog
        self._is_bedrock = isinstance(client, anthropic.AsyncAnthropicBedrock)
        if self._is_bedrock and importlib.util.find_spec("botocore") is None:
            # The SDK would find this out only when it reads a reply, which is billed by then.
            raise LabError("A Bedrock client needs one more package: pip install 'anthropic[bedrock]'.")
        is_government = str(getattr(client, "aws_region", "")).startswith("us-gov")
        self._bedrock_region = bedrock_region(main_model) or ("us-gov" if is_government else "global")
        self._options: dict[str, Any] = {"max_retries": 0}
        if timeout_seconds or client.timeout == anthropic.DEFAULT_TIMEOUT:
            self._options["timeout"] = httpx2.Timeout(timeout_seconds or SILENCE_SECONDS, connect=5)
        self._event_seconds = (timeout_seconds or PINGS_ONLY_SECONDS) if is_live else None

    def model_id(self, name: str) -> str:
        """The platform's id for a model. A name in a platform's own spelling is sent as it is."""
        model = self._catalog.api_id(name)
        if not model.startswith("claude-") or "@" in model:
            return model
        if self._is_bedrock:
            suffix = "-v1:0" if re.search(_DATE, model) else "-v1" if model == "claude-opus-4-6" else ""
            return f"{self._bedrock_region}.anthropic.{model}{suffix}"
        if isinstance(self.client, anthropic.AsyncAnthropicBedrockMantle):
            return f"anthropic.{re.sub(_DATE, '', model)}"
        if isinstance(self.client, anthropic.AsyncAnthropicVertex):
            return re.sub(_DATE, r"@\1", model)
        if isinstance(self.client, anthropic.AsyncAnthropicFoundry):  # a deployment's default name
            return re.sub(_DATE, "", model)
        return model

    async def send(self, body: dict[str, Any], response: Response, on_begin: Callable[[], None]) -> None:
        """Fills `response` as it arrives, so that a cut one keeps what came. A stall is a TimeoutError."""
        async with asyncio.timeout(self._event_seconds) as deadline:
            if not body["stream"]:
                whole = await self._post(body, cast_to=httpx2.Response)
                response.request_id = whole.headers.get("request-id", "")
                response.add(whole.json())
                return
            stream_class = anthropic.AsyncStream[object]
            async with await self._post(body, cast_to=object, stream=True, stream_cls=stream_class) as stream:
                response.request_id = stream.response.headers.get("request-id", "")
                async for event in stream:
                    response.add(event)
                    if event.get("type") == "message_start":
                        on_begin()
                    self._extend(deadline)

    def _extend(self, deadline: asyncio.Timeout) -> None:
        """A timer for each event would be slow, so the deadline moves only in steps of a hundredth."""
        if self._event_seconds and (due := deadline.when()) and not deadline.expired():
            later = asyncio.get_running_loop().time() + self._event_seconds
            if later - due > self._event_seconds / 100:
                deadline.reschedule(later)

    async def _post(self, body: dict[str, Any], **reading: Any) -> Any:
        if self._is_bedrock and (
            (model := self._catalog.find(body["model"])) is None or model.tokenizer == 1
        ):
            body = body | {"anthropic_version": _OLDER_BEDROCK_VERSION}
        # Cloud clients rewrite the body. The others take it encoded, which is much quicker.
        encoded, is_plain = msgspec.json.encode(body), isinstance(self.client, anthropic.AsyncAnthropic)
        payload = {"content": encoded} if is_plain else {"body": msgspec.json.decode(encoded)}
        try:
            return await self.client.post("/v1/messages", options=self._options, **payload, **reading)
        except anthropic.APIError:
            raise
        except Exception as error:  # each cloud's credential library has errors of its own
            raise UnsentError(f"{type(error).__name__}: {error}") from error

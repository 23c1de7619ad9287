"""An error response of the API."""

from typing import Any

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 400, *, headers: dict[str, str] | None = None, code: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        details = {"details": {"error_code": code}} if code else {}
        error = {"type": _ERROR_TYPES[status], "message": message, **details}
        self.body: dict[str, Any] = {"type": "error", "error": error, "request_id": None}


def not_served(path: str) -> Refusal:
    return Refusal(f"The emulator serves messages and count_tokens, not {path}.", 404)

"""Who may ask, and what the browser may do with a page.

The token travels in each address and never in a cookie. A browser sends a cookie to every port of a host, so another
user's server on this machine could collect it.
"""

import re
import secrets
from typing import Any

from flask import Flask, Response, request

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # With any port, since a tunnel may have its own.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # With no referrer at all, a form's Origin would be blank.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
REFUSAL = "Open the whole address that `phenomix review` printed. Its token is new each time that the command starts.\n"


def protect(app: Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> Response | None:
        host = request.headers.get("Host", "")
        ours = LOOPBACK.fullmatch(host) and request.headers.get("Origin") in (None, f"http://{host}")
        if ours and secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            return None
        return Response(REFUSAL, 403, mimetype="text/plain")

    @app.url_defaults
    def add_token(endpoint: str, values: dict[str, Any]) -> None:
        values["token"] = token

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

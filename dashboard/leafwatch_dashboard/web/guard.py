"""The password, and protection against requests from other sites."""

import hmac
import secrets
import threading
import time
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, Response, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from leafwatch.daemon.commands import RateLimit
from leafwatch.mqtt.credentials import read_password
from leafwatch.mqtt.settings import is_loopback
from leafwatch_dashboard.settings import Settings

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())


def _token() -> str:
    session.permanent = True
    return str(session.setdefault("token", secrets.token_urlsafe()))


def guard(app: Flask, settings: Settings, key: bytes) -> None:
    password = read_password(settings.password_file) if settings.password_file else ""
    app.secret_key = hmac.digest(key, password.encode(), "sha256")  # a new password logs everyone out
    app.config.update(
        SESSION_COOKIE_NAME=f"leafwatch-{settings.port}",  # cookies do not tell ports apart
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(settings.tls_cert),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=365),
        MAX_CONTENT_LENGTH=500_000,
    )
    app.jinja_env.globals.update(form_token=_token, has_password=bool(password))
    guesses, guessing = RateLimit(10, 6, time.monotonic), threading.Lock()

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        # Another site can point its own name at 127.0.0.1, and would then count as this one.
        if not password and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
            abort(403, "Without a password, this page answers only as localhost.")
        if request.method == "POST":
            from_here = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
            if not (from_here and "token" in session and _same(request.form.get("token", ""), session["token"])):
                abort(403, "That did not come from this page. Go back, reload it, and try again.")
        if password and not session.get("admitted") and request.endpoint not in ("login", "static"):
            return redirect(url_for("login"))
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response

    @app.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("login.html") if password else redirect("/")
        with guessing:
            if not guesses.allows():
                return render_template("login.html", error="Too many tries. Wait a minute."), 429
        if not _same(request.form.get("password", "").strip(), password):
            return render_template("login.html", error="That is not the password."), 401
        session.clear()
        session.update(admitted=True)
        _token()
        return redirect("/")

    @app.post("/logout")
    def logout() -> ResponseReturnValue:
        session.clear()
        return redirect("/")

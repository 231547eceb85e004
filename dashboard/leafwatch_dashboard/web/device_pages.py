"""One device's page, its pictures and its actions."""

import time
from collections.abc import Iterator
from contextlib import closing

import msgspec
from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from leafwatch.mqtt.messages import Report
from leafwatch_dashboard import charts, pictures, timeline
from leafwatch_dashboard.devices import Device
from leafwatch_dashboard.verdicts import disease_names, verdicts
from leafwatch_dashboard.web.context import database, device_or_404, farm
from leafwatch_dashboard.web.times import zone

pages = Blueprint("device", __name__, url_prefix="/camera/<device_id>")
_SPANS = {1: "Day", 7: "Week", 30: "Month", 365: "Year"}
_CHARTS = {
    "share": "Share of pictures that looked sick",
    "severity": "Share of the leaves with marks",
    "green": "Share of the view that is green",
}
_MARKS = ("seen", "treated", "false")
_FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}


def _days() -> int:
    days = request.args.get("days", 30, type=int)
    return days if days in _SPANS else 30


def _picture(device: Device) -> tuple[Report | None, float] | None:
    """What the latest picture shows, and when it was taken. Its diagnosis may still be on its way."""
    row = (
        database()
        .execute(
            "SELECT report, coalesce(at, pictures.received_at) FROM pictures LEFT JOIN diagnoses "
            "ON diagnoses.device = pictures.device AND id = diagnosis "
            "WHERE pictures.device = ? AND kind = 'thumbnail' AND diagnosis = ?",
            (device.id, device.thumbnail),
        )
        .fetchone()
    )
    return (msgspec.json.decode(row[0], type=Report) if row[0] else None, row[1]) if row else None


@pages.get("")
def page(device_id: str) -> str:
    device = device_or_404(device_id)
    alerts = database().execute(
        "SELECT *, EXISTS (SELECT 1 FROM pictures AS p WHERE p.device = alerts.device AND p.kind = 'thumbnail' "
        "AND p.diagnosis = alerts.diagnosis) AS has_picture FROM alerts WHERE device = ? "
        "ORDER BY is_open DESC, coalesce(raised_at, cleared_at) DESC LIMIT 20",
        (device.id,),
    )
    has_green = device.finds_symptoms or (device.newest and device.newest.green_cover_percent is not None)
    return render_template(
        "device.html",
        device=device,
        found=verdicts(device, farm().advice, time.time(), farm().receiver.connected),
        picture=_picture(device),
        alerts=alerts.fetchall(),
        gaps=timeline.gaps(database(), device.id),
        known=disease_names(device, farm().advice),
        days=_days(),
        spans=_SPANS,
        marks=_MARKS,
        charts={kind: title for kind, title in _CHARTS.items() if kind != "green" or has_green},
        chart_version=f"{(device.newest_at or 0) // 5:.0f}-{zone()}",
    )


@pages.get("/<any(thumbnail, photo):kind>/<diagnosis>.jpg")
def picture(device_id: str, kind: str, diagnosis: str) -> Response:
    return Response(
        pictures.find(database(), device_id, diagnosis, kind) or abort(404), mimetype="image/jpeg", headers=_FOREVER
    )


@pages.get("/<any(share, severity, green):kind>.svg")
def chart(device_id: str, kind: str) -> Response:
    now = time.time()
    series = timeline.series(database(), device_or_404(device_id).id, _days(), now, zone())
    return Response(charts.draw(kind, series, now, zone()), mimetype="image/svg+xml")


@pages.get("/diagnoses.csv")
def spreadsheet(device_id: str) -> Response:
    device, history, local = device_or_404(device_id), farm().history, zone()

    def lines() -> Iterator[str]:
        with closing(history.connect()) as connection:  # the request's own has closed by now
            yield from timeline.csv_lines(connection, device.id, local)

    headers = {"Content-Disposition": f'attachment; filename="{device.id}.csv"'}
    return Response(lines(), mimetype="text/csv", headers=headers)


@pages.post("/capture")
def capture(device_id: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    if farm().receiver.connected and device.availability == "online":
        farm().receiver.ask_for_capture(device.id)
        flash("The camera has been asked. Its picture should come within a minute or two.")
    else:
        flash("The camera cannot be reached now, so no photo was taken.")
    return redirect(url_for(".page", device_id=device.id))


@pages.post("/alerts/<alert_id>")
def mark(device_id: str, alert_id: str) -> ResponseReturnValue:
    if (chosen := request.form.get("mark")) not in _MARKS:
        abort(400)
    database().execute("UPDATE alerts SET mark = ? WHERE device = ? AND id = ?", (chosen, device_id, alert_id))
    return redirect(url_for(".page", device_id=device_id, _anchor="alerts"))


@pages.post("/remove")
def remove(device_id: str) -> ResponseReturnValue:
    database().execute("UPDATE devices SET removed = 1 WHERE id = ?", (device_or_404(device_id).id,))
    flash(f"{device_id} is off the list. Its history is kept, and it returns if it reports again.")
    return redirect(url_for("farm.fields"))

"""Parses the command line. Each command is imported only when it runs, since a device lacks the trainer."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from leafwatch import __version__
from leafwatch.errors import LeafwatchError

_RECIPES = ("field", "ildd", "wheat-rf")
_EXTRAS = {
    "trainer": {"amqtt", "joblib", "onnx", "scipy", "skl2onnx", "sklearn", "tqdm"},
    "deploy": {"tomli_w"},
}


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError("a seed is a whole number from 0 to 4294967295")
    return int(text)


def _patience(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1800:
        raise argparse.ArgumentTypeError("give whole seconds, from 1 to 1800")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="leafwatch", description="Diagnose leaf disease from photos.")
    parser.add_argument("--version", action="version", version=f"leafwatch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="train a small model and watch diagnoses arrive over MQTT")
    demo.add_argument("--photos", type=Path, metavar="DATA", help="class folders, instead of drawn leaves")
    demo.add_argument("--seconds", type=float, metavar="N", help="stop after watching for this long")

    train = commands.add_parser("train", help="fit a model to folders of photos")
    train.add_argument("data", nargs="+", type=Path, metavar="DATA", help="a folder with one folder per class")
    train.add_argument("--out", required=True, type=Path, metavar="MODEL", help="the .leafmodel file to write")
    train.add_argument("--recipe", choices=_RECIPES, default="field", help="default: %(default)s")
    train.add_argument("--backbone", metavar="NAME_OR_ONNX", help="add a network: mobilenet, dinov2 or a file")
    train.add_argument(
        "--unsure", action="append", default=[], type=Path, metavar="FOLDER", help="photos that must get no answer"
    )
    train.add_argument("--healthy", action="append", default=[], metavar="CLASS", help="a class that is healthy")
    train.add_argument("--credit", action="append", default=[], metavar="TEXT", help="whose photos these are")
    train.add_argument("--seed", type=_seed, default=0, metavar="N", help="the same seed gives the same model")

    evaluate = commands.add_parser("evaluate", help="score a model on photos that it was not trained on")
    evaluate.add_argument("data", type=Path, metavar="DATA", help="a folder with one folder per class")

    diagnose = commands.add_parser("diagnose", help="diagnose photos")
    diagnose.add_argument("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER")
    diagnose.add_argument("--crop", help="only this crop's classes compete")
    diagnose.add_argument("--explain", type=Path, metavar="DIR", help="write a LIME thumbnail and its weights there")
    diagnose.add_argument("--tile", type=int, metavar="PIXELS", help="treat each photo as a canopy, in tiles")

    for command in (evaluate, diagnose):
        command.add_argument("--model", required=True, help="a .leafmodel file, or a starter: wheat or crops")
        command.add_argument("--json", action="store_true", help="print JSON instead of a table")

    run = commands.add_parser("run", help="watch a camera and publish diagnoses over MQTT")
    run.add_argument("--once", action="store_true", help="take one frame, deliver what waits, and exit")
    check = commands.add_parser("check", help="try the config, model, camera, broker, disk and clock")
    snapshot = commands.add_parser("snapshot", help="take a marked-up picture, for aiming and focusing")
    snapshot.add_argument("--out", type=Path, default=Path("snapshot.jpg"), metavar="FILE", help="default: %(default)s")
    for command in (run, check, snapshot):
        command.add_argument("--config", required=True, type=Path, metavar="FILE")
    _add_fleet_commands(commands)
    return parser


def _add_fleet_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    deploy = commands.add_parser("deploy", help="install or update devices over ssh")
    deploy.add_argument("--model", help="a .leafmodel file or a starter; default: the config's, then the device's")
    deploy.add_argument("--dry-run", action="store_true", help="say what would change, and how much would be sent")
    deploy.add_argument("--replace", action="store_true", help="let a new machine take over a known device_id")
    status = commands.add_parser("status", help="show each device's release and health")
    rollback = commands.add_parser("rollback", help="return devices to the release before")
    logs = commands.add_parser("logs", help="show the end of each device's log")
    logs.add_argument("--lines", type=int, default=50, metavar="N", help="default: %(default)s")
    aim = commands.add_parser("aim", help="fetch a snapshot from each device")
    for command in (deploy, status, rollback, logs, aim):
        command.set_defaults(module="fleet")
        command.add_argument("hosts", nargs="*", metavar="HOST", help="as for ssh, such as pi@north")
        command.add_argument("--config", "--inventory", type=Path, metavar="FILE", help="a config or an inventory")
        command.add_argument("--ssh-config", type=Path, metavar="FILE", help="instead of ~/.ssh/config")
    for command in (deploy, rollback):
        command.add_argument(
            "--patience", type=_patience, default=180, metavar="SECONDS", help="for a release to prove itself"
        )


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 in any locale
    logging.basicConfig(format="%(message)s")
    if arguments.command in ("run", "diagnose", "check", "snapshot"):
        # The matrices are small: more threads would only cost memory. NumPy and OpenCV read these at import.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    try:
        module = getattr(arguments, "module", arguments.command)
        exit_code: int = importlib.import_module(f"leafwatch_cli.{module}").run(arguments)
        return exit_code
    except LeafwatchError as error:
        print(f"leafwatch: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        if not (extra := next((name for name, packages in _EXTRAS.items() if error.name in packages), None)):
            raise
        print(
            f"leafwatch: '{arguments.command}' needs the {extra} extra; in a checkout, run: pip install '.[{extra}]'",
            file=sys.stderr,
        )
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"leafwatch: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1

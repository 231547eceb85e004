"""leafwatch train"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from leafwatch.errors import DataError
from leafwatch_cli.progress import PrintedProgress
from leafwatch_cli.tables import percent, plain
from leafwatch_trainer.data.archives import unpacked
from leafwatch_trainer.data.dataset import Photo, source_name
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.studies.evaluation import evaluate
from leafwatch_trainer.studies.left_out import source_trials
from leafwatch_trainer.training import Options, train

_SHARES = ("accuracy", "answered", "wrong")


def _scores(photos: str, *shares: float) -> str:
    accuracy, answered, wrong = map(percent, shares)
    return plain(f"On {photos}: first candidate right {accuracy}, answered {answered}, wrong answer {wrong}.")


def run(arguments: Namespace) -> int:
    with unpacked(arguments.data) as data:
        _train(data, arguments)
    return 0


def _train(data: Sequence[Path], arguments: Namespace) -> None:
    options = Options(arguments.recipe, arguments.healthy, arguments.unsure, arguments.credit, arguments.seed)
    executor, progress = Executor(arguments.cluster), PrintedProgress()
    manifest = train(data, arguments.out, options, executor, progress)
    assert progress.audit
    print(f"Features: {executor.computed['Features']} photos extracted. Any others were in the cache.")
    print(
        f"Wrote {arguments.out}: {len(manifest.classes)} classes from {manifest.scores['photos']:.0f} photos.",
        flush=True,
    )
    _print_left_out(progress.audit.photos, options, executor)
    print(_scores("held-out photos", *(manifest.scores[f"validation_{name}"] for name in _SHARES)))
    if progress.audit.test_photos:
        result = evaluate(arguments.out, progress.audit.test_photos, also_healthy=options.healthy)[0]
        print(_scores(f"the {result.photos} test photos", *(getattr(result, name) for name in _SHARES)))


def _print_left_out(photos: Sequence[Photo], options: Options, executor: Executor) -> None:
    lines, rows, sources = [], [], {photo.source for photo in photos}
    for trial in source_trials(photos):
        name = source_name(trial.name, sources)
        try:
            result = trial.run(options, executor)[0]
        except DataError as error:
            lines.append(plain(f"  {name} cannot be left out. {error}"))
            continue
        rows.append([getattr(result, share) for share in _SHARES])
        lines.append(f"  {_scores(f'{name}, left out ({result.photos} photos)', *rows[-1])}")
    if rows:
        print(_scores("a source that the model has not seen", *map(mean, zip(*rows, strict=True))))
        print("  Expect this on a new farm. It is the mean of these:")
    print(*lines, sep="\n", end="\n" if lines else "")

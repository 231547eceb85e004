"""leafwatch train"""

from argparse import Namespace

from leafwatch_cli.tables import percent
from leafwatch_trainer.training import Options, train


def run(arguments: Namespace) -> int:
    options = Options(
        arguments.recipe, arguments.backbone, arguments.healthy, arguments.unsure, arguments.credit, arguments.seed
    )
    manifest = train(arguments.data, arguments.out, options)
    scores = manifest.scores
    print(f"Wrote {arguments.out}: {len(manifest.classes)} classes from {scores['photos']:.0f} photos.")
    accuracy, answered, wrong = (percent(scores[f"validation_{name}"]) for name in ("accuracy", "answered", "wrong"))
    print(f"On held-out photos: first candidate right {accuracy}, answered {answered}, wrong answer {wrong}.")
    return 0

"""leafwatch train"""

from argparse import Namespace

from leafwatch_cli.tables import percent
from leafwatch_trainer.training import train


def run(arguments: Namespace) -> int:
    manifest = train(
        arguments.data, arguments.out, arguments.recipe, arguments.healthy, arguments.seed, arguments.credit
    )
    scores = manifest.scores
    print(f"Wrote {arguments.out}: {len(manifest.classes)} classes from {scores['photos']:.0f} photos.")
    print(f"On held-out photos, the first candidate was right for {percent(scores['validation_accuracy'])}.")
    return 0

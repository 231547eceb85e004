"""leafwatch train"""

from argparse import Namespace

from leafwatch_cli.tables import percent, plain
from leafwatch_trainer.audit import Audited, sentences
from leafwatch_trainer.dataset import Photo
from leafwatch_trainer.evaluation import evaluate
from leafwatch_trainer.training import Options, train
from leafwatch_trainer.workforce import Workforce


def _print_scores(photos: str, *shares: float) -> None:
    accuracy, answered, wrong = map(percent, shares)
    print(f"On {photos}: first candidate right {accuracy}, answered {answered}, wrong answer {wrong}.")


def run(arguments: Namespace) -> int:
    options = Options(arguments.recipe, arguments.healthy, arguments.unsure, arguments.credit, arguments.seed)
    workforce, test_photos = Workforce(arguments.cluster), list[Photo]()

    def on_audit(audited: Audited) -> None:
        print("\n".join(map(plain, sentences(audited.audit))), flush=True)
        test_photos.extend(audited.test_photos)

    manifest = train(arguments.data, arguments.out, options, workforce, on_audit)
    scores = manifest.scores
    print(
        f"Features: {workforce.computed['Features']} photos extracted, {workforce.reused['Features']} from the cache."
    )
    print(f"Wrote {arguments.out}: {len(manifest.classes)} classes from {scores['photos']:.0f} photos.")
    _print_scores("held-out photos", *(scores[f"validation_{name}"] for name in ("accuracy", "answered", "wrong")))
    if test_photos:
        result = evaluate(arguments.out, test_photos)[0]
        _print_scores(f"the {result.photos} test photos", result.accuracy, result.answered, result.wrong)
    return 0

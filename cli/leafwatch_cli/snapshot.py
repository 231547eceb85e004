"""leafwatch snapshot"""

import statistics
from argparse import Namespace
from collections import Counter
from pathlib import Path

from leafwatch.arrays import Rgb
from leafwatch.cameras.sources import open_camera
from leafwatch.daemon.aim import tiling_in_use
from leafwatch.daemon.config import read_config
from leafwatch.diagnosis.aiming import novelty_by_tile_size, view_tiles
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.quality import DEFAULT_LIMITS
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.errors import ConfigError
from leafwatch.explanation.aiming_picture import draw_aiming_picture
from leafwatch.model.model import Model, load_model
from leafwatch.wording import doubt_of
from leafwatch_cli.models import ready_model
from leafwatch_cli.tables import plain, table


def run(arguments: Namespace) -> int:
    config, base, out = read_config(arguments.config), arguments.config.parent, arguments.out
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise ConfigError(f"--out must name a .jpg or .png file, not {out}.")
    # The capture comes first, so the camera's library and the model are never in memory together.
    rgb = open_camera(config.camera, base, Path(config.state_dir)).capture().rgb
    model, tiling = load_model(ready_model(config.model, base)), tiling_in_use(config)
    diagnoser = Diagnoser(model, config.crop, tiling)
    views = view_tiles(diagnoser.judge, rgb, tiling)
    draw_aiming_picture(rgb, views).save(out, quality=88)

    tiles = list(views.values())
    leafy = [tile for tile in tiles if tile.verdict.lesion_share is not None]
    counts = ", ".join(f"{count} {words}" for words, count in Counter(tile.words for tile in tiles).most_common())
    sharpness = statistics.median(tile.sharpness for tile in leafy or tiles)
    print(f"Wrote {out}: {rgb.shape[1]} x {rgb.shape[0]}, with all but the leaves dimmed.")
    print(f"Tiles of {tiling.tile_pixels} pixels: {counts}.")
    print(f"Leaves cover {100 * sum(tile.leaf_mask.mean() for tile in leafy) / len(tiles):.0f}% of the tiles.")
    print(f"Sharpness: {sharpness:.2f}. Focus for the highest figure; under {DEFAULT_LIMITS.min_sharpness} is blurred.")
    if not leafy:
        print("No tile shows a leaf; aim the camera at the crop.")
    elif isinstance(model, Model):
        _print_best_tile_size(model, rgb, tiling)
    else:
        diagnosis = diagnoser.diagnose(rgb, "")
        print(plain(f"The whole frame is {diagnosis.status.replace('_', ' ')}: {diagnosis.reason or diagnosis.label}."))
        if diagnosis.reason_code in ("little_green", "hidden_plant"):
            print(doubt_of(diagnosis.reason_code).remedy)
    return 0


def _print_best_tile_size(model: Model, rgb: Rgb, tiling: Tiling) -> None:
    if not (novelty := novelty_by_tile_size(model, rgb, tiling)):
        return
    print("\n" + table([("tile_pixels", "novelty"), *((str(k), f"{v:.1f}") for k, v in novelty.items())]))
    best, limit = min(novelty, key=novelty.__getitem__), model.manifest.refusal.max_novelty
    print(f"\nThe model finds tile_pixels = {best} most familiar. It answers below a novelty score of {limit:.1f}.")
    if novelty[best] > limit:
        print("Even that is unfamiliar to it, so expect `unsure` until it has been taught this field.")

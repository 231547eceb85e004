"""leafwatch snapshot"""

import statistics
from argparse import Namespace
from collections import Counter
from pathlib import Path

from leafwatch.cameras.sources import open_camera
from leafwatch.daemon.config import read_config
from leafwatch.diagnosis.aiming import strangeness_by_tile_size, view_tiles
from leafwatch.diagnosis.closeup import Examiner
from leafwatch.diagnosis.quality import MIN_SHARPNESS
from leafwatch.errors import ConfigError
from leafwatch.explanation.aiming_picture import draw_aiming_picture
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch_cli.tables import table


def run(arguments: Namespace) -> int:
    config, base, out = read_config(arguments.config), arguments.config.parent, arguments.out
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise ConfigError(f"--out must name a .jpg or .png file, not {out}.")
    # The capture comes first, so the camera's library and the model are never in memory together.
    rgb = open_camera(config.camera, base, Path(config.state_dir)).capture().rgb
    model, tiling = load_model(find_model(config.model, base)), config.camera.tiling
    tiles = view_tiles(Examiner(model, config.crop), rgb, tiling)
    draw_aiming_picture(rgb, tiles).save(out, quality=88)

    statuses = Counter(tile.finding.status.replace("_", " ") for tile in tiles)
    sharpness = statistics.median(tile.sharpness for tile in [t for t in tiles if t.finding.leaf_share] or tiles)
    print(f"Wrote {out}: {rgb.shape[1]} x {rgb.shape[0]}, with all but the leaves dimmed.")
    print(f"Tiles of {tiling.tile_pixels} pixels: {', '.join(f'{n} {name}' for name, n in statuses.most_common())}.")
    print(f"Leaves cover {100 * statistics.mean(tile.finding.leaf_share for tile in tiles):.0f}% of the tiles.")
    print(f"Sharpness: {sharpness:.2f}. Focus for the highest figure; under {MIN_SHARPNESS} is blurred.")
    if not (strangeness := strangeness_by_tile_size(model, rgb, tiling)):
        print("No tile shows a leaf; aim the camera at the crop.")
        return 0
    print("\n" + table([("tile_pixels", "strangeness"), *((str(k), f"{v:.1f}") for k, v in strangeness.items())]))
    best, limit = min(strangeness, key=strangeness.__getitem__), model.manifest.refusal.max_strangeness
    print(f"\nThe model finds tile_pixels = {best} most familiar. It answers below a strangeness of {limit:.1f}.")
    if strangeness[best] > limit:
        print("Even that is strange to it, so expect `unsure` until it has been taught this field.")
    return 0

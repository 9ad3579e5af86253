"""Train a 2x upscaler on your pictures, export it to WebGL and mpv, and enlarge a photo with it."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm, trange

import glbackend as gb
from glbackend import viz
from glbackend.pictures import DEFAULT_PICTURE, Filter, read_picture, to_image, write_picture

CHANNELS = [3, 16, 16, 12]  # the last are RGB for each of the 2 x 2 pixels that one becomes
CROPS, CROP = 8, 24  # pieces of small pictures in a training step, and their side
LONGEST_SIDE = 1024  # larger pictures are shrunk, which also hides their noise and JPEG blocks
SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
RESULTS = ("weights.safetensors", "comparison.png", "small.png", "upscaler.glsl")
RESULT_FOLDERS = ("web", "enlarged")
optimizer = gb.optimizers.adam(0.005, epsilon=1e-9)


def bicubic(images):
    return gb.resize_bicubic(images, [2 * side for side in images.shape[1:3]])


def network(layers, images):
    """Bicubic, plus a correction made from each pixel's difference from its neighbours."""
    padded = gb.mirror_pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    x = 8 * (images - gb.depthwise_conv2d(padded, np.full((3, 3, 3, 1), 1 / 9), pad="valid"))
    for kernel, bias in layers[:-1]:
        x = gb.relu(gb.conv2d(x, kernel, pad="same") + bias)
    kernel, bias = layers[-1]
    return bicubic(images) + gb.depth_to_space(0.05 * (gb.conv2d(x, kernel, pad="same") + bias), 2)


@gb.jit
def train_step(layers, state, small, large):
    slopes = gb.grad(lambda layers: gb.absolute_difference(large, network(layers, small)))(layers)
    return optimizer.update(layers, slopes, state)


def random_crops(pairs, rng):
    """A batch of pieces of small pictures, and the same pieces of the large ones."""
    crops = []
    for index in rng.integers(len(pairs), size=CROPS):
        small, large = pairs[index]
        y, x = (rng.integers(side - CROP + 1) for side in small.shape[:2])
        small = small[y : y + CROP, x : x + CROP]
        large = large[2 * y : 2 * (y + CROP), 2 * x : 2 * (x + CROP)]
        # Turns and shuffled colours make a few pictures go further.
        turns, colours = rng.integers(4), rng.permutation(3)
        crops.append([np.rot90(crop, turns)[..., colours] for crop in (small, large)])
    return [np.stack(batch) / np.float32(255) for batch in zip(*crops, strict=True)]


def untrained_layers():
    rng = np.random.default_rng(0)
    layers = [
        (gb.tensor(rng.standard_normal((3, 3, m, n)) / (3 * m**0.5)), gb.zeros([n]))
        for m, n in itertools.pairwise(CHANNELS)
    ]
    layers[-1] = gb.tree_map(gb.zeros_like, layers[-1])  # start as plain bicubic
    return layers


def train(layers, pairs, steps):
    rng = np.random.default_rng(1)
    state = optimizer.init(layers)
    for step in trange(steps, desc="training", disable=None):
        state["learning_rate"] = gb.tensor(optimizer.learning_rate * (1 - step / steps))
        layers, state = train_step(layers, state, *random_crops(pairs, rng))
    return layers


def pair_of(picture):
    """The picture at half size and at full size, both in 8 bits."""
    height, width = (side // 2 for side in picture.shape[:2])
    large = to_image(picture[: 2 * height, : 2 * width])
    return np.asarray(large.resize((width, height), Image.Resampling.BICUBIC)), np.asarray(large)


def find_pictures(paths, out):
    """Folders are searched, but not for the results of an earlier run that lie within them."""
    files = []
    for path in paths:
        inside = [file for file in path.rglob("[!.]*") if file.suffix.lower() in SUFFIXES]
        if path.resolve() in out.resolve().parents:
            inside = [file for file in inside if out.resolve() not in file.resolve().parents]
        files += sorted(inside) if path.is_dir() else [path]
    if paths and not files:
        raise ValueError(f"there is no picture in {', '.join(map(str, paths))}")
    return files


def read_pairs(files):
    """The pairs by name. A picture that comes twice is kept once."""
    if not files:
        print("No pictures were given, so the two halves of the default picture stand in for two.")
        left, right = np.array_split(read_picture(), 2, axis=1)
        return {"left half": pair_of(left), "right half": pair_of(right)}
    pairs = {}
    for file in tqdm(files, desc="reading", leave=False, disable=None):
        picture = read_picture(file, longest_side=LONGEST_SIDE)
        if min(picture.shape[:2]) < 2 * CROP:
            raise ValueError(f"{file} is too small: each side needs {2 * CROP} pixels")
        small, large = pair_of(picture)
        if not any(np.array_equal(small, other) for other, _ in pairs.values()):
            pairs[str(file)] = small, large
    if len(pairs) < 2:
        raise ValueError(f"training and testing need two different pictures, not {len(pairs)}")
    return pairs


def psnr(found, wanted):
    return -10 * np.log10(max(np.mean((found - wanted) ** 2), 1e-10))


def compare(upscale, pairs):
    """Print each picture's PSNR. Returns a row for each: bicubic, the network, the original."""
    print("PSNR in dB, on pictures that training did not see:\nbicubic  network")
    rows, scores = [], []
    for name, (small, large) in pairs.items():
        batch, wanted = gb.tensor(small[None] / 255), large / 255
        results = [f(batch).numpy()[0].clip(0, 1) for f in (bicubic, upscale)]
        scores.append([psnr(result, wanted) for result in results])
        print("{:7.2f}  {:7.2f}  {}".format(*scores[-1], name))
        rows.append(np.hstack([close_up(picture) for picture in (*results, wanted)]))
    print("{:7.2f}  {:7.2f}  mean".format(*np.mean(scores, axis=0)))
    return np.vstack(rows)


def close_up(picture, side=128):
    """The middle of a picture, with each pixel drawn 3 x 3, in a black frame."""
    y, x = (max(0, length - side) // 2 for length in picture.shape[:2])
    piece = picture[y : y + side, x : x + side].repeat(3, 0).repeat(3, 1)
    return np.pad(piece, [(2, 2 + 3 * side - length) for length in piece.shape[:2]] + [(0, 0)])


def check_results(out, inputs, photos):
    """Refuse now what would fail only after the training."""
    out.mkdir(parents=True, exist_ok=True)
    for name in RESULT_FOLDERS:
        (out / name).mkdir(exist_ok=True)
    if len({enlarged(out, photo).name.casefold() for photo in photos}) < len(photos):
        raise ValueError("two of the photos to enlarge have the same name")
    inputs = {file.resolve() for file in (*inputs, *photos)}
    for result in (*(out / name for name in RESULTS), *(enlarged(out, p) for p in photos)):
        if result.is_dir() or result.resolve() in inputs:
            raise ValueError(f"{result} would be overwritten; choose another --out")
    with tempfile.TemporaryDirectory(dir=out) as folder:
        for photo in photos:
            trial = Path(folder, enlarged(out, photo).name)
            Filter(bicubic, size=(8, 8), drop="frames").write(photo, trial)


def enlarged(out, photo):
    return (
        out / "enlarged" / (photo.name if photo.suffix.lower() in SUFFIXES else f"{photo.stem}.png")
    )


def export_page(layers, size, folder):
    gb.export_webgl(lambda picture: network(layers, picture), np.zeros((1, *size, 3)), folder)


def parser_of_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pictures", nargs="*", type=Path, help="files, or folders of them")
    add("--out", type=Path, default=Path("upscaler"), help="the folder to write")
    add("--steps", type=viz.positive, default=1500, help="of training")
    add("--weights", type=Path, help="use these weights of an earlier run, and do not train")
    add("--enlarge", type=Path, nargs="+", metavar="PHOTO", help="default: the first picture")
    add("--web-size", type=viz.positive, nargs=2, metavar=("HEIGHT", "WIDTH"))
    return parser


def main(argv=None):
    parser = parser_of_options()
    options = parser.parse_args(argv)
    out, layers = options.out, untrained_layers()
    try:
        files = find_pictures(options.pictures, out)
        pairs = read_pairs(files)
        photos = options.enlarge or files[:1] or [DEFAULT_PICTURE]
        check_results(out, files, photos)
        if options.weights:
            layers = gb.load_weights(options.weights, like=layers)
        if options.web_size:
            with tempfile.TemporaryDirectory() as folder:
                export_page(layers, options.web_size, folder)
    except (OSError, MemoryError, ValueError) as error:
        parser.error(str(error))

    # Every fourth picture, up to eight, is kept from training to test on.
    unseen = {name: pairs.pop(name) for name in list(pairs)[::4][:8]}
    if not options.weights:
        print(f"Pictures to train on: {len(pairs)}. Held out: {len(unseen)}.")
        layers = train(layers, list(pairs.values()), options.steps)
        gb.save_weights(layers, out / "weights.safetensors")
        print(f"Saved {out / 'weights.safetensors'}")

    upscale = gb.jit(lambda picture: network(layers, picture))
    write_picture(out / "comparison.png", compare(upscale, unseen))
    small, _ = next(iter(unseen.values()))
    write_picture(out / "small.png", small)
    export_page(layers, options.web_size or small.shape[:2], out / "web")
    gb.export_mpv(upscale, out / "upscaler.glsl")
    print(f"Wrote comparison.png, small.png, web/ and upscaler.glsl in {out}")
    enlarge = Filter(upscale, drop="frames", progress=True)
    for photo in photos:
        print(f"Enlarged {photo} to {enlarge.write(photo, enlarged(out, photo))}")


if __name__ == "__main__":
    main()

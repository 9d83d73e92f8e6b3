"""Writes a picture in many forms, and what Pillow and transformers make of it, for tests/image."""

import io
import json
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from transformers import DeiTImageProcessorPil, ViTImageProcessorPil

FIXTURES = Path(__file__).resolve().parents[1] / "image" / "fixtures"
RANDOM = np.random.default_rng(0)
RGBA = RANDOM.integers(0, 256, (4, 8, 4), dtype=np.uint8)
DEEP = RANDOM.integers(0, 65536, (4, 8, 3), dtype=np.uint16)
NOISE = Image.fromarray(RANDOM.integers(0, 256, (17, 23, 3), dtype=np.uint8))
PROCESSORS: list[dict[str, Any]] = [
    {"size": 4},
    {"size": {"height": 4, "width": 4}, "resample": 3, "do_normalize": False},
    {"size": 4, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]},
    {"size": 4, "do_rescale": False, "image_mean": 100, "image_std": 50},
    {"size": {"shortest_edge": 7}, "do_center_crop": True, "crop_size": 4, "rescale_factor": 0.1},
    {"do_resize": False, "do_center_crop": True, "crop_size": {"height": 4, "width": 4}},
    {"image_processor_type": "DeiTImageProcessor", "size": 7, "crop_size": 4},
]


def saved(image: Any, kind: str, orientation: int = 0, **options: Any) -> bytes:
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def interlaced_deep_png() -> bytes:
    """Pillow reads both of these features, and writes neither."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
    passes = [DEEP[y::down, x::across] for x, y, across, down in [*adam7, (0, 1, 1, 2)]]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for part in passes for row in part)
    header = b"IHDR" + struct.pack(">IIBBBBB", 8, 4, 16, 2, 0, 0, 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    )


def bmp(bits: int, packing: int, table: bytes, pixels: bytes, height: int = 4) -> bytes:
    colours = len(table) // 4 if bits <= 8 else 0
    start = 54 + len(table)
    fields = (start + len(pixels), 0, start, 40, 8, height, 1, bits, packing, 0, 0, 0, colours, 0)
    return b"BM" + struct.pack("<4I2i2H6I", *fields) + table + pixels


def pictures() -> dict[str, bytes]:
    rgba = Image.fromarray(RGBA)
    rgb, palette = rgba.convert("RGB"), rgba.convert("RGB").quantize(16)
    grey, deep_grey = rgb.convert("L"), Image.fromarray(DEEP[..., 0].copy())
    inks = Image.frombytes("CMYK", rgba.size, rgba.tobytes())
    cmyk = saved(inks, "JPEG")
    transform = cmyk.index(b"Adobe") + 11
    table, noise = RGBA.tobytes()[:64], DEEP.tobytes()
    return {
        "plain.jpg": saved(rgb, "JPEG"),
        "subsampled.jpg": saved(NOISE, "JPEG", subsampling=2),
        "grey.jpg": saved(grey, "JPEG"),
        "cmyk.jpg": cmyk,
        "ycck.jpg": cmyk[:transform] + b"\2" + cmyk[transform + 1 :],
        "progressive.jpg": saved(rgb, "JPEG", progressive=True),
        "exif-6.jpg": saved(rgb, "JPEG", 6),
        "xmp-8.jpg": saved(rgb, "JPEG", xmp=b'<rdf:Description tiff:Orientation="8"/>'),
        "exif-1-xmp-6.jpg": saved(rgb, "JPEG", 1, xmp=b"<tiff:Orientation>6</tiff:Orientation>"),
        "really-png.jpg": saved(rgb, "PNG"),
        "noise.png": saved(NOISE, "PNG"),
        "grey.png": saved(grey, "PNG"),
        "grey-alpha.png": saved(rgba.convert("LA"), "PNG"),
        "one-bit.png": saved(grey.convert("1"), "PNG"),
        "palette.png": saved(palette, "PNG", transparency=3),
        "rgba.png": saved(rgba, "PNG"),
        "16-bit-grey.png": saved(deep_grey, "PNG"),
        "16-bit-interlaced.png": interlaced_deep_png(),
        **{f"exif-{turn}.png": saved(rgb, "PNG", turn) for turn in range(2, 9)},
        "lossy.webp": saved(rgb, "WEBP"),
        "rgba-exif-8.webp": saved(rgba, "WEBP", 8, lossless=True),
        "animated.webp": saved(rgb, "WEBP", save_all=True, append_images=[grey]),
        "rgba-lzw.tif": saved(rgba, "TIFF", compression="tiff_lzw"),
        "cmyk.tif": saved(inks, "TIFF"),
        "palette.tif": saved(palette, "TIFF"),
        "exif-6.tif": saved(rgb, "TIFF", 6),
        "16-bit-grey.tif": saved(deep_grey, "TIFF"),
        "padded.bmp": saved(NOISE.crop((0, 0, 5, 3)), "BMP"),
        "rgba.bmp": saved(rgba, "BMP"),
        "one-bit.bmp": saved(grey.convert("1"), "BMP"),
        "palette.bmp": saved(palette, "BMP"),
        "four-bit-top-down.bmp": bmp(4, 0, table, noise[:16], height=-4),
        "565.bmp": bmp(16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), noise[:64]),
        "runs-8.bmp": bmp(8, 1, table, bytes([5, 9, 0, 3, 1, 2, 3, 0, 0, 0] * 4 + [0, 1])),
        "runs-4.bmp": bmp(4, 2, table, bytes([4, 0x9A, 0, 4, 0x12, 0x34, 0, 0] * 4 + [0, 1])),
    }


def described(image: Any) -> dict[str, Any]:
    return {"width": image.width, "height": image.height, "hex": image.tobytes().hex()}


def decoded(data: bytes) -> dict[str, Any]:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode == "I;16":  # Pillow would clip it at 255.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    return described(image.convert("RGB"))


def processed(config: dict[str, Any]) -> dict[str, Any]:
    kind = DeiTImageProcessorPil if "image_processor_type" in config else ViTImageProcessorPil
    values = kind.from_dict(dict(config))(NOISE, return_tensors="np").pixel_values
    return {"config": config, "values": [float(f"{value:.7g}") for value in values.flat]}


def write_lines(name: str, rows: list[dict[str, Any]]) -> None:
    (FIXTURES / name).write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


def main() -> None:
    FIXTURES.mkdir(exist_ok=True)
    files = pictures()
    for name, data in files.items():
        (FIXTURES / name).write_bytes(data)
    (FIXTURES / "floats.tif").write_bytes(saved(NOISE.crop((0, 0, 2, 2)).convert("F"), "TIFF"))
    write_lines("decoded.json", [{"file": name} | decoded(data) for name, data in files.items()])
    write_lines(
        "resized.json",
        [
            {"filter": int(resample)} | described(NOISE.resize(size, resample))
            for resample in Image.Resampling
            for size in [(7, 5), (37, 2), (2, 34), (23, 3)]
        ],
    )
    write_lines("processed.json", [processed(config) for config in PROCESSORS])


if __name__ == "__main__":
    main()

"""A 100 × 100 sheet to draw a subject on, which is then set into a scene at random."""

import colorsys
import io
from collections.abc import Callable
from random import Random
from typing import TypeAlias

from PIL import Image, ImageDraw, ImageOps

Colour: TypeAlias = tuple[int, int, int] | str
SIZE = 256
#: Drawn this many pixels to the unit and then shrunk, because Pillow does not smooth edges.
_SCALE = 5


class Canvas:
    def __init__(self, chance: Random) -> None:
        self.chance = chance
        self._sheet = Image.new("RGBA", (100 * _SCALE, 100 * _SCALE))
        self._draw = ImageDraw.Draw(self._sheet)

    def colour(self, lightness: float = 0.5, saturation: float = 0.6) -> Colour:
        red, green, blue = colorsys.hls_to_rgb(self.chance.random(), lightness, saturation)
        return round(255 * red), round(255 * green), round(255 * blue)

    def oval(self, colour: Colour, *box: float) -> None:
        self._draw.ellipse(_scaled(box), fill=colour)

    def dot(self, colour: Colour, x: float, y: float, radius: float) -> None:
        self.oval(colour, x - radius, y - radius, x + radius, y + radius)

    def box(self, colour: Colour, *box: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle(_scaled(box), radius * _SCALE, fill=colour)

    def shape(self, colour: Colour, *points: float) -> None:
        self._draw.polygon(_scaled(points), fill=colour)

    def line(self, colour: Colour, *points: float, width: float = 1.5) -> None:
        self._draw.line(_scaled(points), fill=colour, width=round(width * _SCALE), joint="curve")

    def arc(self, colour: Colour, start: float, end: float, *box: float, width: float = 1.5) -> None:
        self._draw.arc(_scaled(box), start, end, fill=colour, width=round(width * _SCALE))

    def jpeg(self, tilt: float) -> bytes:
        chance = self.chance
        scene = Image.new("RGB", (SIZE, SIZE), self.colour(0.9, 0.45))
        scene.paste(self.colour(0.83, 0.3), (0, chance.randint(170, 220), SIZE, SIZE))
        side = chance.randint(200, 245)
        subject = ImageOps.mirror(self._sheet) if chance.random() < 0.5 else self._sheet
        subject = subject.rotate(chance.uniform(-tilt, tilt)).resize((side, side), Image.Resampling.BILINEAR)
        scene.paste(subject, (chance.randint(0, SIZE - side), chance.randint(0, SIZE - side)), subject)
        file = io.BytesIO()
        scene.save(file, "JPEG", quality=88)
        return file.getvalue()


def draw(subject: Callable[[Canvas], None], chance: Random, tilt: float = 25) -> bytes:
    subject(canvas := Canvas(chance))
    return canvas.jpeg(tilt)


def _scaled(numbers: tuple[float, ...]) -> list[float]:
    return [number * _SCALE for number in numbers]

"""Pictures that simulated workers tell apart by their colour."""

import io
import zipfile

from PIL import Image


def picture(number):
    """Odd ones are red, which is a yes. The green and blue spell the number."""
    buffer = io.BytesIO()
    Image.new("RGB", (32, 24), (220 * (number % 2), number // 100, number % 100)).save(buffer, "PNG")
    return buffer.getvalue()


def number_of(content):
    _, hundreds, rest = Image.open(io.BytesIO(content)).getpixel((0, 0))
    return 100 * hundreds + rest


def key(number):
    return f"secret-{number:04}.png"


def truth(number):
    return "yes" if number % 2 else "no"


def lie(number):
    return truth(number + 1)


def archive(count):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for number in range(count):
            zipped.writestr(key(number), picture(number))
    return buffer.getvalue()

"""The things in the demo's pictures, each plain enough to tell at a glance."""

import math

from crowdweb.server.demo.canvas import Canvas, Colour

INK, PINK, WOOD, SEA = "#2b2d33", "#f2a3ae", "#7a4b2a", "#3f8fd2"


def computer_mouse(c: Canvas) -> None:
    c.arc(INK, 270, 360, 26, 12, 51, 42)
    c.arc(INK, 90, 180, 22, 0, 56, 13.5)
    c.box(INK, 30, 25, 70, 91, radius=19)
    shell = c.chance.choice(["#f4f4f6", "#c3c8d1", c.colour(0.55), c.colour(0.65)])
    c.box(shell, 31.5, 26.5, 68.5, 89.5, radius=18)
    c.line(INK, 50, 26, 50, 54)
    c.line(INK, 31, 54, 69, 54)
    c.box(INK, 46.5, 33, 53.5, 47, radius=3)


def animal_mouse(c: Canvas) -> None:
    fur = c.chance.choice(["#8d8f96", "#a98467", "#6f6a68", "#b5a79a"])
    c.arc("#dd8593", 70, 270, 6, 40, 36, 72, width=2)
    c.oval(fur, 20, 42, 70, 76)
    c.dot(fur, 72, 37, 9)
    c.dot(PINK, 72, 37, 5.5)
    c.dot(fur, 67, 55, 13)
    c.shape(fur, 72, 43, 92, 60, 69, 68)
    c.dot(fur, 57, 39, 11)
    c.dot(PINK, 57, 39, 7.5)
    c.dot(INK, 74, 53, 2)
    c.dot("#d9667a", 91, 60, 3)
    for x in (30, 55):
        c.oval(PINK, x, 73, x + 12, 79)
    for x in (76, 83, 90):
        c.line(INK, 84, 62, x, 73, width=0.5)


def _shoe(c: Canvas, metal: Colour, x: float, y: float, radius: float) -> None:
    width = radius * 0.42
    c.arc(metal, -42, 222, x - radius, y - radius * 1.15, x + radius, y + radius * 1.15, width=width)
    for side in (-1, 1):
        heel = x + side * radius * 0.66
        c.box(metal, heel - width * 0.7, y - radius * 0.88, heel + width * 0.7, y - radius * 0.5, radius=1)


def horseshoe(c: Canvas) -> None:
    _shoe(c, c.chance.choice(["#5d636e", "#7d848f", "#8a5a3c", "#44484f"]), 50, 48, 33)
    for angle in map(math.radians, (-14, 12, 38, 64, 116, 142, 168, 194)):
        c.dot("#f1efe9", 50 + 26 * math.cos(angle), 48 + 31 * math.sin(angle), 1.8)


def necklace(c: Canvas) -> None:
    gold = c.chance.choice(["#c9971c", "#d4a72c", "#b8860b"])
    for step in range(17):
        for side in (-1, 1):
            c.dot(gold, 50 + side * (9 + 25 * math.sqrt(step / 16)), 58 - 3.3 * step, 1.5)
    _shoe(c, gold, 50, 72, 14)
    c.dot(c.colour(0.5, 0.9), 50, 85, 3)


def magnet(c: Canvas) -> None:
    c.arc("#d63b35", 0, 180, 22, 30, 78, 86, width=16)
    for x in (22, 62):
        c.box("#d63b35", x, 34, x + 16, 59)
        c.box("#9aa1ad", x, 22, x + 16, 34)
        c.line("#e0a800", x + 10, 6, x + 5, 12, x + 11, 13, x + 7, 19)


def _hull(c: Canvas) -> None:
    c.shape(c.colour(0.38), 14, 68, 88, 68, 75, 83, 24, 83)
    for x in range(8, 90, 14):
        c.arc(SEA, 0, 180, x, 76, x + 15, 88, width=3)


def sailboat(c: Canvas) -> None:
    c.line(WOOD, 50, 8, 50, 69, width=2)
    c.shape(c.colour(0.58, 0.8), 47, 12, 47, 63, 16, 63)
    c.shape(c.colour(0.58, 0.8), 53, 20, 53, 63, 80, 63)
    _hull(c)


def steamer(c: Canvas) -> None:
    c.box(INK, 44, 32, 54, 50)
    c.box(c.colour(0.6), 28, 48, 70, 69, radius=2)
    for step in range(3):
        c.dot("#a4a9b3", 46 - 10 * step, 25 - 5 * step, 4 + step)
        c.dot("white", 37 + 12 * step, 58, 3.5)
    _hull(c)


def house(c: Canvas) -> None:
    c.box(c.colour(0.65), 24, 45, 76, 86)
    c.shape("#b5443a", 16, 47, 50, 16, 84, 47)
    c.box(WOOD, 32, 62, 45, 86)
    c.box("white", 54, 56, 68, 70)


def tree(c: Canvas) -> None:
    c.box(WOOD, 45, 52, 55, 90)
    green = c.chance.choice(["#3f9150", "#5aa648", "#2f7a55"])
    for x, y in ((35, 47), (65, 47), (50, 30)):
        c.dot(green, x, y, 19)


def mug(c: Canvas) -> None:
    glaze = c.colour()
    c.arc(glaze, 0, 360, 56, 42, 86, 72, width=5)
    c.box(glaze, 22, 34, 67, 84, radius=6)
    for x in (32, 44, 56):
        c.line("#8d929c", x, 29, x + 3, 23, x - 1, 17, x + 2, 11)


def flower(c: Canvas) -> None:
    c.line("#3f9150", 50, 40, 50, 92, width=3)
    c.oval("#3f9150", 50, 66, 72, 76)
    petal = c.colour(0.6, 0.8)
    for angle in map(math.radians, range(0, 360, 60)):
        c.dot(petal, 50 + 16 * math.cos(angle), 36 + 16 * math.sin(angle), 10)
    c.dot("#f3c623", 50, 36, 9)


def fish(c: Canvas) -> None:
    scales = c.colour(0.5, 0.75)
    c.shape(scales, 36, 52, 10, 33, 10, 71)
    c.oval(scales, 26, 32, 88, 72)
    c.dot("white", 72, 47, 5)
    c.dot(INK, 73, 47, 2.5)


def glass(c: Canvas, level: float) -> None:
    c.box(INK, 28, 12, 72, 90, radius=4)
    c.box("#f4f8fb", 30, 10, 70, 87, radius=2)
    c.box(c.colour(0.5, 0.75), 30, 86 - 73 * level, 70, 87, radius=2)

"""Make assets/demo.mp4, a synthetic camera with sensor noise, drifting light and visitors.

The pictures ship with scikit-image: the astronaut is in the public domain (NASA); the bricks
(CC0Textures) and the coffee (Rachel Michetti) are CC0.
"""

from pathlib import Path

import av
import cv2
import numpy as np
from skimage import data

WIDTH, HEIGHT, FPS, SECONDS = 640, 360, 10, 36
TABLE = 262
VISITS = [(5.5, 12), (25.5, 31)]
ASTRONAUT = [
    *[(22, 512), (24, 345), (45, 278), (75, 235), (113, 208), (115, 187), (143, 155), (184, 148)],
    *[(180, 124), (160, 108), (153, 85), (160, 52), (190, 33), (215, 14), (262, 15), (288, 40)],
    *[(301, 75), (297, 105), (272, 130), (256, 174), (288, 203), (305, 234), (342, 264)],
    *[(358, 305), (361, 350), (400, 343), (445, 358), (485, 395), (508, 450), (510, 512)],
]


def room():
    bricks = cv2.resize(data.brick().T, (WIDTH, WIDTH))[:HEIGHT, :, None]
    return 105 + bricks * np.array([0.75, 0.66, 0.56])


def table():
    grain = np.random.default_rng(0).normal(size=(60, 6))
    wood = cv2.resize(grain, (WIDTH, HEIGHT - TABLE), interpolation=cv2.INTER_CUBIC)[..., None]
    return np.array([150, 108, 72]) + 7 * wood


def astronaut():
    shape = cv2.fillPoly(np.zeros((512, 512), np.uint8), [np.array(ASTRONAUT)], 255)
    return cut_out(data.astronaut(), shape, 0.6)


def coffee():
    shape = np.zeros((400, 600), np.uint8)
    cv2.ellipse(shape, (279, 225), (201, 163), 0, 0, 360, 255, -1)
    cv2.ellipse(shape, (291, 112), (118, 95), 0, 0, 360, 255, -1)
    return cut_out(data.coffee(), shape, 0.36)


def cut_out(picture, shape, scale):
    layer = np.dstack([picture, cv2.GaussianBlur(shape, (7, 7), 0)])
    return cv2.resize(layer, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def paste(scene, layer, x, y):
    placed = cv2.warpAffine(layer, np.float32([[1, 0, x], [0, 1, y]]), (WIDTH, HEIGHT))
    cover = placed[..., 3:] / 255
    return scene * (1 - cover) + placed[..., :3] * cover


def frames():
    wall, wood, visitor, cup = room(), table(), astronaut(), coffee()
    noise = np.random.default_rng(1)
    for time in np.arange(SECONDS * FPS) / FPS:
        scene = wall.copy()
        for comes, goes in VISITS:
            x = np.interp(time, [comes - 0.4, comes, goes, goes + 0.4], [-310, 110, 110, -310])
            scene = paste(scene, visitor, x + 2 * np.sin(time), 8)
        scene[TABLE:] = wood
        if 15.2 < time < 22.2:
            scene = paste(scene, cup, 380, 205)
        light = 1 + 0.06 * np.sin(time / 4)
        yield (scene * light + noise.normal(0, 2.5, scene.shape)).clip(0, 255).astype(np.uint8)


def main():
    with av.open(str(Path(__file__).with_name("demo.mp4")), "w") as video:
        stream = video.add_stream("libx264", FPS, {"crf": "23"}, width=WIDTH, height=HEIGHT)
        for frame in frames():
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())


if __name__ == "__main__":
    main()

"""A local module of slow_plugin.py, which must reach the workers with it."""


def brightness(image):
    return sum(image.tobytes())

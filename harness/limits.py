"""How much a label file, a run file, a prediction or a figure may hold."""

MAX_FILE_BYTES = 512 * 2**20
MAX_CAPTION_CHARACTERS = 20_000
MAX_CONCEPTS = 100
MAX_FIGURE_IMAGES = 20

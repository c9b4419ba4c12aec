"""How much a label or run file may hold."""

MAX_FILE_BYTES = 512 * 2**20
MAX_CAPTION_CHARACTERS = 20_000
MAX_CONCEPTS = 100

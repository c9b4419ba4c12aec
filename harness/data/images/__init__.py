"""Images: where they lie, and how they are decoded."""

from .sequence import Images, batch_of, check_images, images_digest, inspect_images, note_first_only, read_by

__all__ = ["Images", "batch_of", "check_images", "images_digest", "inspect_images", "note_first_only", "read_by"]

"""What the captioners that choose among other systems' captions have in common."""

import harness


class MemberOptions(harness.Options):
    """Whose captions are the candidates."""

    members: list[harness.CaptionerRef] = []
    """Captioners, run ids or run files."""
    beams: bool = True
    """Take the members' other finished beams too."""


def members_captions(system: harness.Captioner, images: harness.Images) -> list[list[str]]:
    """For each image, what the system's members wrote, in their order."""
    written: list[list[str]] = [[] for _ in range(len(images))]
    for name, part in system.parts.items():
        if name.startswith("members."):
            for texts, each in zip(written, part.predict(images), strict=True):
                texts += [each.value, *(each.alternatives if dict(system.options)["beams"] else [])]
    return written

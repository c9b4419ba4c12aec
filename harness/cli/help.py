"""`--help`: the commands by job, and a system's own options after those of `eval`."""

from itertools import pairwise
from typing import Any

from typer.core import TyperCommand, TyperGroup

JOBS = {
    "Start here": ["eval", "leaderboard", "new"],
    "Make more runs": ["score", "suite", "fit", "systems", "metrics"],
    "Look closer": ["view", "compare", "show", "errors", "concepts", "predictions", "plot", "audit", "review"],
    "Publish and share": ["submit", "check", "paper", "export", "import", "challenge"],
    "Data and workspace": ["data", "runs", "cache"],
    "Check the installation": ["doctor", "verify"],
}


class ByJob(TyperGroup):
    """The list of commands, under the headings of `JOBS`."""

    def format_commands(self, context: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            listed = [name for name in names if name in self.commands]
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(120)) for name in listed]
                )


class WithSystemOptions(TyperCommand):
    """A command whose help ends with the options of the system that `--system` names."""

    def parse_args(self, context: Any, args: list[str]) -> list[str]:
        # --help ends the command before any other flag is read.
        context.meta["words"] = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        return super().parse_args(context, args)

    def format_epilog(self, context: Any, formatter: Any) -> None:
        words = context.meta.get("words", [])
        systems, plugins = ([b for a, b in pairwise(words) if a == flag] for flag in ("--system", "--plugin"))
        if systems and ".py:" not in systems[-1]:
            from .options import describe, open_registry, option_rows

            entry = describe(open_registry(plugins).get("system", systems[-1].partition("(")[0].strip()))
            with formatter.section(f"Options of {entry['name']}"):
                formatter.write_text(entry["summary"])
                formatter.write_dl(
                    [(flag, f"{text} ({facts})".lstrip()) for flag, facts, text in option_rows(entry, "--")]
                    or [("none", "")]
                )

"""The viewer's pages and pictures, each made from its address."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from ...data.images.burned_in import has_burned_in_text
from ...errors import HarnessError, InputError
from ...execution.settings import Settings
from ...store.workspace import Workspace
from ..errors.printing import Behind
from ..pages.breakdown import Breakdown
from ..pages.examples import Examples
from ..pages.rendering import render
from ..pages.table import Table
from ..pictures import jpeg_of, png_of
from .address import Address
from .background import Task, Unfinished, wait_a_moment
from .board import BoardPage
from .choice import Choice
from .errors import errors_of
from .images import ImagesPage, views_of
from .library import Library
from .readings import Readings

TABS = {"/": "Board", "/images": "Images", "/errors": "Errors", "/breakdown": "Breakdown"}
_THUMBNAILS_KEPT = 500


class Reply(NamedTuple):
    """The body, status and type of an answer."""

    content: str | bytes
    status: int = 200
    media_type: str = "text/html"


class Site:
    """Pages are made one at a time, and pictures side by side."""

    def __init__(self, settings: Settings, allow_burned_in: bool = False) -> None:
        self._allow_burned_in = allow_burned_in
        self._serving = threading.Lock()
        self.library = Library(Workspace(settings.home))
        self._readings = Readings(self.library.workspace, settings, self._serving)
        self._thumbnail = lru_cache(_THUMBNAILS_KEPT)(partial(self._picture, is_whole=False))

    def page(self, address: Address) -> Reply:
        """Where captions are still being read, the page shows how far that is, with the status 202."""
        try:
            return self._page(address)
        except Unfinished as reading:
            wait_a_moment(reading.tasks)
        try:
            return self._page(address)
        except Unfinished as reading:
            return Reply(self._render("view_message.html", address, share_read=reading.share_done, message=""), 202)

    def _page(self, address: Address) -> Reply:
        pages: dict[str, Callable[[Address], str]] = {
            "/": self._board,
            "/images": self._images,
            "/errors": self._errors,
            "/breakdown": self._breakdown,
        }
        with self._serving:
            try:
                if self.library.refresh():
                    self._thumbnail.cache_clear()
                if not self.library.boards:
                    advice = "Make one, and it appears here: harness eval --system knn"
                    message = f"There are no scored runs in {self.library.workspace.root}. {advice}"
                    return Reply(self._render("view_message.html", address, message=message))
                return Reply(pages[address.path](address.but(board=address.get("board") or self.library.latest())))
            except (HarnessError, OSError) as error:
                return Reply(self._render("view_message.html", address, message=str(error)), 404)

    def _render(self, template: str, address: Address, **values: object) -> str:
        return render(template, address=address, library=self.library, tabs=TABS, **values)

    def _board(self, address: Address) -> str:
        page = BoardPage(self.library, address)
        html = self._render("view_board.html", page.choice.address, table=page.table, choice=page.choice, live=page)
        if not page.is_testing:
            # What the Images page needs is read while the user looks at the board.
            filters = self.library.opened(address.get("board"))
            Task(lambda _: (filters.facets, self._readings.reader))
        return html

    def _images(self, address: Address) -> str:
        filters = self.library.opened(address.get("board"))
        choice = Choice(filters.examples.board, address)
        page = ImagesPage(filters, choice, self._readings)
        return self._render("view_images.html", choice.address, board=filters.examples.board, choice=choice, page=page)

    def _errors(self, address: Address) -> str:
        examples = self.library.opened(address.get("board")).examples
        choice = Choice(examples.board, address)
        tables = errors_of(examples, choice, self._readings)

        def link_to(cell: Behind) -> Address:
            if not cell.key:
                return choice.address.to("/images", system=cell.run, metric="facts", order="worst")
            order = "mistakes" if cell.key[0] == "mistake" else None
            return choice.address.to("/images", error="|".join(cell.key), of=cell.run, order=order)

        values = {"board": examples.board, "choice": choice, "tables": tables, "link_to": link_to}
        return self._render("view_errors.html", choice.address, **values)

    def _breakdown(self, address: Address) -> str:
        examples = Examples(self.library.workspace, self.library.ranked(address.get("board"), address.get("metric")))
        table = Table(examples.board, examples.uncertainty)
        return self._render("view_breakdown.html", address, table=table, breakdown=Breakdown(examples))

    def script(self, _: Address) -> Reply:
        return Reply(render("view.js"), 200, "text/javascript")

    def picture(self, address: Address) -> Reply:
        """One view of one of a board's ids. No part of the address is ever taken for a path."""
        which = address.get("board"), address.get("id"), address.get("view") or "0"
        try:
            if address.get("size") == "full":
                return self._picture(*which, is_whole=True)
            return self._thumbnail(*which)
        except (HarnessError, OSError):
            return _placeholder("This image cannot", "be found or read.", 404)

    def _picture(self, board: str, image_id: str, view: str, is_whole: bool) -> Reply:
        with self._serving:
            if board not in self.library.boards:
                self.library.refresh()
            examples = self.library.opened(board).examples
            views = views_of(examples.context, image_id) if image_id in examples.positions else ()
        if view not in map(str, range(len(views))):
            raise InputError("There is no such image.")
        image = views[int(view)]
        if has_burned_in_text(image) and not self._allow_burned_in:
            return _placeholder("Text is burned into this DICOM.", "harness view --allow-burned-in", 200)
        return Reply(png_of(image), 200, "image/png") if is_whole else Reply(jpeg_of(image), 200, "image/jpeg")


def _placeholder(first_line: str, second_line: str, status: int) -> Reply:
    lines = f'<text x="120" y="114">{first_line}</text><text x="120" y="134">{second_line}</text>'
    style = 'viewBox="0 0 240 240" fill="#bbb" font-family="sans-serif" font-size="13" text-anchor="middle"'
    return Reply(f'<svg xmlns="http://www.w3.org/2000/svg" {style}>{lines}</svg>', status, "image/svg+xml")

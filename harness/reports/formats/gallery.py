from ..pages.selection import Selection as Selection

from ..pages.board import boards_page as boards_page
from ..pages.board import sheets_page as sheets_page

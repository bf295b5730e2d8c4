import pytest

from regline.formats.tables import cells, splitting


@pytest.fixture(autouse=True, params=["by record", "at once", "in packed pieces"], scope="module")
def every_splitter(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "SHORT_BYTES", 10**9 if request.param == "by record" else 0)
        if request.param == "in packed pieces":
            patch.setattr(cells, "PIECE_ROWS", 2)
            patch.setattr(splitting, "MOST_UNPACKED", 0)
            patch.setattr(splitting, "_DENSE_BYTES_A_CELL", 10**9)
            patch.setattr(splitting, "_DENSE_PIECE", 12)
        yield

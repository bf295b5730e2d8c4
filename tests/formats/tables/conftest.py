import pytest

from regline.formats.tables import splitting


@pytest.fixture(autouse=True, params=["by record", "at once", "in blocks"], scope="module")
def every_splitter(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "SHORT_BYTES", 10**9 if request.param == "by record" else 0)
        if request.param == "in blocks":
            patch.setattr(splitting, "BLOCK_BYTES", 24)
        yield

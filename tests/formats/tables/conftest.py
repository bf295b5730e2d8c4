import pytest

from regline.formats.tables import splitting


@pytest.fixture(autouse=True, params=["by record", "at once"], scope="module")
def either_splitter(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "SHORT_BYTES", 10**9 if request.param == "by record" else 0)
        yield
